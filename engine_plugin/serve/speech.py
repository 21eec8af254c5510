"""POST /v1/audio/speech"""

import asyncio
import io

import numpy as np
import soundfile
import soxr
from starlette.responses import Response, StreamingResponse

from engine_plugin.core.audio import Audio
from engine_plugin.core.options import TtsOptions
from engine_plugin.inference.instance import Instance
from engine_plugin.serve.call import ApiRequest
from engine_plugin.serve.catalogue import DEFAULT, Catalogue
from engine_plugin.serve.fields import Fields

MAX_CHARACTERS = 4096
RATE = 24_000
"""Raw PCM has no header, so the protocol fixes its rate. Every format here can hold it."""

_FORMATS = {
    "mp3": ("audio/mpeg", "MP3", "MPEG_LAYER_III"),
    "opus": ("audio/ogg", "OGG", "OPUS"),
    "flac": ("audio/flac", "FLAC", "PCM_16"),
    "wav": ("audio/wav", "WAV", "PCM_16"),
    "pcm": ("audio/pcm", "RAW", "PCM_16"),
}
# Clients must name a voice, and most offer only these.
_STOCK_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"


async def speak(call: ApiRequest) -> Response:
    fields = await call.fields()
    instance, speaker = _voice(fields, call.models)
    text, kind = fields.need("input", str), fields.choice("response_format", _FORMATS, "mp3")
    fields.choice("stream_format", ("audio",), "audio")
    if not text.strip() or len(text) > MAX_CHARACTERS:
        raise fields.wrong("input", f"must hold from 1 to {MAX_CHARACTERS} characters, not {len(text.strip())}.")
    options = TtsOptions(speaker=speaker, pieces=kind == "pcm", **fields.given(speed=float, variation=float))
    if options.pieces:
        pieces = await call.stream(instance, options, text=text)
        sounds = (await asyncio.to_thread(_encode, piece["audio"], kind) async for piece in pieces)
        return StreamingResponse(sounds, media_type=_FORMATS[kind][0])
    outputs = await call.evaluate(instance, options, text=text)
    return Response(await asyncio.to_thread(_encode, outputs["audio"], kind), media_type=_FORMATS[kind][0])


def _voice(fields: Fields, models: Catalogue) -> tuple[Instance, int | None]:
    """A Piper model is a voice, so either field may name it."""
    voice = fields.get("voice", str) or DEFAULT
    if models.serves("tts", voice):
        return models.find("tts", voice), None
    instance = models.find("tts", fields.get("model", str))
    if voice.isdecimal() and len(voice) < 10:
        return instance, int(voice)
    if voice not in _STOCK_VOICES.split():
        fields.choice("voice", [DEFAULT, *models.names("tts")], DEFAULT)
    return instance, None


def _encode(audio: Audio, kind: str) -> bytes:
    _, container, coding = _FORMATS[kind]
    # With no samples, the compressed formats would be left without even a header.
    samples = soxr.resample(audio.samples, audio.rate, RATE) if len(audio.samples) else np.zeros(RATE // 10)
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 1, coding, "LITTLE" if kind == "pcm" else "FILE", container) as sound:
        for start in range(0, len(samples), RATE):  # libsndfile's encoders keep a block on the stack.
            sound.write(samples[start : start + RATE].clip(-1, 1))
    return file.getvalue()
