"""Audio as people really have it."""

import io
import os
import struct
import threading

import numpy as np
import pytest
import soundfile
import soxr
from support import words

import engine_plugin as ep
from engine_plugin.audio.signal.convert import SpeechResampler
from engine_plugin.core.audio import AudioFile

LINE = "How much is the old sword?"
RATE = 16_000


@pytest.fixture(scope="module")
def clean(speak):
    return soxr.resample(*soundfile.read(speak(LINE)), RATE)


def encoded(samples, rate=RATE, kind="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def heard(data):
    """What the recogniser is given."""
    converter = SpeechResampler(streaming=False)
    return np.concatenate([*converter.blocks(AudioFile("take.wav", data)), converter.flush()])


def likeness(samples, clean):
    assert len(samples) == pytest.approx(len(clean), abs=2)
    length = min(len(samples), len(clean))
    return np.corrcoef(samples[:length], clean[:length])[0, 1]


@pytest.mark.parametrize(
    ("kind", "subtype", "rate"),
    [
        *[("WAV", subtype, 44_100) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        *[("WAV", "PCM_16", rate) for rate in (8_000, 11_025, 96_000)],
        *[("WAVEX", "PCM_24", 48_000), ("RF64", "PCM_16", 48_000), ("WAV", "ULAW", 8_000), ("WAV", "ALAW", 8_000)],
        *[("FLAC", "PCM_24", 96_000), ("OGG", "VORBIS", 44_100), ("OGG", "OPUS", 48_000), ("MP3", None, 44_100)],
    ],
)
def test_every_format_gives_the_same_sound_and_is_refused_when_cut_off(clean, kind, subtype, rate):
    source = soxr.resample(clean, RATE, rate)
    data = encoded(source, rate, kind, subtype)
    assert likeness(heard(data), soxr.resample(source, rate, RATE)) > 0.97
    with pytest.raises(ep.InputError, match=r"take\.wav.*cut off"):
        heard(data[: len(data) * 2 // 3])


@pytest.mark.parametrize("length", [0, 0x7FFF_F000, 0xFFFF_FFFF], ids=["recorder stopped", "sox pipe", "ffmpeg pipe"])
def test_a_wav_file_whose_length_was_never_filled_in_is_whole(clean, length):
    data, size = encoded(clean), struct.pack("<I", length)
    assert likeness(heard(data[:4] + size + data[8:40] + size + data[44:]), clean) > 0.99


def test_a_flac_file_of_unknown_length_is_whole(clean):
    data = encoded(clean, kind="FLAC")
    assert likeness(heard(data[:22] + bytes(4) + data[26:]), clean) > 0.99


def test_tags_around_the_sound_change_nothing(clean):
    tag = b"ID3\3\0\0\0\0\1\0" + bytes(128)
    assert likeness(heard(tag + encoded(clean, kind="MP3") + b"TAG" + bytes(125)), clean) > 0.97
    assert likeness(heard(encoded(clean) + b"LIST\4\0\0\0INFO"), clean) > 0.99


FLAWS = {
    "dead channel": lambda samples: np.column_stack([0 * samples, samples]),
    "opposite channels": lambda samples: np.column_stack([-samples, samples]),
    "quiet after a click": lambda samples: np.concatenate([[1.0] * 40, np.zeros(RATE // 2), samples / 500]),
    "clipped": lambda samples: np.clip(samples * 8, -1, 1),
    "quiet and offset": lambda samples: samples / 20 + 0.3,
    "int16": lambda samples: (samples * 32767).astype(np.int16),
    "floats at the scale of int16": lambda samples: samples * 32767,
}


@pytest.fixture(scope="module")
def asr(shared):
    return shared.create("asr")


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_recording_gives_the_same_words(asr, clean, flaw):
    assert words(asr.evaluate(audio=ep.Audio(FLAWS[flaw](clean), RATE))["text"]) == words(LINE)


def test_a_file_is_known_by_its_content_and_may_be_a_pipe(asr, clean, tmp_path):
    os.mkfifo(pipe := tmp_path / "REALLY AN MP3.WAV")
    threading.Thread(target=pipe.write_bytes, args=[encoded(clean, kind="MP3")], daemon=True).start()
    assert words(asr.evaluate(audio=pipe)["text"]) == words(LINE)


def test_an_offset_is_taken_out_of_a_stream_whatever_its_chunks(clean):
    converter, chunks = SpeechResampler(), np.array_split(clean + 0.3, 150)
    samples = np.concatenate([block for chunk in chunks for block in converter.blocks(ep.Audio(chunk, RATE))])
    assert np.abs(samples - clean).max() < 0.02


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encoded(np.zeros(0)), "holds no samples"),
        (encoded(np.zeros(0)) + b"LIST\4\0\0\0INFO", "holds no samples"),
        (encoded(np.zeros(800))[:30], "cut off"),
        (encoded(np.array([0, np.nan, 0]), subtype="FLOAT"), "NaN"),
        (encoded(np.array([0, np.inf, 0]), subtype="DOUBLE"), "infinite"),
        (encoded(np.zeros(800), 100), "sample rate"),
        (encoded(np.zeros((800, 12))), "12 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_file_is_named_with_its_fault(data, cause):
    with pytest.raises(ep.InputError, match=rf"take\.wav.*{cause}"):
        heard(data)


def test_an_array_with_no_samples_is_named(asr):
    with pytest.raises(ep.InputError, match="holds no samples"):
        asr.evaluate(audio=ep.Audio([], RATE))
