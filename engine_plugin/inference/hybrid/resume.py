"""Lets another model finish a job, so that its caller gets nothing twice and misses nothing. Pure."""

import dataclasses
from collections import deque
from typing import Any

from engine_plugin.audio.signal import clips
from engine_plugin.core.audio import SPEECH_RATE, Audio
from engine_plugin.core.clip import Clip, HeardWord
from engine_plugin.core.results import Result, State, Values

Packet = tuple[Any, ...]

_SAME_END_S = 0.1  # Two passes over one sound may find the end of a phrase a frame or two apart.


class JobProgress:
    """For a job with no early results, which can simply start again."""

    timed = True
    """Whether the time to its first result says how quick its place is."""

    def __init__(self, inputs: Values, options: Any) -> None:
        self._inputs, self._options = inputs, options

    def start(self) -> tuple[Values, object, list[Packet]]:
        """The inputs and options for what is left to do, and the packets to send after them."""
        return self._inputs, self._options, []

    def sent(self, packet: Packet) -> None:
        """Note a stream's input."""

    def passed(self, result: Result) -> list[Result]:
        """What the caller is to get for a PARTIAL, PENDING or DONE result."""
        return [result]


class _GptProgress(JobProgress):
    """What has been written becomes the opening of the next model's reply."""

    _text = _before = ""
    _pieces = _pieces_before = 0

    def start(self) -> tuple[Values, object, list[Packet]]:
        self._before, self._pieces_before = self._text, self._pieces
        if not self._text:
            return super().start()
        inputs = {**self._inputs, "assistant": self._inputs.get("assistant", "") + self._text}
        left = max(1, self._options.max_tokens - self._pieces)
        return inputs, dataclasses.replace(self._options, max_tokens=left), []

    def passed(self, result: Result) -> list[Result]:
        outputs = result.outputs
        if self._options.grammar or self._options.json_schema is not None:
            # A grammar cannot be entered in the middle, so nothing is shown until it is whole.
            whole = [Result(State.PENDING, {"text": outputs["text"]})] if outputs["text"] else []
            return [*whole, result] if result.state is State.DONE else []
        if result.state is State.DONE:
            totals = {"text": self._before + outputs["text"], "tokens": self._pieces_before + outputs["tokens"]}
            return [Result(State.DONE, outputs | totals)]
        self._text += outputs["text"]
        self._pieces += 1
        return [result]


class _TtsProgress(JobProgress):
    """The next voice takes the sentences that are left."""

    def __init__(self, inputs: Values, options: Any) -> None:
        super().__init__(inputs, options)
        self._spoken: list[Clip] = []
        self._before: list[Clip] = []

    def start(self) -> tuple[Values, object, list[Packet]]:
        self._before, text, at = self._spoken[:], self._inputs["text"], 0
        for word in (word.text.strip() for clip in self._before for word in clip.words):
            at = text.index(word, at) + len(word)
        return {**self._inputs, "text": text[at:]}, self._options, []

    def passed(self, result: Result) -> list[Result]:
        clip = Clip(**result.outputs)
        if result.state is State.PENDING:  # The caller owns its outputs, and may change them.
            audio = Audio(clip.audio.samples, clip.audio.rate)
            self._spoken.append(Clip(audio, clip.words[:], clip.visemes[:], clip.mouth))
        elif self._before:
            return [Result(State.DONE, clips.outputs(clips.joined([*self._before, clip])))]
        return [result]


class _AsrProgress(JobProgress):
    """The next model hears the sound from the end of the last phrase that was passed on.

    A file cannot be cut without decoding it. It is heard again, and the phrases that are known are left out.
    """

    def __init__(self, inputs: Values, options: Any) -> None:
        super().__init__(inputs, options)
        self._packets: deque[Packet] = deque()
        self._kept_from_s = self._offset_s = self._heard_s = self._known_s = 0.0
        """Where the kept packets begin, where the current model's input does, and where the last phrase ended."""
        self._text = ""
        self._words: list[HeardWord] = []
        self.timed = False  # Silence is answered without a model.

    def start(self) -> tuple[Values, object, list[Packet]]:
        self._offset_s = self._kept_from_s
        self._known_s = self._heard_s + _SAME_END_S if self._heard_s else 0.0
        return self._inputs, self._options, list(self._packets)

    def sent(self, packet: Packet) -> None:
        self._packets.append(packet)

    def passed(self, result: Result) -> list[Result]:
        outputs = dict(result.outputs)
        self.timed |= bool(outputs["text"])
        if "speech_end_s" in outputs:
            outputs["speech_end_s"] = max(self._heard_s, self._offset_s + outputs["speech_end_s"])
        if result.state is State.DONE:
            words = {"words": self._words} if "words" in outputs else {}
            return [Result(State.DONE, {**outputs, "text": self._text, **words})]
        if self._text and outputs["text"] and not outputs["text"][0].isspace():
            outputs["text"] = " " + outputs["text"]
        if result.state is State.PENDING:
            if outputs["speech_end_s"] <= self._known_s:
                return []
            self._commit(outputs)
        return [Result(result.state, outputs)]

    def _commit(self, outputs: Values) -> None:
        if words := outputs.get("words"):
            at = self._offset_s
            words = outputs["words"] = [one._replace(start_s=at + one.start_s, end_s=at + one.end_s) for one in words]
            words[0] = words[0]._replace(text=" " * bool(self._text) + words[0].text.lstrip())
            self._words += words
        self._text += outputs["text"]
        self._heard_s = outputs["speech_end_s"]
        self._forget()

    def _forget(self) -> None:
        while self._packets and (seconds := self._heard_s - self._kept_from_s) > 0:
            match self._packets[0]:
                case ("follow", position):
                    self._packets[0] = "follow", position + round(seconds * SPEECH_RATE)
                case ("push", Audio() as chunk) if chunk.seconds > seconds:
                    self._packets[0] = "push", Audio(chunk.samples[round(seconds * chunk.rate) :], chunk.rate)
                case ("push", Audio() as chunk):
                    self._packets.popleft()
                    self._kept_from_s += chunk.seconds
                    continue
                case _:
                    return
            self._kept_from_s = self._heard_s


def progress(feature: str, inputs: Values, options: object) -> JobProgress:
    return {"asr": _AsrProgress, "gpt": _GptProgress, "tts": _TtsProgress}.get(feature, JobProgress)(inputs, options)
