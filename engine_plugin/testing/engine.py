"""The real engine, with its workers, its sound process and its clock replaced."""

from collections.abc import Mapping
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import Error, InputError
from engine_plugin.engine import Engine
from engine_plugin.npcs.addressee import queue_of
from engine_plugin.npcs.npc import NPC
from engine_plugin.testing.decider import ScriptedDecider
from engine_plugin.testing.runners import RUNNERS, Simulation
from engine_plugin.testing.script import ScriptEntry
from engine_plugin.testing.sites import ScriptedSites
from engine_plugin.testing.sound import ScriptedSound
from engine_plugin.turn.handle import Turn

_LONGEST_TURN_S = 600


class ScriptedEngine(Engine):
    """Takes the arguments of `Engine`. Each `begin_frame()` moves its clock on by one frame, and nothing else does."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._world = world = Simulation()
        self._started = world.clock.now()
        self._callbacks.now = world.clock.now
        self._sound = ScriptedSound(world.clock, self._audio, self._callbacks)
        self._graphs.sites = ScriptedSites(self._runtime)
        # A device is checked as usual, and then makes no difference.
        self._factory.start = lambda specs, where: RUNNERS[specs[0].feature](self._runtime, world, specs[0])  # type: ignore[method-assign]

    @property
    def time_s(self) -> float:
        """The manual clock, from 0."""
        return self._world.clock.now() - self._started

    def script(
        self,
        line: str,
        reply: str | None = None,
        *,
        npc: NPC | None = None,
        action: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        error: Error | None = None,
        answer: str | None = None,
    ) -> None:
        """Whenever `npc`, or without it anyone, gets `line`: run `action`, say `reply`, then fail with `error`.

        `action` may name a trigger, and `answer` is the choice that the line makes after `npc.ask`.
        Case and punctuation in `line` do not count. A wrong action or argument raises InputError from the frame.
        """
        if not isinstance(npc, NPC | None) or not isinstance(error, Error | None):
            raise InputError("npc must be a character, and error one of the plugin's, such as ep.WorkerError('Died.').")
        if arguments is not None and not (action and isinstance(arguments, Mapping)):
            raise InputError('arguments is a dict for an action, as in action="sell", arguments={"item": "sword"}.')
        entry = ScriptEntry(
            None if reply is None else checks.text("reply", reply),
            None if action is None else checks.text("action", action, empty=False),
            dict(arguments or {}),
            error,
            None if answer is None else checks.text("answer", answer, empty=False),
        )
        self._world.script.add(npc.name if npc else None, checks.text("line", line, empty=False), entry)

    def player_says(self, text: str) -> None:
        """The player speaks into the recording that is running, or else the next, whether `listen` or `hear`."""
        self._world.speech.append(checks.text("text", text, empty=False).strip())
        self._sound.player_speaks(text)

    def advance(self, seconds: float) -> None:
        """Run that many seconds of empty frames, without waiting."""
        for _ in range(round(checks.number("seconds", seconds, 0) * self.fps)):
            self._run_frame()

    def finish(self, turn: Turn) -> Turn:
        """Run empty frames until `turn` is done."""
        if not isinstance(turn, Turn):
            raise InputError(f"finish() takes a Turn, not {type(turn).__name__}.")
        deadline = self.time_s + _LONGEST_TURN_S
        while not turn.done:
            if self.time_s > deadline:
                raise InputError("This turn never ends. If the character is listening, call stop_listening() first.")
            self._run_frame()
        return turn

    def begin_frame(self) -> None:
        self._world.clock.advance(1 / self.fps)
        self._sound.tick()
        for store in self._npc_manager.world.reading:  # Or real time would count.
            store.settle()
        super().begin_frame()
        if self._world.script.mistakes:
            raise self._world.script.mistakes.pop(0)

    def npc(self, *arguments: Any, **named: Any) -> NPC:
        return self._follow_script(super().npc(*arguments, **named))

    def load_npc(self, *arguments: Any, **named: Any) -> NPC:
        return self._follow_script(super().load_npc(*arguments, **named))

    def _follow_script(self, npc: NPC) -> NPC:
        context = queue_of(npc).context
        context.decider = ScriptedDecider(self._world.script, context.services.gpt, context.agent)
        return npc

    def _run_frame(self) -> None:
        self.begin_frame()
        self.end_frame()
