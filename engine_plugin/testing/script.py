"""What the characters will answer. It stands between them and the real planner."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import Error, InputError
from engine_plugin.language import plan
from engine_plugin.language.intent import Match
from engine_plugin.language.parameters import MISSING
from engine_plugin.language.phrasebook import words
from engine_plugin.language.plan import Plan, Situation
from engine_plugin.language.similarity import Asking

FILLER = "I see."


@dataclass(frozen=True)
class Entry:
    reply: str | None = None
    action: str | None = None
    arguments: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    error: Error | None = None


class Script:
    def __init__(self) -> None:
        self.cues: dict[str, Entry] = {}
        """What the language model is to write, by the text that a plan gives it."""
        self.mistakes: list[InputError] = []
        """In the script itself. They would only fail a turn, and are to fail the test."""
        self._entries: dict[tuple[str | None, str], Entry] = {}

    def add(self, name: str | None, line: str, entry: Entry) -> None:
        self._entries[name, _key(line)] = entry

    def find(self, name: str | None, line: str) -> Entry:
        return self._entries.get((name, _key(line))) or self._entries.get((None, _key(line)), Entry())

    def plan(self, text: str, situation: Situation) -> Asking[Plan]:
        entry = self.find(situation.name, text)
        planned = yield from plan.plan(text, situation)
        if entry.action:
            try:
                return Plan(action=(entry.action, _match(entry.action, entry.arguments, situation)))
            except InputError as error:
                self.mistakes.append(error)
                raise
        return planned if planned.action and not planned.action[1].missing else self._cue(planned, entry)

    def after_action(self, text: str, result: str, refused: bool, situation: Situation) -> Plan:
        return self._cue(plan.after_action(text, result, refused, situation), self.find(situation.name, text))

    def _cue(self, planned: Plan, entry: Entry) -> Plan:
        if entry.reply is not None or entry.error:
            planned = Plan()
        elif planned.text:
            entry = Entry(reply=continuation(planned.text, planned.opening))
        else:
            return planned
        self.cues[cue := f"Scripted reply {len(self.cues)}"] = entry
        return dataclasses.replace(planned, text=cue)


def continuation(prompt: str, opening: str) -> str:
    """What a faithful model would write: the rest of the fact or result that `opening` began to restate."""
    said = opening.split()
    if not said:
        return FILLER
    if said[-1][-1] in ".!?":
        return ""
    for start in range(len(said)):
        if found := re.findall(rf"(?<!\w){re.escape(' '.join(said[start:]))}(?!\w)(.*?)\)?$", prompt, re.MULTILINE):
            return str(found[-1])
    return "."


def _key(line: str) -> str:
    return " ".join(words(line.casefold())) or line.strip()


def _match(action: str, given: Mapping[str, Any], situation: Situation) -> Match:
    """A script may only ask for what a real turn could."""
    if action not in situation.intents:
        raise InputError(f"{situation.name} has no action {action!r}. {checks.suggest(action, situation.intents)}")
    parameters = {one.name: one for one in situation.intents[action].wording.parameters}
    for name, value in given.items():
        choices = parameters[checks.choice(f"argument of {action}", name, parameters)].choices
        if choices and value not in choices.values():
            allowed = ", ".join(dict.fromkeys(map(repr, choices.values())))
            raise InputError(f"{action} cannot get {name}={value!r}. Choose from: {allowed}.")
    arguments = {name: given.get(name, one.default) for name, one in parameters.items()}
    if missing := [name for name, value in arguments.items() if value is MISSING]:
        raise InputError(f"The script's arguments for {action} lack {', '.join(missing)}.")
    return Match(arguments, None)
