"""POST /v1/audio/transcriptions and /v1/audio/translations"""

import contextlib
import io
import json
from collections.abc import AsyncIterator

import soundfile
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from engine_plugin.core.audio import AudioFile
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Values
from engine_plugin.serve import subtitles
from engine_plugin.serve.call import ApiRequest, event_stream, json_reply
from engine_plugin.serve.fields import Fields
from engine_plugin.serve.refusal import ApiError

_TIMED_FORMATS = ("verbose_json", "srt", "vtt")
_OPTIONS = {"temperature": float, "prompt": str, "beam_size": int, "best_of": int, "hotwords": str}
_GRAINS = "timestamp_granularities"


async def translate(call: ApiRequest) -> Response:
    return await transcribe(call, to_english=True)


async def transcribe(call: ApiRequest, *, to_english: bool = False) -> Response:
    fields, audio = await _read_form(call.request)
    instance = call.models.find("asr", fields.get("model", str))
    kind = fields.choice("response_format", ("json", "text", *_TIMED_FORMATS), "json")
    options = AsrOptions(
        language=fields.get("language", str),
        translate=to_english,
        word_times=kind in _TIMED_FORMATS,
        **fields.given(**_OPTIONS),
    )
    if fields.get("stream", bool):
        return event_stream(_events(call, await call.stream(instance, options, audio=audio)))
    outputs = await call.evaluate(instance, options, audio=audio)
    if kind == "json":
        return json_reply({"text": outputs["text"]})
    if kind == "text":
        return Response(outputs["text"] + "\n", media_type="text/plain")
    words = outputs.get("words", [])
    if kind == "srt":
        return Response(subtitles.srt(words), media_type="text/plain")
    if kind == "vtt":
        return Response(subtitles.vtt(words), media_type="text/vtt")
    body = {
        "task": "translate" if to_english else "transcribe",
        "language": outputs.get("language") or "",
        "duration": soundfile.info(io.BytesIO(audio.data)).duration,
        "text": outputs["text"],
        "segments": [{"id": index, **vars(segment)} for index, segment in enumerate(subtitles.segments(words))],
    }
    if "word" in fields.texts(_GRAINS):
        body["words"] = [
            {"word": word.text.strip(), "start": word.start_s, "end": word.end_s, "probability": word.probability}
            for word in words
        ]
    return json_reply(body)


async def _read_form(request: Request) -> tuple[Fields, AudioFile]:
    try:
        async with request.form(max_files=1, max_fields=100) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                message = "file is missing. Upload the recording under that name, as multipart/form-data."
                raise ApiError(400, message, "invalid_value", "file")
            audio = AudioFile(file.filename or "(unnamed)", await file.read())
    except HTTPException as error:
        raise ApiError(400, f"The form cannot be read: {error.detail}", "invalid_form") from None
    values = {name: _typed(name, text) for name, text in form.items() if text and isinstance(text, str)}
    return Fields(values | {_GRAINS: form.getlist(f"{_GRAINS}[]") + form.getlist(_GRAINS)}), audio


def _typed(name: str, text: str) -> object:
    """A form holds only strings. One that is not what it should be stays a string, for `Fields` to refuse."""
    if name == "stream" or _OPTIONS.get(name, str) is not str:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text.lower())
    return text


async def _events(call: ApiRequest, pieces: AsyncIterator[Values]) -> AsyncIterator[Values]:
    async for piece in pieces:
        yield {"type": "transcript.text.delta", "delta": piece["text"]}
    yield {"type": "transcript.text.done", "text": call.outputs["text"]}
