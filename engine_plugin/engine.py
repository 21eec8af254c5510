"""The facade that wires the parts together."""

import atexit
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, overload

from engine_plugin.audio.game.microphone import Microphone
from engine_plugin.audio.game.speaker import Speaker
from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.characters import state
from engine_plugin.characters.character import Character
from engine_plugin.characters.facts import Facts
from engine_plugin.characters.state import StateValues
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.events import Event, Handler
from engine_plugin.core.languages import LANGUAGES
from engine_plugin.core.options import GptSettings
from engine_plugin.core.places import DeviceChoice, Endpoint
from engine_plugin.frame import window
from engine_plugin.frame.clock import FrameClock
from engine_plugin.frame.stats import Stats, quantile
from engine_plugin.gpu.pacer import GpuPacer
from engine_plugin.graph.factory import GraphFactory
from engine_plugin.graph.instance import Graph
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.factory import InstanceFactory
from engine_plugin.inference.gpu import Gpu
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.locations import by_feature
from engine_plugin.inference.model_info import ModelInfo, query
from engine_plugin.inference.runtime import Runtime
from engine_plugin.models.repository import Repository
from engine_plugin.npcs.conversation import Conversation
from engine_plugin.npcs.group import Group, begin_conversation
from engine_plugin.npcs.manager import PREPARED_IN_GROUP, NpcManager
from engine_plugin.npcs.npc import NPC, trait_text
from engine_plugin.profiler.profile import PROFILE_VARIABLE, Profile
from engine_plugin.profiler.recorder import Recorder
from engine_plugin.system.cores import current_core

PathLike = str | os.PathLike[str]

_READY_POLL_S = 0.01
_INSTEAD = {
    **dict.fromkeys(
        ("asr", "gpt", "embed", "language", "vram_mb", "model_dirs", "offline"),
        "Make a new Engine with it, add the characters again, and call its load() with this one's save().",
    ),
    "facts": "Use ai.facts.add() and remove().",
}


