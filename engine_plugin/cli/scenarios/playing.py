"""Sets a scenario's characters up, and plays its steps to them."""

import json
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine_plugin.cli.characters import add_stand_ins, run_until
from engine_plugin.cli.progress import wait_ready
from engine_plugin.cli.scenarios import expectations
from engine_plugin.cli.scenarios.file import Scenario, ScenarioStep, listed
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.engine import Engine
from engine_plugin.npcs.addressee import queue_of
from engine_plugin.npcs.group import Group
from engine_plugin.turn.handle import Turn


class StepOutcome(NamedTuple):
    number: int
    step: ScenarioStep
    turns: list[Turn]
    misses: list[str]


class ScenarioPlayer:
    def __init__(self, ai: Engine) -> None:
        self._ai, self._empty = ai, ai.save()
        self._turns: list[Turn] = []
        self._errors: list[str] = []
        self._group: Group | None = None
        self._game: object = None
        """What `setup` returned, which has to live as long as the scene."""
        ai.on("error", lambda event: self._errors.append(event.text))

    def play(self, scenario: Scenario) -> Iterator[StepOutcome]:
        for number, step in enumerate(scenario.steps, 1):
            try:
                if step.scene or number == 1:
                    self._set_up(scenario)
                yield self._play(number, step)
            except InputError as error:
                raise InputError(f"{scenario.path}, step {number}: {error}") from None

    def _set_up(self, scenario: Scenario) -> None:
        """Each scene is a new game, in which no one has a voice or varies their words."""
        ai = self._ai
        for npc in ai.npcs.values():
            npc.close()
        run_until(ai, lambda: True)
        ai.load(self._empty)
        ai.state.clear()
        for file in scenario.characters:
            add_stand_ins(ai.load_npc(file, voice=False))
        self._game = scenario.setup and _call(*scenario.setup, ai)
        if not ai.npcs:
            raise InputError("setup has made no characters. It should add them to the engine that it is given.")
        for npc in ai.npcs.values():
            npc.voice.model, npc.temperature = None, 0
            npc.on("done", lambda event: self._turns.append(event.turn))
        self._group = None
        wait_ready(ai)
        self._settle()

    def _play(self, number: int, step: ScenarioStep) -> StepOutcome:
        ai, self._turns = self._ai, []
        for name in [*listed(step.speaker), *listed(step.silent)]:
            checks.choice("character", name, ai.npcs)
        if step.to or not self._group:
            names = [checks.choice("character", name, ai.npcs) for name in listed(step.to)]
            self._group = ai.group([ai.npcs[name] for name in names or ai.npcs])
        npcs = self._group.npcs
        ai.flags = {*ai.flags, *listed(step.flags)} - {*listed(step.clear_flags)}
        ai.state.update(step.world)
        for npc in npcs:
            npc.state.update(step.state)
            if step.notice:
                npc.notice(step.notice, react=step.react)
        self._settle()
        if step.save_and_load:
            ai.load(json.loads(json.dumps(ai.save())))
        if step.say:
            turn = self._group.tell(step.say)
            self._settle()
            if turn.error and not turn.npc:
                raise turn.error
        errors, self._errors = self._errors, []
        found = list(expectations.misses(step, self._turns, queue_of(npcs[0]).context.agent.language))
        failed = [str(turn.error) for turn in self._turns]
        return StepOutcome(number, step, self._turns, found + [one for one in errors if one not in failed])

    def _settle(self) -> None:
        """Until all is said, including what the game's functions have the characters say."""
        queues = [queue_of(one) for one in (*self._ai.npcs.values(), self._group) if one]
        run_until(self._ai, lambda: not any(queue.runners for queue in queues))


def _call(script: Path, name: str, ai: Engine) -> object:
    if not script.is_file():
        raise InputError(f"The setup file {script} does not exist. Give it from the scenario's folder.")
    if str(script.parent) not in sys.path:
        sys.path.insert(0, str(script.parent))
    try:
        function = runpy.run_path(str(script), run_name=script.stem).get(name)
        made = function(ai) if callable(function) else None
    except Exception:
        raise InputError(f"{script} raised:\n{traceback.format_exc()}") from None
    if not callable(function):
        raise InputError(f"{script} has no function {name!r}. Add one that takes the engine.")
    return made
