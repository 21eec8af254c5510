"""An engine's characters, and the models that they share."""

from collections.abc import Callable, Iterable, Mapping

from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.characters.agent import Agent, World
from engine_plugin.characters.character import Character
from engine_plugin.characters.facts import Facts
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.languages import language
from engine_plugin.graph.factory import GraphFactory
from engine_plugin.inference.factory import InstanceFactory, move_together
from engine_plugin.inference.instance import Instance, Port
from engine_plugin.inference.locations import Where
from engine_plugin.inference.runtime import Runtime
from engine_plugin.npcs.conversation import Conversation
from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.prefetch import EmbeddingPrefetcher
from engine_plugin.turn.services import Services

PREPARED_AT_ONCE = 4
"""So many characters are prepared when they are made. The KV cache would only forget more."""


class NpcManager:
    def __init__(
        self,
        runtime: Runtime,
        factory: InstanceFactory,
        graphs: GraphFactory,
        devices: Mapping[str, Where],
        audio: AudioSystem,
        on_turn: Callable[[str, Turn, float], None],
        *,
        hears: bool,
        language: str,
    ) -> None:
        self._runtime, self._factory, self._audio, self._on_turn = runtime, factory, audio, on_turn
        self._graphs, self._hears, self._language = graphs, hears, language
        self.devices: dict[str, Where] = {"asr": "auto", "gpt": "auto", **devices}
        self._instances: dict[tuple[str, str | None], Instance] = {}
        """By feature and, for a voice, by model."""
        self._services: Services | None = None
        self.facts = Facts(on_new=self._prime)
        self.flags: set[str] = set()
        self._npcs: list[NPC] = []

    def add(self, character: Character) -> NPC:
        world = World(self.facts, self.flags, self._runtime.callbacks)
        npc = NPC(NpcContext(self._share(), Agent(character, language(character.language or self._language), world)))
        self._npcs.append(npc)
        if len(self._npcs) <= PREPARED_AT_ONCE:
            npc.prepare()
        return npc

    def converse(self, speakers: Iterable[NPC], topic: str, lines: int) -> Conversation:
        npcs = list(speakers) if isinstance(speakers, Iterable) else []
        if len(npcs) < 2 or not all(npc in self._npcs and npcs.count(npc) == 1 for npc in npcs):
            raise InputError("A conversation takes a list of two or more different characters of this engine.")
        return Conversation(npcs, checks.text("topic", topic, empty=False), checks.integer("lines", lines, 1))

    @property
    def ready(self) -> bool:
        return all(npc._context.warmer.warm for npc in self._npcs) and (
            not self._services or self._services.prefetcher.done
        )

    def move(self, devices: Mapping[str, Where]) -> None:
        changed = {one: where for one, where in devices.items() if where != self.devices.get(one, "auto")}
        move_together((one, changed[one.feature]) for one in self._instances.values() if one.feature in changed)
        self.devices |= devices

    def close(self) -> None:
        self._audio.input.watch(None)
        for npc in self._npcs:
            npc.interrupt()

    def _instance(self, feature: str, model: str | None = None) -> Instance:
        if (feature, model) not in self._instances:
            device = self.devices.get(feature, "auto")
            own = self._graphs.own(feature, model)
            self._instances[feature, model] = own or self._factory.create(feature, model, device=device, for_npcs=True)
        return self._instances[feature, model]

    def _share(self) -> Services:
        if not self._services:
            callbacks = self._runtime.callbacks
            gpt = self._instance("gpt")
            Port(gpt).runner.on_restart = lambda: callbacks.post(self._prepare)
            asr = self._instance("asr") if self._hears else None
            if asr:
                self._audio.link.prepare()
            embed = self._instance("embed")
            self._services = Services(
                asr=asr,
                gpt=gpt,
                embed=embed,
                prefetcher=EmbeddingPrefetcher(embed, callbacks),
                tts=self._voice,
                audio=self._audio,
                callbacks=callbacks,
                report=self._runtime.report,
                on_turn=self._on_turn,
                sites=self._graphs.sites,
            )
        return self._services

    def _prime(self, texts: list[str]) -> None:
        if self._services:
            self._services.prefetcher.add(texts)

    def _voice(self, model: str) -> Instance:
        self._audio.link.prepare()
        return self._instance("tts", model)

    def _prepare(self) -> None:
        for npc in self._npcs[:PREPARED_AT_ONCE]:
            npc._context.warmer.prepare()
