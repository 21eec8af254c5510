"""The echo canceller and the voice detector, in simulated rooms."""

import numpy as np
import pytest
import soundfile
import soxr

from engine_plugin.audio.process.activity import SpeechActivity
from engine_plugin.audio.process.echo import EchoRemover
from engine_plugin.audio.process.mixer import RATE, Mixer
from engine_plugin.audio.signal.detector import VoiceDetector
from engine_plugin.core.audio import Audio
from engine_plugin.turn.echo import EchoFilter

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


@pytest.mark.parametrize("at", range(46_000, 62_000, 2_000))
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


def test_a_channels_sounds_follow_one_another_without_a_gap():
    mixer = Mixer()
    for number in (1, 2):
        mixer.add(0, number, Audio(np.full(1500, 0.5), RATE), (1.0, 0.5))
    blocks = [mixer.mix(720) for _ in range(5)]
    stereo = np.concatenate([block.stereo for block in blocks])
    assert stereo[:3000] == pytest.approx(np.tile([0.5, 0.25], (3000, 1)), abs=1e-4)
    assert not stereo[3000:].any()
    assert [block.started for block in blocks] == [[(1, 0)], [], [(2, 60 / RATE)], [], []]
    assert mixer.silent


def test_the_words_being_played_are_echo_unless_the_speech_outlasts_them():
    aloud = EchoFilter()
    for at, word in enumerate(["Sword", " or", " shield?"]):
        aloud.add(10 + at * 0.3, word)
    aloud.until = 11.2
    assert aloud.echoed("or shield.", 10.4, speech_end=11.1)
    assert not aloud.echoed("Shield.", 10.8, speech_end=11.9)
    assert not aloud.echoed("Neither of them.", 10.4, speech_end=11.1)
