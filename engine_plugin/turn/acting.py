"""Checks the calls that a decider proposes, and runs those that may run. The only step with side effects."""

import dataclasses
from collections.abc import Callable, Sequence

from engine_plugin.characters import parameters
from engine_plugin.characters.actions import Action
from engine_plugin.characters.mind import Mind, Pending
from engine_plugin.core.errors import InputError
from engine_plugin.core.situation import SURE, WORTH_ASKING, Proposal
from engine_plugin.runtime.callbacks import Callbacks
from engine_plugin.turn import questions
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.tasks import Checkpoint
from engine_plugin.turn.why import Call, Why

_MOST_CALLS = 20


class Acting:
    def __init__(self, mind: Mind, callbacks: Callbacks, why: Why, announce: Callable[[Call], None]) -> None:
        self.ran: list[tuple[Proposal, Call]] = []
        """A call is listed as it starts, so the history has it even if it cancels its own turn."""
        self.pending = Pending()
        self._mind, self._callbacks, self._why, self._announce = mind, callbacks, why, announce

    async def act(self, proposals: Sequence[Proposal], before: Pending, brief: Brief) -> Brief:
        """Calls run in order, up to the first that has to be asked about. Returns `brief` with what came of them."""
        waiting: list[Proposal] = []
        cannot = False
        for proposal in _with_later(proposals, before)[:_MOST_CALLS]:
            call = Call(proposal.name, dict(proposal.arguments), proposal.confidence)
            self._why.calls.append(call)
            if proposal.confidence < WORTH_ASKING:
                call.problem = "It is too unlikely."
                continue
            action = self._checked(call)
            await Checkpoint()
            if not action:
                cannot = True
                continue
            proposal = _without_defaults(proposal, action)
            if waiting or call.missing or not self._may_run(action, proposal, before):
                waiting.append(dataclasses.replace(proposal, agreed=False))
            else:
                self._run(action, proposal, call)
                await Checkpoint()
        question = None
        if waiting:
            question, self.pending = questions.ask_about(self._mind, waiting)
            self._why.asked = True
        return dataclasses.replace(self._with_results(brief), cannot=cannot, question=question)

    def _checked(self, call: Call) -> Action | None:
        """By how things stand now, as the call before may have changed them."""
        action = self._mind.actions.get(call.name)
        if not action or not self._mind.offers(action):
            call.problem = "It is not offered."
            return None
        try:
            call.arguments = action.bind(call.arguments)
        except InputError as error:
            call.problem = str(error)
            return None
        call.missing = [parameter.name for parameter in action.offer.missing(call.arguments)]
        return action

    def _may_run(self, action: Action, proposal: Proposal, before: Pending) -> bool:
        if action.is_lookup:
            return True
        if proposal.confidence < SURE:
            return False
        times = sum(proposal.is_same(other) for other, _ in self.ran)
        agreed = proposal.agreed and sum(proposal.is_same(other) for other in before.asked) > times
        return agreed or not (action.confirm or times)

    def _run(self, action: Action, proposal: Proposal, call: Call) -> None:
        call.ran = True
        self.ran.append((proposal, call))
        call.result, call.refused = action.run(dict(call.arguments), self._callbacks)
        if not action.is_lookup:
            self._announce(call)

    def _with_results(self, brief: Brief) -> Brief:
        found, done, refused = [], [], []
        for proposal, call in self.ran:
            if call.refused:
                refused.append(call.result)
            elif self._mind.actions[call.name].is_lookup:
                found.append(call.result if " " in call.result else f"{questions.described(proposal)}: {call.result}.")
            else:
                done.append(call.result)
        return dataclasses.replace(brief, found=tuple(found), done=tuple(done), refused=tuple(refused))


def _with_later(proposals: Sequence[Proposal], before: Pending) -> list[Proposal]:
    """Once the player has answered about one call, the rest of their earlier line follows."""
    first = proposals[0] if proposals else None
    answered = first and first.confidence >= WORTH_ASKING and before.asked and first.name == before.asked[0].name
    again = {call.name for call in proposals[len(before.asked) :]}  # An endpoint may give them again by itself.
    return [*proposals, *(call for call in before.later if answered and call.name not in again)]


def _without_defaults(proposal: Proposal, action: Action) -> Proposal:
    """In one spelling, so that two calls can be compared and the history can be saved."""
    bound, said = action.bind(proposal.arguments), {}
    for parameter in action.offer.parameters:
        value = bound.get(parameter.name)
        value = parameters.label(value) if parameter.kind == "choice" and value is not None else value
        if parameter.name in proposal.arguments and value is not None and value != parameter.default:
            said[parameter.name] = value
    return dataclasses.replace(proposal, arguments=said)