class Engine:
    """Runs the models beside a game. It returns at once, and models load in the background when first needed.

    `asr`, `gpt` and `embed` name the models; with `asr=None` characters take typed text only. `model_dirs` are folders
    with more models, and `offline` forbids downloads. `vram_mb` caps the video memory that models take, and the size of
    those that "auto" picks. `language` is the characters' language.
    """

    def __init__(
        self,
        fps: float = 60,
        mode: str = "balance",
        budget_ms: float | None = None,
        vram_mb: float | None = None,
        asr: PathLike | None = "auto",
        gpt: PathLike = "auto",
        model_dirs: Iterable[PathLike] = (),
        device: DeviceChoice | Mapping[str, DeviceChoice] = "auto",
        *,
        embed: PathLike = "auto",
        language: str = "en",
        offline: bool = False,
    ) -> None:
        devices = by_feature(device)
        models = {
            "asr": None if asr is None else checks.name_or_path("asr", asr),
            "gpt": checks.name_or_path("gpt", gpt),
            "embed": checks.name_or_path("embed", embed),
        }
        folders = [model_dirs] if isinstance(model_dirs, str) or not isinstance(model_dirs, Iterable) else model_dirs
        paths = tuple(
            Path(checks.name_or_path("Each of model_dirs", folder)).expanduser().absolute() for folder in folders
        )
        limit_mb = None if vram_mb is None else checks.number("vram_mb", vram_mb, 0)
        checks.choice("language", language, LANGUAGES)
        self._frame_clock = FrameClock(fps, mode, budget_ms)
        self._runtime = Runtime(self._frame_clock, Repository(paths, offline=offline), limit_mb)
        self._callbacks, self._events = self._runtime.callbacks, self._runtime.events
        self._audio = AudioSystem(self._runtime.sound, self._frame_clock.memory.key, self._events)
        # Looked at in every frame, where each lookup is a cache miss.
        self._queued, self._unfinished = self._callbacks.queue, self._runtime.jobs.unfinished
        self._recordings = self._audio.input.recordings
        self._factory = InstanceFactory(self._runtime, models)
        self._graphs = GraphFactory(self._runtime, models)
        self._npc_manager = NpcManager(self._factory, self._graphs, self._audio, devices, language)
        world = self._npc_manager.world
        self._facts, self._state = Facts(world.facts, world.follow), StateValues(world.state)
        self._gpu = Gpu(self._runtime)
        self._pacer = GpuPacer(self._frame_clock.cells)
        self._at_end: Callable[[], None] | None = None
        """All that `end_frame` has to do beyond the usual, so that an idle frame makes one check."""
        self._recorder: Recorder | None = None
        self._profile: Profile | None = None
        atexit.register(self._shutdown)
        self._outside_profile: Profile | None = None
        if path := os.environ.pop(PROFILE_VARIABLE, None):
            self._outside_profile = self.profile(path)

    def __setattr__(self, name: str, value: object) -> None:
        checks.assignable(name, _INSTEAD)
        super().__setattr__(name, value)

    def begin_frame(self) -> None:
        """Call it at the top of the game's loop. It runs the callbacks that are due, in order, for up to 2 ms."""
        self._frame_clock.begin()
        if self._unfinished or self._queued or self._recordings:
            # Only written down. Waking each process to tell it would take 2 ms from this frame.
            self._frame_clock.cells[window.CORE] = current_core() + 1
            self._audio.input.poll()
            if any(runner.uses_display_gpu for runner in self._runtime.display_gpu_users):
                self._pacer.begin_frame()
                self._at_end = self._end_paced_frame
        if self._recorder:
            self._recorder.begin_frame()
        elif self._queued:
            self._callbacks.run()

    def end_frame(self) -> None:
        """Call it after drawing, just before the flip and the wait. The models get the rest of the frame."""
        if self._at_end:
            self._at_end()
        self._frame_clock.end()

    def npc(
        self,
        name: str,
        persona: str,
        knows: Iterable[str] = (),
        voice: PathLike | None = None,
        *,
        language: str | None = None,
        terms: Iterable[str] = (),
        improvises: bool = False,
        manner: str = "",
        private: str = "",
    ) -> NPC:
        """Add a character who knows the sentences in `knows`. `terms` are words for speech recognition to expect. `NPC`
        describes the rest.
        """
        self._runtime.check_open()
        character = Character(
            name=checks.text("name", name, empty=False).strip(),
            persona=checks.text("persona", persona).strip(),
            knows=checks.texts("knows", knows),
            voice=None if voice is None else checks.name_or_path("voice", voice),
            language=None if language is None else checks.choice("language", language, LANGUAGES),
            terms=checks.texts("terms", terms),
            improvises=bool(improvises),
            manner=trait_text("manner", manner),
            private=trait_text("private", private),
        )
        return self._npc_manager.add(character)

    def load_npc(self, path: PathLike, *, voice: bool = True) -> NPC:
        """Add the character in a character file. With `voice=False` it answers in text, whatever the file says."""
        self._runtime.check_open()
        return self._npc_manager.add_file(path, voice=voice)

    def group(self, npcs: Iterable[NPC]) -> Group:
        """Put characters together, so that the player can speak to them all. They are prepared to answer."""
        self._runtime.check_open()
        group = self._npc_manager.group(npcs, 1)
        for npc in group.npcs[:PREPARED_IN_GROUP]:
            npc.prepare()
        return group

    def converse(self, npcs: Iterable[NPC], topic: str, lines: int = 4) -> Conversation:
        """Have characters take turns on `topic`, at low priority, until the player speaks to one or a line repeats."""
        return begin_conversation(self._npc_manager.group(npcs, 2), topic, lines, parts=True)

    def save(self) -> dict[str, Any]:
        """Every open character, and the world's facts, state values and flags, as one piece of JSON data."""
        return self._npc_manager.save_all()

    def load(self, data: object) -> None:
        """Interrupt everyone, and go back to what `save()` returned. Bad data raises InputError and changes nothing.

        A character that the save lacks goes back to its start. One that only the save has is kept in later saves, and
        is loaded in the frame after the game makes it, or as soon as its history is needed.
        """
        self._runtime.check_open()
        self._npc_manager.load_all(data)

    def create(
        self,
        feature: str,
        model: PathLike | None = None,
        *,
        device: DeviceChoice = "auto",
        threads: int | None = None,
        settings: GptSettings | None = None,
        url: str | None = None,
        api_key: str | None = None,
    ) -> Instance:
        """Load an "asr", "gpt", "tts" or "embed" model for your own use, by name, GUID or path. Without `model` it is
        the engine's choice. `settings` override its card's.
        """
        self._runtime.check_open()
        plain = device == "auto" and all(one is None for one in (threads, settings, url, api_key))
        own = self._graphs.own(feature, model, plain)
        return own or self._factory.create(feature, model, device, threads, settings, Endpoint(url, None, api_key))

    def pipeline(self, *stages: Any, where: str | None = None) -> Graph:
        """Join instances and functions in a line. `where` is the place for the functions."""
        self._runtime.check_open()
        return self._graphs.pipeline(stages, where)

    def graph(self, /, *, where: str | None = None, **outputs: Any) -> Graph:
        """An instance that computes these values, which are made with `engine_plugin.graph`."""
        self._runtime.check_open()
        return self._graphs.graph(outputs, where)

    def stage(self, source: Callable[..., Any] | str, /, *arguments: Any, **settings: Any) -> Stage:
        """A function, a class or a registered name as an instance.

        The settings are `where`, `lazy` (load at the first job), `name`, `feature`, and `inputs` and `outputs` (a list
        of names, or a dict of types). Any others go to the constructor.
        """
        self._runtime.check_open()
        return self._graphs.stage(source, arguments, settings)

    def onnx(
        self,
        path: PathLike,
        *,
        provider: str | Iterable[str] = "cpu",
        outputs: Iterable[str] | None = None,
        threads: int | None = None,
        batch: int = 1,
        where: str = "worker",
        lazy: bool = False,
    ) -> Stage:
        """An ONNX file, or a folder with a model.onnx, as an instance with a slot for each named tensor. It blocks
        while the file is read.

        `outputs` are the tensors to fetch, by default all. `batch` is how many items of a `g.map` may be joined on the
        first axis.
        """
        self._runtime.check_open()
        return self._graphs.onnx(path, provider, outputs, threads, batch, where, lazy)

    def register(self, name: str, source: Callable[..., Any], /, **settings: Any) -> None:
        """Name a stage for `stage` and `create`. One with a `feature` can be named in place of a model."""
        self._graphs.register(name, source, settings)

    def models(
        self,
        feature: str | None = None,
        *,
        model: str | None = None,
        vram_mb: float | None = None,
        location: str | None = None,
        language: str | None = None,
    ) -> list[ModelInfo]:
        """The known models, smallest first, read from the disk. Each argument narrows the list: `location` may also be
        "gpu", and `language` a locale.
        """
        return query(self._runtime.repository, feature, model, vram_mb, location, language)

    @property
    def ready(self) -> bool:
        """True once all models have loaded and all prepared characters are ready to answer. A voice that cannot load
        is reported as an error, and not waited for.
        """
        loaded = not any(runner.awaited for runner in self._runtime.runners)
        return loaded and not self._runtime.closed and self._npc_manager.ready

    def wait_ready(self, timeout: float | None = None) -> bool:
        """Block until `ready`, or return False after `timeout` seconds. It raises if a model cannot load, and runs no
        callbacks.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else checks.number("timeout", timeout, 0))
        while not self.ready:
            self._runtime.check_open()
            for runner in self._runtime.runners:
                if runner.error and runner.awaited:
                    raise runner.error
            if time.monotonic() >= deadline:
                return False
            time.sleep(_READY_POLL_S)
        return True

    @overload
    def on(self, event: str) -> Callable[[Handler], Handler]: ...

    @overload
    def on(self, event: str, fn: Handler) -> Handler: ...

    def on(self, event: str, fn: Callable[[Event], object] | None = None) -> Any:
        """Call `fn` with an `Event` for each "progress", "error" or "placement" (a model has moved). Without `fn` it is
        a decorator. Errors that nothing handles are logged.
        """
        return self._runtime.events.on(event, fn, ("progress", "error", "placement"))

    def profile(self, path: PathLike) -> Profile:
        """Record from now until the end of the `with` block, `stop()` or `close()`, then write `path`.

        It may end in .html, .json, .trace.json or .csv. Anything else is a folder, which gets all four.
        """
        self._runtime.check_open()
        copies = []
        if outside := self._outside_profile:  # The game's own recording takes over, and serves both.
            outside.stop()
            copies, self._outside_profile = [outside.path], None
        if self._recorder:
            raise InputError("A profile is already being recorded. Stop it first.")
        target = Path(checks.name_or_path("path", path))
        self._profile = Profile(target, copies, self._runtime, self._use_recorder)
        return self._profile

    @property
    def microphone(self) -> Microphone:
        """The player's `Microphone`."""
        return self._audio.microphone

    @property
    def speaker(self) -> Speaker:
        """The `Speaker` that plays the voices."""
        return self._audio.speaker

    @property
    def facts(self) -> Facts:
        """What every character knows."""
        return self._facts

    @property
    def state(self) -> StateValues:
        """The `StateValues` that every character sees."""
        return self._state

    @state.setter
    def state(self, values: Mapping[str, Any]) -> None:
        state.replace(self._state, values)

    @property
    def npcs(self) -> dict[str, NPC]:
        """A copy of the open characters, by name. A second "Guard" is "Guard #2", here and in saves."""
        return {key: queue.context.npc for key, queue in self._npc_manager.queues.items()}

    @property
    def flags(self) -> set[str]:
        """A set of names. Adding one frees the secrets and actions whose `when` is that name."""
        return self._npc_manager.world.flags

    @flags.setter
    def flags(self, names: Iterable[str]) -> None:
        checked = checks.texts("flags", names)
        self.flags.clear()
        self.flags.update(checked)

    @property
    def gpu(self) -> Gpu:
        """The graphics card, as a `Gpu`."""
        return self._gpu

    @property
    def device(self) -> dict[str, DeviceChoice]:
        """Where the characters' models run, by feature. Setting it moves them."""
        return dict(self._npc_manager.devices)

    @device.setter
    def device(self, value: DeviceChoice | Mapping[str, DeviceChoice]) -> None:
        self._runtime.check_open()
        self._npc_manager.move(by_feature(value))

    @property
    def stats(self) -> Stats:
        """The `Stats` of the last 256 frames."""
        frames = window.recent_frames(self._frame_clock.cells)
        work = tuple((end - begin) * 1000 for begin, end in frames)
        ordered = sorted(work)
        fps = (len(frames) - 1) / (frames[-1][0] - frames[0][0]) if len(frames) > 1 else 0.0
        loads = [worker.load for worker in self._runtime.workers]
        return Stats(
            frames=self._frame_clock.frames,
            missed_frames=self._frame_clock.missed,
            fps=fps,
            work_ms=quantile(ordered, 0.5),
            work_p99_ms=quantile(ordered, 0.99),
            recent_work_ms=work,
            inference_ms=sum(load.cores for load in loads) * 1000 / (fps or self.fps),
            jobs=len(self._unfinished),
            limited_by=next((load.limited_by for load in loads if load.limited_by), None),
            slow_callbacks=dict(self._callbacks.slow),
            vram=self._runtime.vram.ledger.entries,
        )

    @property
    def fps(self) -> float:
        """The frame rate that the game aims for. It can be set at any time."""
        return self._frame_clock.fps

    @fps.setter
    def fps(self, value: float) -> None:
        self._frame_clock.fps = value

    @property
    def mode(self) -> str:
        """ "graphics", "balance" or "compute": how much of the machine the models may take. It can be set."""
        return self._frame_clock.mode

    @mode.setter
    def mode(self, value: str) -> None:
        self._frame_clock.mode = value

    @property
    def budget_ms(self) -> float | None:
        """The most time that the language model may use in each frame, or None. It can be set."""
        return self._frame_clock.budget_ms

    @budget_ms.setter
    def budget_ms(self, value: float | None) -> None:
        self._frame_clock.budget_ms = value

    def close(self) -> None:
        """Cancel everything and end the workers, as leaving a `with` block does. On the game's thread, the last
        callbacks run now.
        """
        if not self._runtime.closed:
            atexit.unregister(self._shutdown)
            self._shutdown()
        if threading.get_ident() == self._callbacks.thread:
            self._callbacks.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _shutdown(self) -> None:
        self._npc_manager.close()
        self._runtime.close()
        self._pacer.close()
        self._audio.close()
        self._frame_clock.memory.close()
        self._runtime.sound.close()
        if self._profile:
            self._profile.stop()

    def _use_recorder(self, recorder: Recorder | None) -> None:
        self._recorder = recorder
        if self._at_end != self._end_paced_frame:
            self._at_end = recorder.end_frame if recorder else None

    def _end_paced_frame(self) -> None:
        self._at_end = self._recorder.end_frame if self._recorder else None
        if self._at_end:
            self._at_end()
        self._pacer.end_frame()


def runtime_of(ai: Engine) -> Runtime:
    """For the plugin's own adapters and commands."""
    return ai._runtime  # noqa: SLF001
