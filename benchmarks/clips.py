"""A folder of recordings with a transcripts.tsv: a file name, a tab and its words on each line."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

KEY_HELD_AFTER_S = 0.3

_RATE = 16_000
_STEP = 160
_WORD_FLOOR_DB = 25


@dataclass(frozen=True)
class Line:
    file: str
    release_s: float


def transcripts(folder: Path) -> dict[Path, str]:
    rows = (line.split("\t", 1) for line in (folder / "transcripts.tsv").read_text("utf-8").splitlines() if line)
    return {folder / name: text for name, text in rows}


def spoken_lines(folder: Path, count: int, scratch: Path) -> list[Line]:
    """`count` clips in a seeded order, each with the moment at which the key is released."""
    from faster_whisper import decode_audio
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    files = sorted(transcripts(folder))
    random.Random(0).shuffle(files)
    lines = []
    for index in range(count):
        samples = decode_audio(str(files[index % len(files)]))
        # Many clips end with the click of a mouse, which a long span would take in as a last word.
        spans = get_speech_timestamps(samples, VadOptions(min_silence_duration_ms=100, speech_pad_ms=0))
        # The detector lingers after a word, which would hand the plugin extra time, so loudness decides.
        steps = (spans[-1]["end"] if spans else len(samples)) // _STEP
        power = np.square(samples[: steps * _STEP].reshape(steps, _STEP)).mean(axis=1)
        last_word_s = (np.flatnonzero(power > power.max() / 10 ** (_WORD_FLOOR_DB / 10))[-1] + 1) * _STEP / _RATE
        line = Line(str(scratch / f"{index}.wav"), float(last_word_s) + KEY_HELD_AFTER_S)
        soundfile.write(line.file, samples[: int((line.release_s + 0.2) * _RATE)], _RATE)
        lines.append(line)
    return lines
