"""POST /v1/audio/transcriptions and /v1/audio/translations"""

import contextlib
import io
import json
from collections.abc import AsyncIterator
from typing import Literal

import soundfile
from msgspec import Struct
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from engine_plugin.core.audio import AudioFile
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Values
from engine_plugin.serve import subtitles
from engine_plugin.serve.errors import ApiError, bad_field
from engine_plugin.serve.request import ApiRequest, event_stream, read


class TranscriptionForm(Struct):
    model: str = ""
    language: str | None = None
    response_format: Literal["json", "text", "verbose_json", "srt", "vtt"] = "json"
    stream: bool = False
    temperature: float = AsrOptions.temperature
    beam_size: int = AsrOptions.beam_size
    best_of: int = AsrOptions.best_of
    prompt: str = ""
    hotwords: str = ""


async def translate(request: ApiRequest) -> Response:
    return await transcribe(request, to_english=True)


async def transcribe(request: ApiRequest, *, to_english: bool = False) -> Response:
    form, audio = await _upload(request)
    body = read({name: _typed(name, text) for name, text in form.items() if text}, TranscriptionForm)
    instance, kind = request.models.find("asr", body.model), body.response_format
    same = ("language", "temperature", "beam_size", "best_of", "prompt", "hotwords")
    options = AsrOptions(
        translate=to_english, word_times=kind not in ("json", "text"), **{name: getattr(body, name) for name in same}
    )
    if body.stream:
        return event_stream(_events(request, await request.submit(instance, options, audio=audio)))
    outputs = await request.evaluate(instance, options, audio=audio)
    words = outputs.get("words", [])
    if kind == "json":
        return JSONResponse({"text": outputs["text"]})
    if kind == "text":
        return Response(outputs["text"] + "\n", media_type="text/plain")
    if kind == "srt":
        return Response(subtitles.srt(words), media_type="text/plain")
    if kind == "vtt":
        return Response(subtitles.vtt(words), media_type="text/vtt")
    reply = {
        "task": "translate" if to_english else "transcribe",
        "language": outputs.get("language") or "",
        "duration": soundfile.info(io.BytesIO(audio.data)).duration,
        "text": outputs["text"],
        "segments": [{"id": index, **vars(segment)} for index, segment in enumerate(subtitles.segments(words))],
    }
    if "word" in form.getlist("timestamp_granularities[]") + form.getlist("timestamp_granularities"):
        reply["words"] = [
            {"word": word.text.strip(), "start": word.start_s, "end": word.end_s, "probability": word.probability}
            for word in words
        ]
    return JSONResponse(reply)


async def _upload(request: ApiRequest) -> tuple[FormData, AudioFile]:
    try:
        async with request.form(max_files=1, max_fields=100) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise bad_field("file", "is missing. Upload the recording under that name, as multipart/form-data.")
            return form, AudioFile(file.filename or "(unnamed)", await file.read())
    except HTTPException as error:
        raise ApiError(400, f"The form cannot be read: {error.detail}", "invalid_form") from None


def _typed(name: str, text: object) -> object:
    """A form holds only strings. One that is not what it should be stays a string, for `read` to refuse."""
    if name in ("stream", "temperature", "beam_size", "best_of"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(str(text).lower())
    return text


async def _events(request: ApiRequest, pieces: AsyncIterator[Values]) -> AsyncIterator[Values]:
    async for piece in pieces:
        yield {"type": "transcript.text.delta", "delta": piece["text"]}
    yield {"type": "transcript.text.done", "text": request.outputs["text"]}
