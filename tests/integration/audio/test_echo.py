"""The echo canceller and the voice detector, in simulated rooms."""

import numpy as np
import pytest
import soundfile
import soxr

from engine_plugin.audio.process.activity import SpeechActivity
from engine_plugin.audio.process.echo import EchoRemover
from engine_plugin.audio.signal.detector import VoiceDetector
from engine_plugin.audio.signal.phrases import PhraseSegmenter

BLOCK = 480
SPEECH = "The caravan left at dawn, heavy with salt and wool, and nobody has had any word of it since the storm."


def load(file):
    samples, rate = soundfile.read(file, dtype="float32")
    return soxr.resample(samples, rate, 16_000)


def starts_of_speech(played, heard):
    echo, activity, detector, starts = EchoRemover(), SpeechActivity(0.7), VoiceDetector(), []
    for at in range(0, len(played) - BLOCK, BLOCK):
        echo.played(played[at : at + BLOCK])
        for _, chance in detector.frames(echo.remove(heard[at : at + BLOCK].astype(np.float32))):
            was_speaking = activity.speaking
            activity.add(chance, echo.state)
            starts += [at / 16_000] * (activity.speaking and not was_speaking)
    return starts


@pytest.mark.parametrize(("loudness", "delay_ms"), [(0, 0), (0.1, 60), (0.3, 220), (1.5, 100)])
def test_echo_starts_no_turn_and_a_player_who_is_louder_does(speak, loudness, delay_ms):
    random, played = np.random.default_rng(0), np.pad(load(speak(SPEECH)), 16_000)
    room = np.concatenate([np.zeros(delay_ms * 16), [1], random.normal(0, 0.03, 4000) * np.geomspace(1, 1e-3, 4000)])
    heard = loudness * np.convolve(np.tanh(played), room)[: len(played)] + random.normal(0, 1e-3, len(played))
    assert starts_of_speech(played, heard) == []
    if loudness < 1:
        player = soxr.resample(load(speak("Wait a moment, I have a question for you.")), 12, 16)
        heard[48_000:][: len(player)] += player
        assert 3 < starts_of_speech(played, heard)[0] < 4.2


@pytest.mark.parametrize("at", range(46_000, 62_000, 4_000))
def test_with_headphones_a_player_who_sounds_like_the_character_loses_no_word(speak, at):
    played, player = np.pad(load(speak(SPEECH)), 16_000), load(speak("Stop talking and open the door."))
    heard = np.pad(player, (at, len(played) - at - len(player)))
    echo, kept = EchoRemover(), 0.0
    for start in range(0, len(played) - BLOCK, BLOCK):
        echo.played(played[start : start + BLOCK])
        kept += np.square(echo.remove(heard[start : start + BLOCK])).sum()
    assert kept > 0.95 * np.square(player).sum()
    assert 0 < starts_of_speech(played, heard)[0] - at / 16_000 < 1


def test_pulling_out_the_headphones_starts_no_turn(speak):
    played = np.pad(load(speak(SPEECH)), 16_000)
    heard = 0.5 * np.roll(played, 1500) * (np.arange(len(played)) > 56_000)
    assert starts_of_speech(played, heard + np.random.default_rng(0).normal(0, 1e-3, len(played))) == []


@pytest.mark.parametrize("seed", range(3))
def test_speakers_that_hiccup_leave_no_syllable_to_be_transcribed(speak, seed):
    random, played = np.random.default_rng(seed), np.pad(np.tile(load(speak(SPEECH)), 2), 16_000)
    delays = np.repeat(random.integers(800, 1050, 100), 9000)[: len(played)]
    heard = played[np.arange(len(played)) - delays]
    echo, detector, phrases = EchoRemover(), VoiceDetector(), PhraseSegmenter(1.0)
    for at in range(0, len(played) - BLOCK, BLOCK):
        echo.played(played[at : at + BLOCK])
        for frame, chance in detector.frames(echo.remove(heard[at : at + BLOCK])):
            phrases.add(frame, chance)
    assert not (phrases.closed or phrases.has_speech)
