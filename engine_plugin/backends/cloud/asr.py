"""An ASR job as a request for each phrase. Speech is found on this machine, so silence and noise are never sent."""

import asyncio
import io
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
import soundfile

from engine_plugin.audio.signal.convert import SpeechResampler
from engine_plugin.audio.signal.detector import VoiceDetector
from engine_plugin.audio.signal.phrases import FRAME, FRAME_S, STARTS_AT, Phrase, PhraseSegmenter
from engine_plugin.backends.cloud.base import CloudBackend, CloudTask
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.core.audio import SPEECH_RATE, Samples
from engine_plugin.core.clip import HeardWord
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import State, Values

_COMMIT_AFTER_S, _COMMIT_IN_FILE_AFTER_S = 1.0, 30.0  # As a local model does, so that either can take over.


class CloudAsr(CloudBackend):
    def __init__(self, recipe: CloudLoader) -> None:
        super().__init__(recipe)
        VoiceDetector()

    async def answer(self, call: CloudTask) -> Values:
        transcription = _CloudTranscription(self, call)
        try:
            return await transcription.run()
        finally:
            transcription.drop_guess()

    def form(self, options: AsrOptions) -> Values:
        asked = {
            "language": None if options.translate else options.language,
            "prompt": f"{options.hotwords} {options.prompt}".strip(),
            "temperature": options.temperature,
            "response_format": "verbose_json" if options.word_times or not options.language else None,
            "timestamp_granularities[]": "word" if options.word_times else None,
        }
        given = {name: value for name, value in asked.items() if value}
        return self.body({"response_format": "json"}, given | self.extensions(options))


class _CloudTranscription:
    def __init__(self, backend: CloudAsr, call: CloudTask) -> None:
        self._client, self._call = backend.client, call
        self._options: AsrOptions = call.options
        self._form = backend.form(self._options)
        self._works_ahead = call.streaming and backend.endpoint.work_ahead
        self._phrases = PhraseSegmenter(_COMMIT_AFTER_S if call.streaming else _COMMIT_IN_FILE_AFTER_S)
        self._guess: tuple[int, asyncio.Task[Values]] | None = None
        """The request made at the last pause, and the frame at which its speech ended."""
        self._shown = ""
        self._whole: Values = {"text": ""}
        if self._options.word_times:
            self._whole["words"] = []

    async def run(self) -> Values:
        phrases, detector = self._phrases, VoiceDetector()
        async for block in self._blocks():
            for frame, chance in detector.frames(block):
                phrases.add(frame, chance * STARTS_AT / self._options.speech_threshold)
            await self._commit()
            if self._works_ahead and self._call.chunks.empty():
                self._work_ahead()
            await asyncio.sleep(0)  # A long silent file must not keep other jobs, or a cancel, waiting.
        phrases.close()
        await self._commit()
        return {**self._whole, "speech_end_s": phrases.speech_end * FRAME_S}

    def drop_guess(self) -> None:
        if self._guess:
            self._guess[1].cancel()
            self._guess = None

    async def _blocks(self) -> AsyncIterator[Samples]:
        call, converter = self._call, SpeechResampler(streaming=self._call.streaming)
        if not call.streaming:
            call.chunks.put_nowait(call.inputs["audio"])
            call.chunks.put_nowait(None)
        while (chunk := await call.chunks.get()) is not None:
            for block in converter.blocks(chunk):
                yield block
        yield np.pad(converter.flush(), (0, FRAME - 1))

    async def _commit(self) -> None:
        while self._phrases.closed:
            phrase = self._phrases.closed.popleft()
            heard = await (self._guess[1] if self._guess and self._guess[0] == phrase.end else self._ask(phrase))
            self.drop_guess()
            if heard["text"] or self._shown:
                self._shown = ""
                self._whole |= {name: self._whole[name] + heard[name] for name in ("text", "words") if name in heard}
                self._whole |= {name: heard[name] for name in ("language",) if name in heard}
                ending = {"paused": not self._phrases.has_speech, "speech_end_s": phrase.end * FRAME_S}
                self._call.emit(State.PENDING, heard | ending)

    def _work_ahead(self) -> None:
        """The player may have finished, so ask now for what the end of the stream would."""
        phrases = self._phrases
        if self._guess and self._guess[0] != phrases.speech_end:
            self.drop_guess()
            if self._shown:
                self._call.emit(State.PARTIAL, {"text": self._shown, "paused": False})
        if phrases.paused and not self._guess:
            self._guess = phrases.speech_end, asyncio.create_task(self._ask(phrases.current()))
            self._guess[1].add_done_callback(self._show)

    def _show(self, request: asyncio.Task[Values]) -> None:
        if not request.cancelled() and not request.exception() and self._guess and self._guess[1] is request:
            self._shown = request.result()["text"]
            self._call.emit(State.PARTIAL, {"text": self._shown, "paused": True})

    async def _ask(self, phrase: Phrase) -> Values:
        async def read(reply: HttpReply) -> Values:
            return self._heard(await reply.json(), phrase)

        soundfile.write(wav := io.BytesIO(), phrase.samples.clip(-1, 1), SPEECH_RATE, "PCM_16", format="WAV")
        route = "/audio/translations" if self._options.translate else "/audio/transcriptions"
        files = {"file": ("speech.wav", wav.getvalue(), "audio/wav")}
        return await self._client.post(route, read, data=self._form, files=files)

    def _heard(self, answer: Any, phrase: Phrase) -> Values:
        text = answer["text"].strip().encode(errors="ignore").decode()
        heard: Values = {"text": f" {text}" if text and self._whole["text"] else text}
        if language := self._options.language or answer.get("language"):
            heard["language"] = str(language)
        if self._options.word_times:
            at = phrase.start * FRAME_S
            heard["words"] = [
                HeardWord(
                    " " * bool(index or self._whole["text"]) + word["word"].strip(),
                    at + word["start"],
                    at + word["end"],
                    float(word.get("probability", 1)),
                )
                for index, word in enumerate(answer["words"] if text else ())
            ]
        return heard


load = CloudAsr
