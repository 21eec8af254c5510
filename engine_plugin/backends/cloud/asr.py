"""An ASR job as a request for each phrase. Speech is found on this machine, so silence and noise are never sent."""

import functools
import io
import re
from collections.abc import Generator
from concurrent.futures import Future

import soundfile

from engine_plugin.audio.signal.detector import VoiceDetector
from engine_plugin.audio.signal.phrases import FRAME_S, Phrase
from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.backends.cloud.base import CloudBackend
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.backends.transcription import PhraseText, Progress, Transcriber
from engine_plugin.core.audio import SPEECH_RATE
from engine_plugin.core.clip import HeardWord
from engine_plugin.core.errors import CloudError


class CloudAsr(CloudBackend):
    def __init__(self, recipe: CloudLoader) -> None:
        super().__init__(recipe)
        self.only_plain = False
        """Its model has refused "verbose_json", which is asked for to learn the language."""
        VoiceDetector()  # Loads its model now, and not in the first job.

    def answer(self, task: Task) -> Steps:
        transcriber = _CloudTranscriber(self, task)
        try:
            return (yield from transcriber.run())
        finally:
            transcriber.drop_request()


class _CloudTranscriber(Transcriber):
    def __init__(self, backend: CloudAsr, task: Task) -> None:
        super().__init__(task)
        self._backend, options = backend, self._options
        asked = {
            "language": None if options.translate else options.language,
            "prompt": f"{options.hotwords} {options.prompt}".strip(),
            "temperature": options.temperature,
            "response_format": "verbose_json" if options.word_times or not options.language else None,
            "timestamp_granularities[]": "word" if options.word_times else None,
        }
        given = {name: value for name, value in asked.items() if value}
        self._form = backend.body({"response_format": "json", **given, **backend.extensions(options)}, {})
        self._request: Future[PhraseText] | None = None
        self._asked_end = 0
        """The frame at which the speech in that request ends."""

    def drop_request(self) -> None:
        if self._request:
            self._request.cancel()
        self._request = None

    def _transcribe(self, phrase: Phrase) -> Generator[Pause, None, PhraseText]:
        request = self._request if self._request and self._asked_end == phrase.end else self._ask(phrase)
        while not request.done():
            yield Pause.INPUT
            self._collect()
        self._request = None
        return request.result()

    def _work_ahead(self) -> Progress:
        """At a pause the player may have finished, so ask now for what the end of the stream would."""
        request = self._request
        if request and self._asked_end != self._phrases.speech_end:
            self.drop_request()
            yield self._show(self._shown, paused=False) if self._shown else Pause.STEP
        elif not request and self._phrases.paused and self._backend.endpoint.work_ahead:
            self._ask(self._phrases.current())
        elif request and request.done() and not request.exception() and not self._is_shown(request.result()):
            yield self._show(request.result().text, paused=True)
        else:
            yield Pause.INPUT

    def _is_shown(self, guess: PhraseText) -> bool:
        return self._shown_paused and self._shown == guess.text

    def _ask(self, phrase: Phrase) -> Future[PhraseText]:
        self.drop_request()
        soundfile.write(wav := io.BytesIO(), phrase.samples.clip(-1, 1), SPEECH_RATE, "PCM_16", format="WAV")
        route = "/audio/translations" if self._options.translate else "/audio/transcriptions"
        read = functools.partial(self._read_reply, phrase.start * FRAME_S)
        files = {"file": ("speech.wav", wav.getvalue(), "audio/wav")}

        async def post() -> PhraseText:
            backend, optional = (
                self._backend,
                self._form.get("response_format") == "verbose_json" and not self._options.word_times,
            )
            if not (optional and backend.only_plain):
                try:
                    return await backend.client.post(route, read, data=self._form, files=files)
                except CloudError as error:
                    if not (
                        optional and error.status in (400, 422) and re.search("response_format|verbose", str(error))
                    ):
                        raise
                    backend.only_plain = True
            return await backend.client.post(route, read, data=self._form | {"response_format": "json"}, files=files)

        self._request, self._asked_end = self._backend.start(self._task, post()), phrase.end
        return self._request

    async def _read_reply(self, at: float, reply: HttpReply) -> PhraseText:
        answer = await reply.json()
        text = answer["text"].strip().encode(errors="ignore").decode()
        words = tuple(
            HeardWord(" " + one["word"].strip(), at + one["start"], at + one["end"], float(one.get("probability", 1)))
            for one in (answer["words"] if text and self._options.word_times else ())
        )
        return PhraseText(text, str(self._options.language or answer.get("language") or ""), words)


load = CloudAsr
