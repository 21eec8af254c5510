"""POST /v1/audio/speech"""

import asyncio
import io
from typing import Annotated, Literal

import numpy as np
import soundfile
import soxr
from msgspec import Meta, Struct
from starlette.responses import Response, StreamingResponse

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.options import TtsOptions
from engine_plugin.serve.errors import checked
from engine_plugin.serve.request import ApiRequest, read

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


class SpeechBody(Struct):
    input: Annotated[str, Meta(pattern=r"\S", max_length=4096, description="text of 1 to 4096 characters")]
    model: str = ""
    voice: str = ""
    response_format: Literal["mp3", "opus", "flac", "wav", "pcm"] = "mp3"
    stream_format: Literal["audio"] = "audio"
    speed: float = TtsOptions.speed
    variation: float = TtsOptions.variation


async def speak(request: ApiRequest) -> Response:
    body, models = read(await request.fields(), SpeechBody), request.models
    kind, model, speaker = body.response_format, body.model, None
    if models.listed(body.voice, "tts"):  # A Piper model is a voice, so either field may name it.
        model = body.voice
    elif body.voice.isdecimal() and len(body.voice) < 10:
        speaker = int(body.voice)
    elif body.voice and body.voice not in _STOCK_VOICES.split():
        checked(checks.choice, "voice", body.voice, ["auto", *models.names("tts")])
    instance = models.find("tts", model)
    options = TtsOptions(speaker=speaker, pieces=kind == "pcm", speed=body.speed, variation=body.variation)
    if options.pieces:
        pieces = await request.submit(instance, options, text=body.input)
        sounds = (await asyncio.to_thread(_encode, piece["audio"], kind) async for piece in pieces)
        return StreamingResponse(sounds, media_type=_FORMATS[kind][0])
    outputs = await request.evaluate(instance, options, text=body.input)
    return Response(await asyncio.to_thread(_encode, outputs["audio"], kind), media_type=_FORMATS[kind][0])


def _encode(audio: Audio, kind: str) -> bytes:
    _, container, coding = _FORMATS[kind]
    # With no samples, the compressed formats would be left without even a header.
    samples = soxr.resample(audio.samples, audio.rate, RATE) if len(audio.samples) else np.zeros(RATE // 10)
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 1, coding, "LITTLE" if kind == "pcm" else "FILE", container) as sound:
        for start in range(0, len(samples), RATE):  # libsndfile's encoders keep a block on the stack.
            sound.write(samples[start : start + RATE].clip(-1, 1))
    return file.getvalue()
