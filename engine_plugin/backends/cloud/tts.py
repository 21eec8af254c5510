"""A TTS job as a request for each sentence. The protocol has no timings, so those come from the sound."""

import functools

import numpy as np

from engine_plugin.audio.signal import clips, decode, lipsync
from engine_plugin.backends.base import Steps, Task
from engine_plugin.backends.cloud.base import CloudBackend
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.clip import Clip
from engine_plugin.core.options import TtsOptions
from engine_plugin.core.results import Result, State


class CloudTts(CloudBackend):
    def answer(self, task: Task) -> Steps:
        options: TtsOptions = task.options
        asked = self.extensions(options) | ({"speed": options.speed} if options.speed != 1 else {})
        asked |= {"voice": self.endpoint.voice} if self.endpoint.voice else {}
        spoken = []
        for sentence in SentenceSplitter().sentences(task.inputs["text"], last=True):
            if any(map(str.isalnum, sentence)):
                body = self.body({"response_format": "wav", "voice": "alloy", **asked}, {"input": sentence.strip()})
                post = self.client.post("/audio/speech", functools.partial(_read, sentence), json=body)
                clip = yield from self.wait_for(task, post)
            else:  # Servers refuse a text with nothing to say.
                clip = lipsync.analyse(Audio(np.zeros(SPEECH_RATE // 10), SPEECH_RATE), sentence)
            spoken.append(clip)
            if options.pieces:
                yield Result(State.PENDING, clips.outputs(clip))
        return clips.outputs(clips.joined(spoken))


async def _read(sentence: str, reply: HttpReply) -> Clip:
    return lipsync.analyse(decode.whole(AudioFile("that it sent", _with_true_length(await reply.whole()))), sentence)


def _with_true_length(sound: bytes) -> bytes:
    """A server that streams WAV writes its header before it knows the length. HTTP has said where it ends."""
    start = sound.find(b"data", 12) + 8
    stated, real = int.from_bytes(sound[start - 4 : start], "little"), len(sound) - start
    has_tags = 0 < stated < real and sound[start + stated :].lstrip(b"\0")[:4] in (b"LIST", b"id3 ", b"ID3 ", b"cue ")
    if not sound.startswith(b"RIFF") or start < 8 or has_tags:
        return sound
    lengths = [size.to_bytes(4, "little") for size in (len(sound) - 8, real)]
    return b"".join([sound[:4], lengths[0], sound[8 : start - 4], lengths[1], sound[start:]])


load = CloudTts
