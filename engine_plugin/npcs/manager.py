"""An engine's characters, and the models that they share."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.characters import saves
from engine_plugin.characters.agent import Agent
from engine_plugin.characters.character import Character, read_character
from engine_plugin.characters.saves import SavedCharacter, SavedWorld
from engine_plugin.characters.world import World
from engine_plugin.core import checks, files, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.languages import language
from engine_plugin.graph.factory import GraphFactory
from engine_plugin.inference.factory import InstanceFactory, ModelInstance
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.inference.locations import Where, locate
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.worker_runner import WorkerRunner
from engine_plugin.npcs import saving
from engine_plugin.npcs.addressee import queue_of
from engine_plugin.npcs.group import Group
from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.prefetch import EmbeddingPrefetcher
from engine_plugin.turn.queue import TurnQueue
from engine_plugin.turn.services import Services

PREPARED_AT_ONCE = 4
"""So many characters are prepared when they are made. The KV cache would only forget more."""
PREPARED_IN_GROUP = 8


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
        self._retired: set[Instance] = set()
        self._services: Services | None = None
        callbacks = self._runtime.callbacks
        self.world = World(callbacks, lambda texts: self._services.lore.add(texts) if self._services else None)
        self.queues: dict[str, TurnQueue] = {}
        """By name. A second "Guard" is "Guard #2"."""
        self._files: dict[TurnQueue, tuple[Path, bool]] = {}
        """And whether the file's voice is wanted."""
        self._absent: dict[str, SavedCharacter] = {}
        """From the last load, for characters that have not been made yet."""
        self._unsettled: dict[TurnQueue, SavedCharacter] = {}
        self._runtime.events.listen("cache_lost", lambda runner: callbacks.post(self._rewarm, runner))
        self._runtime.events.listen("voice_loaded", lambda: callbacks.post(self._free_voices))

    def add(self, character: Character) -> NPC:
        agent = Agent(character, language(character.language or self._language), self.world)
        queue = TurnQueue(NpcContext(self._share(), agent))
        keys = itertools.chain([queue.name], (f"{queue.name} #{number}" for number in itertools.count(2)))
        self.queues[key := next(key for key in keys if key not in self.queues)] = queue
        npc = NPC(queue, self)
        if key in self._absent:  # It is loaded once the game has set it up.
            self._unsettled[queue] = self._absent.pop(key)
            self._runtime.callbacks.post(self.settle)
        if len(self.queues) <= PREPARED_AT_ONCE:
            npc.prepare()
        return npc

    def add_file(self, path: Any, *, voice: bool) -> NPC:
        npc = self.add(_read(path, voice))
        self._files[queue_of(npc)] = files.absolute(path), voice
        return npc

    def reload(self, queue: TurnQueue) -> None:
        if queue not in self._files:
            raise InputError(f"{queue.name} has no file to reload. Make it with ai.load_npc().")
        context, old, new = queue.context, queue.context.agent.written, _read(*self._files[queue])
        if (new.name, new.language or self._language) != (old.name, context.agent.language.code):
            raise InputError(f"{self._files[queue][0]} has a new name or language. Use ai.load_npc() for that.")
        context.agent.rewrite(new)
        if new.voice != old.voice:
            context.voice.model = new.voice
        if new.speed != old.speed:
            context.voice.speed = new.speed
        context.warmer.on_change()

    def remove(self, queue: TurnQueue) -> None:
        self.settle()
        queue.close()
        context, agent = queue.context, queue.context.agent
        if agent.question and agent.question.on_answer:
            self._runtime.callbacks.post(self._runtime.callbacks.call, agent.question.on_answer, None)
        context.close()
        self.queues = {key: other for key, other in self.queues.items() if other is not queue}
        self._files.pop(queue, None)
        self._free_voices()

    def group(self, members: Iterable[NPC], fewest: int) -> Group:
        npcs = list(itertools.islice(members, limits.GROUP.most + 1)) if isinstance(members, Iterable) else []
        limits.GROUP.check("The group", len(npcs))
        for npc in npcs:
            if isinstance(npc, NPC):
                queue_of(npc).check_open()
        ours = set(self.queues.values())
        if len(npcs) < fewest or not all(
            isinstance(one, NPC) and queue_of(one) in ours and npcs.count(one) == 1 for one in npcs
        ):
            least = ("one", "two")[fewest - 1]
            raise InputError(
                f"Give a list of {least} or more different characters of this engine, not {checks.shown(members)}."
            )
        return Group(npcs)

    def save_all(self) -> dict[str, Any]:
        self.settle()
        if not all(isinstance(flag, str) for flag in self.world.flags):
            raise InputError(f"ai.flags must hold only names, as str, to be saved: {checks.shown(self.world.flags)}.")
        characters = {**self._absent, **{key: saving.save(queue) for key, queue in self.queues.items()}}
        world = self.world
        return saves.plain(
            SavedWorld(saves.FORMAT, characters, world.facts.save(), world.state.save(), sorted(world.flags))
        )

    def load_all(self, data: object) -> None:
        saved, world = saves.read("The saved game", data, SavedWorld), self.world
        characters = {
            key: saves.read(f"The saved character {key!r}", one, SavedCharacter)
            for key, one in saved.characters.items()
        }
        for key, queue in self.queues.items():
            self.load(queue, characters.pop(key, None))
        self._absent = characters
        world.facts.load(saved.facts)
        world.state.load(saved.state)
        world.flags.clear()
        world.flags.update(saved.flags)

    def load(self, queue: TurnQueue, saved: SavedCharacter | None) -> None:
        self._unsettled.pop(queue, None)
        for runner in queue.runners:
            runner.question = None  # Its `on_answer` would change the game that has just been loaded.
        for one in (*queue.neighbours, queue):
            one.cancel_own()
        saving.load(queue, saved)

    def settle(self) -> None:
        """Load those that were made after the save that has them."""
        while self._unsettled:
            saving.load(*self._unsettled.popitem())

    @property
    def ready(self) -> bool:
        services = self._services
        warm = self.world.has_read() and all(queue.context.warmer.warm for queue in self.queues.values())
        return warm and (not services or (services.lore.done and services.memories.done))

    def move(self, devices: Mapping[str, Where]) -> None:
        """All are checked before any moves. A user's own backend stays where it is."""
        changed = {one: where for one, where in devices.items() if where != self.devices.get(one, "auto")}
        moving = {
            key: one for key, one in self._instances.items() if key[0] in changed and isinstance(one, ModelInstance)
        }
        for feature, model in moving:
            locate(self._factory.spec_for_npcs(feature, model), changed[feature], self._runtime.repository)
        for instance in dict.fromkeys(moving.values()):
            instance.move(changed[instance.feature])
        self.devices |= devices

    def close(self) -> None:
        self._audio.input.watch(None)
        for queue in self.queues.values():
            for one in (*queue.neighbours, queue):
                one.cancel_own()

    def _free_voices(self) -> None:
        """ "auto" and the name that it stands for turn out to be one voice only when both have loaded."""
        voices = {key: one for key, one in self._instances.items() if key[0] == "tts"}
        channels = [queue.context.channel for queue in self.queues.values()]
        first: dict[object, Instance] = {}
        for key, voice in sorted(voices.items(), key=lambda pair: not runner_of(pair[1]).jobs):
            same = first.setdefault(_local_model(voice) or voice, voice)
            for channel in channels:
                channel.tts = same if channel.tts is voice else channel.tts
            self._instances[key] = same
        used = {channel.tts for channel in channels}
        self._instances = {key: one for key, one in self._instances.items() if key[0] != "tts" or one in used}
        for voice in {*voices.values(), *self._retired} - used:
            self._retired.discard(voice)
            if runner_of(voice).jobs:  # It is in the middle of a sentence.
                self._retired.add(voice)
            else:
                runner_of(voice).close()  # Which does not wait for its process to end.
        if self._retired:
            self._runtime.callbacks.post(self._free_voices)

    def _instance(self, feature: str, model: str | None = None) -> Instance:
        if (feature, model) not in self._instances:
            spec, device = self._factory.spec_for_npcs(feature, model), self.devices.get(feature, "auto")
            loaded = (one for one in self._instances.values() if feature == "tts" and _local_model(one) == model)
            own = self._graphs.own(feature, model) or next(loaded, None)
            self._instances[feature, model] = own or ModelInstance(self._factory, spec, device)
        runner_of(self._instances[feature, model]).dispensable = feature == "tts"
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
                lore=EmbeddingPrefetcher(embed, callbacks, lasting=True),
                memories=EmbeddingPrefetcher(embed, callbacks, lasting=False),
                tts=lambda model: self._instance("tts", model),
                free_voices=lambda: callbacks.post(self._free_voices),
                names=lambda: list(self.queues),
                audio=self._audio,
                callbacks=callbacks,
                events=self._runtime.events,
                sites=self._graphs.sites,
            )
        return self._services

    def _rewarm(self, runner: Runner) -> None:
        if self._services and runner is runner_of(self._services.gpt):
            for queue in list(self.queues.values())[:PREPARED_AT_ONCE]:
                queue.context.warmer.prepare()


def _local_model(instance: Instance) -> str | None:
    """The name or path of what it has loaded. At an endpoint, one model may have many voices."""
    runner = runner_of(instance)
    if not isinstance(runner, WorkerRunner) or not runner.ready or runner.spec.endpoint:
        return None
    return runner.spec.model if Path(runner.spec.model).is_absolute() else runner.model


def _read(path: Any, voice: bool) -> Character:
    character = read_character(path)
    return character if voice else dataclasses.replace(character, voice=None)
