from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin.audio import ring
from engine_plugin.audio.game.input import AudioInput
from engine_plugin.audio.process.mixer import RATE, Mixer
from engine_plugin.audio.signal.phrases import FRAME, FRAME_S, PhraseSegmenter


@pytest.mark.parametrize(
    "samples",
    [np.array([0, 16384], np.int16), np.array([128, 192], np.uint8), [0.0, 0.5], [[0.0, 0.0], [1.0, 0.0]]],
    ids=["int16", "uint8", "list", "stereo"],
)
def test_samples_become_mono_floats(samples):
    assert ep.Audio(samples, 8000).samples.tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([0.0, np.nan], 16000, "NaN"),
        (b"\0\0", 16000, "frombuffer"),
        (np.zeros((2, 500)), 16000, "samples.T"),
        ([0.0], 16, "sample rate"),
    ],
)
def test_bad_samples_are_refused_with_the_cause(samples, rate, cause):
    with pytest.raises(ep.InputError, match=cause):
        ep.Audio(samples, rate)


def test_the_ring_returns_what_was_written_across_its_end():
    buffer, samples = ring.RingBuffer(bytearray(ring.SIZE)), np.arange(ring.CAPACITY + 3000, dtype=np.float32)
    for chunk in np.array_split(samples, 700):
        buffer.write(chunk, silent=False)
    assert np.array_equal(buffer.read(len(samples) - 9000, len(samples)), samples[-9000:])
    assert np.array_equal(buffer.read(0, len(samples)), samples[3000:])


@pytest.mark.parametrize(("echo_until", "start"), [(0, 24_000), (16_000, 24_000), (30_000, 30_000)])
def test_a_recording_begins_before_the_key_but_after_a_characters_echo(echo_until, start):
    buffer = ring.RingBuffer(bytearray(ring.SIZE))
    buffer.write(np.ones(echo_until, np.float32), silent=False, echo=True)
    buffer.write(np.ones(32_000 - echo_until, np.float32), silent=False)
    microphone = AudioInput(Mock(), buffer, Mock())
    microphone.device = "mic"
    assert microphone.record(Mock()).start == start


@given(st.lists(st.tuples(st.integers(4, 1200), st.integers(0, 80)), min_size=1, max_size=4))
def test_every_spoken_frame_lands_in_one_phrase_that_whisper_can_hear(runs):
    phrases, spoken = PhraseSegmenter(1.0), []
    for talk, pause in runs:
        for chance in [0.9] * talk + [0.0] * pause:
            spoken += [phrases.position] * (chance > 0)
            phrases.add(np.full(FRAME, phrases.position, np.float32), chance)
    phrases.close()
    kept = np.concatenate([phrase.samples[::FRAME] for phrase in phrases.closed])
    assert np.array_equal(kept[np.isin(kept, spoken)], spoken)
    assert max(phrase.seconds for phrase in phrases.closed) < 30


def test_an_hour_of_silence_and_clicks_is_not_kept():
    phrases, frame = PhraseSegmenter(1.0), np.zeros(FRAME, np.float32)
    for index in range(int(3600 / FRAME_S)):
        phrases.add(frame, 0.9 if index % 500 == 0 else 0.0)
    assert not phrases.closed
    assert len(phrases._frames) < 50


def test_a_channels_sounds_follow_one_another_without_a_gap():
    mixer = Mixer()
    for number in (1, 2):
        mixer.add(0, number, ep.Audio(np.full(1500, 0.5), RATE), (1.0, 0.5))
    blocks = [mixer.mix(720) for _ in range(5)]
    stereo = np.concatenate([block.stereo for block in blocks])
    assert stereo[:3000] == pytest.approx(np.tile([0.5, 0.25], (3000, 1)), abs=1e-4)
    assert not stereo[3000:].any()
    assert [block.started for block in blocks] == [[(1, 0)], [], [(2, 60 / RATE)], [], []]
    assert mixer.silent
