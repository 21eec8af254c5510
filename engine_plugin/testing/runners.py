"""Stand-ins for the four kinds of worker. They run on the caller's thread, and by the manual clock."""

import functools
import itertools
import re
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine_plugin.audio.signal import visemes
from engine_plugin.core.audio import SPEECH_RATE, Audio
from engine_plugin.core.clip import Word
from engine_plugin.core.features import FEATURES
from engine_plugin.core.results import Result, State
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.vram import Placement
from engine_plugin.testing.clock import Clock
from engine_plugin.testing.likeness import gist
from engine_plugin.testing.script import FILLER, Script
from engine_plugin.workers.messages import WorkerSpec

FIRST_WORD_S, WRITTEN_WORD_S, SPOKEN_WORD_S = 0.25, 0.05, 0.3

_WIDTH = 384


@dataclass
class Simulation:
    """What an engine's stand-ins share."""

    clock: Clock = field(default_factory=Clock)
    script: Script = field(default_factory=Script)
    speech: list[str] = field(default_factory=list)
    """What the player has said, and no recording has taken yet."""


class ScriptedRunner(Runner):
    """Only a character's reply takes time, so `evaluate` never waits for a clock that is not moving."""

    def __init__(self, runtime: Runtime, world: Simulation, spec: WorkerSpec) -> None:
        super().__init__(runtime, FEATURES[spec.feature], "scripted" if spec.model == "auto" else spec.model)
        self.placement = Placement(spec.feature, self.model, "cpu", 0, 0, 0.0, "it is scripted")
        self._world = world


class ScriptedAsr(ScriptedRunner):
    """A job's notes are its text so far."""

    def send(self, request: JobRequest, kind: str, *arguments: object) -> None:
        if kind == "stop" and not request.last:
            request.deliver(Result(State.DONE, {"text": self._hear(request), "speech_end_s": 0.0}))

    def _start(self, request: JobRequest) -> None:
        if request.streaming:
            self._guess(request)
        else:
            text = self._world.speech.pop(0) if self._world.speech else ""
            request.deliver(Result(State.DONE, {"text": text, "speech_end_s": 0.0}))

    def _guess(self, request: JobRequest) -> None:
        if not request.last:
            if self._world.speech:
                request.deliver(Result(State.PARTIAL, {"text": self._hear(request), "paused": False}))
            self._world.clock.after(WRITTEN_WORD_S, lambda: self._guess(request))

    def _hear(self, request: JobRequest) -> str:
        request.notes = text = " ".join([request.notes or "", *self._world.speech]).strip()
        self._world.speech.clear()
        return text


class ScriptedGpt(ScriptedRunner):
    def _start(self, request: JobRequest) -> None:
        inputs, options = request.inputs, request.options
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
                give = functools.partial(request.deliver, result)
                self._world.clock.after(FIRST_WORD_S + index * WRITTEN_WORD_S, give)
            else:
                request.deliver(result)


class ScriptedTts(ScriptedRunner):
    def _start(self, request: JobRequest) -> None:
        inputs, options = request.inputs, request.options
        said, word_s = _words(inputs["text"]), SPOKEN_WORD_S / options.speed
        timed = visemes.from_phonemes((letter, word_s / len(word)) for word in said for letter in word.lower())
        outputs = {
            "audio": Audio(np.zeros(round(len(said) * word_s * SPEECH_RATE), np.float32), SPEECH_RATE),
            "words": list(map(Word, said, itertools.count(0.0, word_s))),
            "visemes": timed,
            "mouth": visemes.mouth(timed),
        }
        for state in (State.PENDING, State.DONE) if options.pieces else (State.DONE,):
            request.deliver(Result(state, dict(outputs)))


class ScriptedEmbedder(ScriptedRunner):
    """Texts are as alike as the words that they share."""

    def _start(self, request: JobRequest) -> None:
        texts, queries = self._vectors(request.inputs["texts"]), request.inputs.get("queries")
        outputs = {"vectors": texts} if queries is None else {"scores": self._vectors(queries) @ texts.T}
        request.deliver(Result(State.DONE, outputs))

    def _vectors(self, texts: list[str]) -> Any:
        vectors = np.zeros((len(texts), _WIDTH), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in gist(text) or [""]:
                vector[zlib.crc32(word.encode()) % _WIDTH] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


RUNNERS = {"asr": ScriptedAsr, "gpt": ScriptedGpt, "tts": ScriptedTts, "embed": ScriptedEmbedder}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+", text)
