"""Audio as people really have it."""

import io
import struct

import numpy as np
import pytest
import soundfile
import soxr

import engine_plugin as ep
from engine_plugin.audio.signal.convert import SpeechResampler
from engine_plugin.core.audio import AudioFile

RATE = 16_000


@pytest.fixture(scope="module")
def clean():
    """Three seconds of a voice-like hum that swells and glides."""
    time = np.arange(3 * RATE) / RATE
    phase = 2 * np.pi * (140 * time + 15 * time**2)
    return 0.3 * np.sin(np.pi * time) ** 2 * sum(np.sin(k * phase) / k for k in range(1, 6))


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


@pytest.mark.parametrize("kind", ["WAV", "OGG"])
def test_long_tags_do_not_hide_a_cut(clean, kind):
    with soundfile.SoundFile(data := io.BytesIO(), "w", RATE, 1, format=kind) as file:
        file.title, file.comment = "Ballad " * 130, "la " * 600
        file.write(clean)
    assert likeness(heard(data.getvalue()), clean) > 0.97
    with pytest.raises(ep.InputError, match="cut off"):
        heard(data.getvalue()[:-1000])


def test_a_file_that_does_not_state_its_length_is_read_as_far_as_it_goes(clean):
    ogg, mp3 = encoded(np.tile(clean, 4), kind="OGG"), encoded(clean, kind="MP3").replace(b"Xing", bytes(4))
    assert RATE < len(heard(ogg[: ogg.rindex(b"OggS")])) < 4 * len(clean)
    assert 0 < len(heard(mp3[: len(mp3) // 2])) < len(clean)


def test_an_mp3_whose_bitrate_falls_is_whole_without_its_header(clean):
    noise = np.random.default_rng(0).normal(0, 0.2, RATE)
    data = encoded(np.concatenate([noise, np.zeros(5 * RATE), clean]), kind="MP3")
    samples = heard(data[data.index(data[:2], data.index(b"Xing")) :])
    assert len(samples) / RATE == pytest.approx(9, abs=0.2)
    assert samples[-3 * RATE :].std() == pytest.approx(clean.std(), rel=0.1)


def test_an_offset_is_taken_out_of_a_stream_whatever_its_chunks(clean):
    converter, chunks = SpeechResampler(), np.array_split(clean + 0.3, 150)
    samples = np.concatenate([block for chunk in chunks for block in converter.blocks(ep.Audio(chunk, RATE))])
    assert np.abs(samples - clean).max() < 0.02


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"no", "cannot be decoded"),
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


@pytest.mark.parametrize("shift", [0, 8])
def test_24_bit_samples_in_four_bytes_are_refused(clean, shift):
    data = bytearray(encoded((clean * 2**23).astype(np.int32) << shift, subtype="PCM_32"))
    data[34] = 24
    with pytest.raises(ep.InputError, match="16-bit WAV"):
        heard(bytes(data))
