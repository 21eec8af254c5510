"""Checks the calls that a decider proposes, and runs those that may run. The only step with side effects."""

import dataclasses
from collections.abc import Callable, Sequence

from engine_plugin.characters import parameters
from engine_plugin.characters.actions import Action
from engine_plugin.characters.agent import Agent, PendingCalls
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import InputError
from engine_plugin.core.situation import SURE, WORTH_ASKING, Proposal
from engine_plugin.turn import questions
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.tasks import CancelPoint
from engine_plugin.turn.why import ActionCall, Why

_MOST_CALLS = 20


class ActionExecutor:
    def __init__(
        self, agent: Agent, callbacks: CallbackQueue, why: Why, announce: Callable[[ActionCall], None]
    ) -> None:
        self.ran: list[tuple[Proposal, ActionCall]] = []
        """A call is listed as it starts, so the history has it even if it cancels its own turn."""
        self.pending = PendingCalls()
        self._lookups: set[str] = set()
        """Noted as they run, since a call may delete its own action."""
        self._agent, self._callbacks, self._why, self._announce = agent, callbacks, why, announce

    async def act(self, proposals: Sequence[Proposal], before: PendingCalls, brief: Brief) -> Brief:
        """Calls run in order, up to the first that has to be asked about. Returns `brief` with what came of them."""
        waiting: list[Proposal] = []
        cannot = False
        for proposal in _with_later(proposals, before)[:_MOST_CALLS]:
            call = ActionCall(proposal.name, dict(proposal.arguments), proposal.confidence)
            self._why.calls.append(call)
            if proposal.confidence < WORTH_ASKING:
                call.problem = "It is too unlikely."
                continue
            action = self._checked(call)
            await CancelPoint()
            if not action:
                cannot = True
                continue
            proposal = _without_defaults(proposal, action)
            if waiting or call.missing or not self._may_run(action, proposal, before):
                waiting.append(dataclasses.replace(proposal, agreed=False))
            else:
                self._run(action, proposal, call)
                await CancelPoint()
        question = None
        if waiting := [call for call in waiting if call.name in self._agent.actions]:
            question, self.pending = questions.ask_about(self._agent, waiting)
            self._why.asked = True
        return dataclasses.replace(self._with_results(brief), cannot=cannot, question=question)

    def _checked(self, call: ActionCall) -> Action | None:
        """By how things stand now, as the call before may have changed them."""
        action = self._agent.actions.get(call.name)
        if not action or not self._agent.offers(action):
            call.problem = "It is not offered."
            return None
        try:
            call.arguments = action.bind(call.arguments)
        except InputError as error:
            call.problem = str(error)
            return None
        call.missing = [parameter.name for parameter in action.offer.missing(call.arguments)]
        return action

    def _may_run(self, action: Action, proposal: Proposal, before: PendingCalls) -> bool:
        if action.is_lookup:
            return True
        if proposal.confidence < SURE:
            return False
        times = sum(proposal.is_same(other) for other, _ in self.ran)
        agreed = proposal.agreed and sum(proposal.is_same(other) for other in before.asked) > times
        return agreed or not (action.confirm or times)

    def _run(self, action: Action, proposal: Proposal, call: ActionCall) -> None:
        call.ran = True
        self.ran.append((proposal, call))
        call.result, call.refused = action.run(dict(call.arguments), self._callbacks)
        if action.is_lookup:
            self._lookups.add(action.name)
        else:
            self._announce(call)

    def _with_results(self, brief: Brief) -> Brief:
        found, done, refused = [], [], []
        for proposal, call in self.ran:
            if call.refused:
                refused.append(call.result)
            elif call.name in self._lookups:
                found.append(call.result if " " in call.result else f"{questions.described(proposal)}: {call.result}.")
            else:
                done.append(call.result)
        return dataclasses.replace(brief, found=tuple(found), done=tuple(done), refused=tuple(refused))


def _with_later(proposals: Sequence[Proposal], before: PendingCalls) -> list[Proposal]:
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
