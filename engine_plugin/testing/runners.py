"""Stand-ins for the four kinds of worker. They run on the caller's thread, and by the manual clock."""

import functools
import itertools
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine_plugin.audio.signal import visemes
from engine_plugin.core import limits
from engine_plugin.core.audio import SPEECH_RATE, Audio
from engine_plugin.core.clip import Word
from engine_plugin.core.errors import ClosedError, Error
from engine_plugin.core.results import Result, State, Values
from engine_plugin.inference.job import Job
from engine_plugin.inference.vram import Placement
from engine_plugin.testing.clock import Clock
from engine_plugin.testing.likeness import gist
from engine_plugin.testing.script import FILLER, Script

FIRST_WORD_S, WRITTEN_WORD_S, SPOKEN_WORD_S = 0.25, 0.05, 0.3

_WIDTH = 384


@dataclass
class Simulation:
    """What an engine's stand-ins share."""

    unfinished: set[int]
    clock: Clock = field(default_factory=Clock)
    script: Script = field(default_factory=Script)
    speech: list[str] = field(default_factory=list)
    """What the player has said, and no recording has taken yet."""


class ScriptedRunner:
    """A `Runner`. Only a character's reply takes time, so `evaluate` never waits for a clock that is not moving."""

    def __init__(self, world: Simulation, feature: str, model: str) -> None:
        self.model = "scripted" if model == "auto" else model
        self.ready, self.closed = True, False
        self.error: Error | None = None
        self.placement: Placement | None = Placement(feature, self.model, "cpu", 0, 0, 0.0, "it is scripted")
        self.on_restart: Callable[[], None] | None = None
        self._world, self._feature = world, feature
        self._jobs: dict[Job, str] = {}
        """Each with its text so far."""

    def submit(self, job: Job, inputs: Values, options: object, priority: int, streaming: bool) -> None:
        if self.closed:
            raise ClosedError(f"This {self._feature} instance is closed. Make another with create().")
        limits.QUEUED_JOBS.check(f"The {self._feature} instance", len(self._jobs) + 1)
        self._jobs[job] = ""
        self._world.unfinished.add(job._id)
        self._run(job, inputs, options)

    def send(self, job: Job, kind: str, *arguments: object) -> None:
        """Only speech recognition takes its input in pieces."""

    def cancel(self, job: Job) -> None:
        self._give(job, Result(State.CANCELLED))

    def move(self, device: str) -> None:
        """There is nothing to move."""

    def close(self) -> None:
        self.ready, self.closed = False, True
        for job in tuple(self._jobs):
            self.cancel(job)

    def join(self, timeout_s: float) -> None:
        """There is nothing to wait for."""

    def _run(self, job: Job, inputs: Values, options: Any) -> None:
        raise NotImplementedError

    def _give(self, job: Job, result: Result) -> None:
        if job in self._jobs:
            if result.state.terminal:
                del self._jobs[job]
                self._world.unfinished.discard(job._id)
            job._arrive(result)


class ScriptedAsr(ScriptedRunner):
    def send(self, job: Job, kind: str, *arguments: object) -> None:
        if kind == "stop" and job in self._jobs:
            self._give(job, Result(State.DONE, {"text": self._hear(job), "speech_end_s": 0.0}))

    def _run(self, job: Job, inputs: Values, options: Any) -> None:
        if "audio" in inputs:
            text = self._world.speech.pop(0) if self._world.speech else ""
            self._give(job, Result(State.DONE, {"text": text, "speech_end_s": 0.0}))
        else:
            self._guess(job)

    def _guess(self, job: Job) -> None:
        if job in self._jobs:
            if self._world.speech:
                self._give(job, Result(State.PARTIAL, {"text": self._hear(job), "paused": False}))
            self._world.clock.after(WRITTEN_WORD_S, lambda: self._guess(job))

    def _hear(self, job: Job) -> str:
        self._jobs[job] = " ".join([self._jobs[job], *self._world.speech]).strip()
        self._world.speech.clear()
        return self._jobs[job]


class ScriptedGpt(ScriptedRunner):
    def _run(self, job: Job, inputs: Values, options: Any) -> None:
        script = self._world.script
        cue = inputs.get("cue")
        entry = cue or script.find(None, inputs["text"])
        reply = entry.reply if entry.reply is not None else "" if entry.error else FILLER
        pieces = _words(reply)[: None if cue else options.max_tokens]
        results = [Result(State.PENDING, {"text": piece}) for piece in pieces]
        if entry.error and options.max_tokens:
            # A new one each time, as an error is only reported once.
            results.append(Result(State.FAILED, error=type(entry.error)(*entry.error.args)))
        else:
            results.append(Result(State.DONE, {"text": "".join(pieces), "tokens": len(pieces), "dropped": 0}))
        for index, result in enumerate(results):
            if cue:
                give = functools.partial(self._give, job, result)
                self._world.clock.after(FIRST_WORD_S + index * WRITTEN_WORD_S, give)
            else:
                self._give(job, result)


class ScriptedTts(ScriptedRunner):
    def _run(self, job: Job, inputs: Values, options: Any) -> None:
        said, word_s = _words(inputs["text"]), SPOKEN_WORD_S / options.speed
        timed = visemes.from_phonemes((letter, word_s / len(word)) for word in said for letter in word.lower())
        outputs = {
            "audio": Audio(np.zeros(round(len(said) * word_s * SPEECH_RATE), np.float32), SPEECH_RATE),
            "words": list(map(Word, said, itertools.count(0.0, word_s))),
            "visemes": timed,
            "mouth": visemes.mouth(timed),
        }
        for state in (State.PENDING, State.DONE) if options.pieces else (State.DONE,):
            self._give(job, Result(state, dict(outputs)))


class ScriptedEmbedder(ScriptedRunner):
    """Texts are as alike as the words that they share."""

    def _run(self, job: Job, inputs: Values, options: Any) -> None:
        texts, queries = self._vectors(inputs["texts"]), inputs.get("queries")
        outputs = {"vectors": texts} if queries is None else {"scores": self._vectors(queries) @ texts.T}
        self._give(job, Result(State.DONE, outputs))

    def _vectors(self, texts: list[str]) -> Any:
        vectors = np.zeros((len(texts), _WIDTH), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in gist(text) or [""]:
                vector[zlib.crc32(word.encode()) % _WIDTH] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


RUNNERS = {"asr": ScriptedAsr, "gpt": ScriptedGpt, "tts": ScriptedTts, "embed": ScriptedEmbedder}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+", text)
