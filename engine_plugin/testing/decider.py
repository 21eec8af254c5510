"""The scripted engine's side of the seam: it decides and writes from the script, or else by shared words."""

from engine_plugin.characters import parameters
from engine_plugin.characters.agent import Agent
from engine_plugin.core import checks, mentions
from engine_plugin.core.errors import InputError
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.core.situation import Offer, Parameter, Proposal, Quiz, Situation
from engine_plugin.inference.instance import Instance
from engine_plugin.testing.likeness import NO, OFF, YES, gist
from engine_plugin.testing.script import FILLER, Script, ScriptEntry
from engine_plugin.turn import shortlist
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.tasks import AwaitableJob, start_job


class ScriptedDecider:
    is_checked = False

    def __init__(self, script: Script, gpt: Instance, agent: Agent) -> None:
        self._script, self._gpt, self._agent = script, gpt, agent

    async def decide(self, situation: Situation, priority: int) -> list[Proposal]:
        entry = self._script.find(self._agent.character.name, situation.line)
        if entry.action and entry.action not in self._agent.triggers:
            try:
                call = self._scripted(entry.action, entry)
                return [call.as_agreed() if YES & set(mentions.words(situation.line)) else call]
            except InputError as error:
                self._script.mistakes.append(error)
                raise
        if example := shortlist.example(self._agent, situation):
            offer = next(one for one in situation.offers if one.name == example.name)
            return [Proposal(example.name, {**example.arguments, **self._switches(offer, situation.line)})]
        said = set(mentions.words(situation.line))
        if said & NO:
            return []
        if situation.asked and (answered := self._answered(situation, agrees=bool(said & YES))):
            return answered
        last = situation.history[-1] if situation.history else None
        agrees = last and last.reply.endswith("?") and not last.calls and said & YES
        return self._by_words(situation, situation.line) or (
            self._by_words(situation, last.reply) if last and agrees else []
        )

    async def weigh(self, quiz: Quiz, priority: int) -> list[float]:
        agent, said = self._agent, mentions.words(quiz.line)
        entry = self._script.find(agent.character.name, quiz.line)
        if quiz.kind == "addressees":
            return [float(said[0] in mentions.words(name)) for name in quiz.options]
        if quiz.kind == "conditions":
            trigger = agent.triggers.get(entry.action or "")
            scripted, own = trigger and agent.description_of(trigger), gist(f"player {agent.character.name}")
            return [float(one == scripted or bool(gist(one) & gist(quiz.line) - own)) for one in quiz.options]
        if entry.answer is not None:
            return [float(mentions.words(one) == mentions.words(mentions.spoken(entry.answer))) for one in quiz.options]
        named = mentions.named(Parameter("", "choice", labels=quiz.options), quiz.line)
        plain = len(named) == 1 and "?" not in quiz.line and not NO & set(said) - set(mentions.words(named[0]))
        return [float(plain and one in named) for one in quiz.options]

    def write(self, brief: Brief, prompt: Values, options: GptOptions, priority: int) -> AwaitableJob:
        entry = self._script.find(self._agent.character.name, brief.line)
        if brief.question and not brief.only_asks:  # The scripted reply has just been said.
            entry = ScriptEntry(brief.question.plain)
        elif entry.reply is None and not entry.error:
            entry = ScriptEntry(brief.question.plain if brief.question else self._restated(brief))
        return start_job(self._gpt, {**prompt, "cue": entry}, options, priority)

    def _restated(self, brief: Brief) -> str:
        words = self._agent.language.prompt
        results = [*brief.found, *(one or words["plain_done"] for one in brief.done)]
        results += [one or words["plain_refused"] for one in (*brief.refused, *([""] if brief.cannot else []))]
        facts = [fact for fact in brief.facts if gist(fact) & gist(brief.line)]
        return " ".join(results or facts[:1] or brief.memories[:1]) or FILLER

    def _scripted(self, name: str, entry: ScriptEntry) -> Proposal:
        """A script may only ask for what a real turn could. Conditions and live choices are the turn's to check."""
        agent = self._agent
        if name in agent.deleted_actions:
            return Proposal(name)
        if name not in agent.actions:
            raise InputError(f"{agent.character.name} has no action {name!r}. {checks.suggest(name, agent.actions)}")
        action = agent.actions[name]
        if missing := [parameter.name for parameter in action.offer.missing(entry.arguments)]:
            raise InputError(f"The script's arguments for {name} lack {', '.join(missing)}.")
        action.bind({key: value for key, value in entry.arguments.items() if not action.is_live(key)})
        labelled = {one.name for one in action.offer.parameters if one.kind == "choice"}
        given = {key: value for key, value in entry.arguments.items() if value is not None}
        return Proposal(name, {key: parameters.label(one) if key in labelled else one for key, one in given.items()})

    def _answered(self, situation: Situation, *, agrees: bool) -> list[Proposal]:
        first, line = situation.asked[0], situation.line
        offer = next(one for one in situation.offers if one.name == first.name)
        if not (missing := offer.missing(first.arguments)):
            return [call.as_agreed() for call in situation.asked if agrees]
        given = mentions.plain_arguments(offer, line, self._agent.language) or {}
        if missing[0].kind == "str":
            given[missing[0].name] = line.strip(".!")
        answers = not line.endswith("?") and any(one.name in given for one in missing)
        return [Proposal(first.name, {**first.arguments, **given})] if answers else []

    def _by_words(self, situation: Situation, line: str) -> list[Proposal]:
        """The action with the longest example whose telling words are all in the line. Any of its values will do."""
        said = gist(line)
        fits = [(len(own), offer) for offer in situation.offers for own in _gists(offer) if own <= said]
        if not fits:
            return []
        offer = max(fits, key=lambda fit: fit[0])[1]
        arguments = mentions.plain_arguments(offer, line, self._agent.language) or {}
        return [Proposal(offer.name, arguments | self._switches(offer, line))]

    def _switches(self, offer: Offer, line: str) -> dict[str, bool]:
        own = [one for one in offer.parameters if one.kind == "bool"]
        is_on = OFF.isdisjoint(mentions.words(line))
        return {one.name: is_on for one in own if one.default is not False or mentions.switched(one, line)}


def _gists(offer: Offer) -> list[set[str]]:
    values = gist(" ".join(text for one in offer.parameters for text in (one.name, *one.labels, *dict(one.aliases))))
    every = [gist(mentions.spoken(offer.name)), *(gist(example) for example in offer.examples)]
    return [own - values or own for own in every if own]
