"""An engine's characters, and the models that they share."""

from collections.abc import Iterable, Mapping

from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.characters.agent import Agent, World
from engine_plugin.characters.character import Character
from engine_plugin.characters.facts import Facts
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.languages import language
from engine_plugin.graph.factory import GraphFactory
from engine_plugin.inference.factory import InstanceFactory, ModelInstance
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.inference.locations import Where, locate
from engine_plugin.inference.runner import Runner
from engine_plugin.npcs.conversation import Conversation
from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.prefetch import EmbeddingPrefetcher
from engine_plugin.turn.queue import TurnQueue
from engine_plugin.turn.services import Services

PREPARED_AT_ONCE = 4
"""So many characters are prepared when they are made. The KV cache would only forget more."""


class NpcManager:
    def __init__(
        self,
        factory: InstanceFactory,
        graphs: GraphFactory,
        audio: AudioSystem,
        devices: Mapping[str, Where],
        code: str,
    ) -> None:
        """`code` is the language of a character that names none."""
        self._runtime, self._factory, self._graphs, self._audio = factory.runtime, factory, graphs, audio
        self._language = code
        self.devices: dict[str, Where] = {"asr": "auto", "gpt": "auto", **devices}
        self._instances: dict[tuple[str, str | None], Instance] = {}
        """By feature and, for a voice, by model."""
        self._services: Services | None = None
        self.facts = Facts(on_new=lambda texts: self._services.prefetcher.add(texts) if self._services else None)
        self.flags: set[str] = set()
        self._queues: dict[NPC, TurnQueue] = {}
        self._runtime.events.listen("cache_lost", lambda runner: self._runtime.callbacks.post(self._rewarm, runner))

    def add(self, character: Character) -> NPC:
        world = World(self.facts, self.flags, self._runtime.callbacks)
        agent = Agent(character, language(character.language or self._language), world)
        queue = TurnQueue(NpcContext(self._share(), agent))
        self._queues[npc := NPC(queue)] = queue
        if len(self._queues) <= PREPARED_AT_ONCE:
            npc.prepare()
        return npc

    def converse(self, speakers: Iterable[NPC], topic: str, lines: int) -> Conversation:
        npcs = list(speakers) if isinstance(speakers, Iterable) else []
        if len(npcs) < 2 or not all(
            isinstance(one, NPC) and one in self._queues and npcs.count(one) == 1 for one in npcs
        ):
            raise InputError("A conversation takes a list of two or more different characters of this engine.")
        queues = [self._queues[npc] for npc in npcs]
        return Conversation(queues, checks.text("topic", topic, empty=False), checks.integer("lines", lines, 1))

    @property
    def ready(self) -> bool:
        warm = all(queue.context.warmer.warm for queue in self._queues.values())
        return warm and (not self._services or self._services.prefetcher.done)

    def move(self, devices: Mapping[str, Where]) -> None:
        """All are checked before any moves. A user's own backend stays where it is."""
        changed = {one: where for one, where in devices.items() if where != self.devices.get(one, "auto")}
        moving = {
            key: one for key, one in self._instances.items() if key[0] in changed and isinstance(one, ModelInstance)
        }
        for feature, model in moving:
            locate(self._factory.spec_for_npcs(feature, model), changed[feature], self._runtime.repository)
        for instance in moving.values():
            instance.move(changed[instance.feature])
        self.devices |= devices

    def close(self) -> None:
        self._audio.input.watch(None)
        for npc in self._queues:
            npc.interrupt()

    def _instance(self, feature: str, model: str | None = None) -> Instance:
        if (feature, model) not in self._instances:
            spec, device = self._factory.spec_for_npcs(feature, model), self.devices.get(feature, "auto")
            own = self._graphs.own(feature, model)
            self._instances[feature, model] = own or ModelInstance(self._factory, spec, device)
        if feature in ("asr", "tts"):
            self._audio.process.start()  # That takes longer than a first word. No device is opened.
        return self._instances[feature, model]

    def _share(self) -> Services:
        if not self._services:
            gpt = self._instance("gpt")
            asr = self._instance("asr") if self._factory.models["asr"] else None
            embed, callbacks = self._instance("embed"), self._runtime.callbacks
            self._services = Services(
                asr=asr,
                gpt=gpt,
                embed=embed,
                prefetcher=EmbeddingPrefetcher(embed, callbacks),
                tts=lambda model: self._instance("tts", model),
                audio=self._audio,
                callbacks=callbacks,
                events=self._runtime.events,
                sites=self._graphs.sites,
            )
        return self._services

    def _rewarm(self, runner: Runner) -> None:
        if self._services and runner is runner_of(self._services.gpt):
            for queue in list(self._queues.values())[:PREPARED_AT_ONCE]:
                queue.context.warmer.prepare()
