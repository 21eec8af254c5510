"""An engine's characters, and the models that they share."""

from collections.abc import Callable, Iterable

from engine_plugin.audio.microphone import Microphone
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.dialogue.npc import NPC, Stage, facts
from engine_plugin.dialogue.turn import Turn
from engine_plugin.runtime.instance import Instance
from engine_plugin.runtime.pool import Pool


class Cast:
    def __init__(
        self,
        pool: Pool,
        create: Callable[..., Instance],
        microphone: Microphone,
        on_turn: Callable[[str, Turn, float], None],
        *,
        hears: bool,
    ) -> None:
        self._pool, self._create, self._microphone, self._on_turn = pool, create, microphone, on_turn
        self._hears = hears
        self._stage: Stage | None = None
        self._npcs: list[NPC] = []

    def add(self, name: str, persona: str, knows: Iterable[str], voice: str | None) -> NPC:
        name, persona = checks.text("name", name, empty=False).strip(), checks.text("persona", persona)
        known = facts(knows)
        if voice is not None:
            raise InputError("This version has no speech synthesis. Leave out voice, and show the reply as text.")
        npc = NPC(self._shared_stage(), name, persona.strip(), known)
        self._npcs.append(npc)
        return npc

    @property
    def ready(self) -> bool:
        return all(npc._mind.first_preparation._last for npc in self._npcs)

    def avoid(self, core: int) -> None:
        self._microphone._avoid(core)

    def close(self) -> None:
        for npc in self._npcs:
            npc.interrupt()

    def _shared_stage(self) -> Stage:
        if not self._stage:
            callbacks = self._pool.callbacks
            gpt = self._create("gpt")
            gpt._supervisor.on_restart = lambda: callbacks.post(self._prepare)
            asr = self._create("asr") if self._hears else None
            if asr:
                self._microphone._prepare()
            self._stage = Stage(asr, gpt, self._microphone, callbacks, self._pool.report, self._on_turn)
        return self._stage

    def _prepare(self) -> None:
        for npc in self._npcs:
            npc._prepare()
