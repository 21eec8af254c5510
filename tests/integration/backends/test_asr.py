import io
import json
import os
import shutil
import threading

import numpy as np
import pytest
import soundfile
import soxr
from support import ASR, VOICE, command, pump, pump_for, words

import engine_plugin as ep

LINE = "How much is the old sword?"
RATE = 16_000
OTHER = "The bridge fell down last winter."


@pytest.fixture(scope="module")
def asr(shared):
    return shared.create("asr")


def noise(kind):
    time, chance = np.arange(4 * 16_000) / 16_000, np.random.default_rng(0)
    hiss = chance.normal(size=len(time))
    notes = 220 * 2 ** (chance.integers(0, 12, 16) / 12)[(time * 4).astype(int)]
    return {
        "silence": 0 * time,
        "fan": 0.01 * np.convolve(hiss, np.ones(40), "same") + 0.05 * np.sin(2 * np.pi * 100 * time),
        "music": sum(0.2 / k * np.sin(2 * np.pi * k * notes * time) for k in (1, 2, 3)) * np.exp(-6 * (time % 0.25)),
        "barks": (0.3 * hiss + np.sin(2 * np.pi * 450 * time)) * 0.5 * np.exp(-25 * (time % 0.7)),
    }[kind]


@pytest.mark.parametrize("kind", ["silence", "fan", "music", "barks"])
def test_noise_is_not_speech(asr, kind):
    assert asr.evaluate(audio=ep.Audio(noise(kind), 16_000))["text"] == ""


def test_thank_you_is_still_heard(asr, speak):
    assert words(asr.evaluate(audio=speak("Thank you."))["text"]) == "thank you"


@pytest.mark.parametrize(
    "options",
    [None, ep.AsrOptions(beam_size=5), ep.AsrOptions(full_window=True), ep.AsrOptions(language=None, hotwords="sword")],
)
def test_speech_is_transcribed(asr, speak, options):
    assert words(asr.evaluate(audio=speak(LINE), options=options)["text"]) == words(LINE)


@pytest.mark.parametrize(("rate", "name"), [(48_000, "голос 声.flac"), (22_050, "a.ogg")])
def test_other_rates_formats_and_stereo_give_the_same_words(asr, speak, tmp_path, rate, name):
    samples = soxr.resample(*soundfile.read(speak(LINE)), rate)
    soundfile.write(tmp_path / name, np.column_stack([samples, samples]), rate)
    assert words(asr.evaluate(audio=tmp_path / name)["text"]) == words(LINE)


def test_a_recording_longer_than_whispers_window_loses_nothing(asr, speak):
    first, second = (soundfile.read(speak(text))[0] for text in (LINE, OTHER))
    audio = ep.Audio(np.concatenate([first, np.zeros(35 * 22_050), second]), 22_050)
    assert words(asr.evaluate(audio=audio)["text"]) == words(f"{LINE} {OTHER}")


def test_a_stream_guesses_then_commits_and_never_takes_back_what_it_committed(ai, asr, speak):
    results = []
    stream = asr.stream(results.append)
    samples, rate = soundfile.read(speak(LINE))
    stream.push(ep.Audio(samples[: int(1.2 * rate)], rate))
    pump(ai, lambda: results)
    assert (results[0].state, results[0].outputs["paused"]) == (ep.State.PARTIAL, False)

    stream.push(ep.Audio(np.pad(samples[int(1.2 * rate) :], (0, rate // 2)), rate))
    pump(ai, lambda: results[-1].outputs["paused"])
    assert (results[-1].state, words(results[-1].outputs["text"])) == (ep.State.PARTIAL, words(LINE))

    stream.push(ep.Audio(np.zeros(2 * rate), rate))
    pump(ai, lambda: results[-1].state is ep.State.PENDING)
    stream.push(speak(OTHER))
    stream.stop()
    pump(ai, lambda: stream.done)
    committed = "".join(result.outputs["text"] for result in results if result.state is ep.State.PENDING)
    assert committed == results[-1].outputs["text"]
    assert words(committed) == words(f"{LINE} {OTHER}")
    with pytest.raises(ep.ClosedError, match="stopped"):
        stream.push(speak(LINE))


def test_an_open_stream_does_not_hold_up_other_jobs(ai, asr, speak):
    stream = asr.stream(lambda _: None)
    pump_for(ai, 0.1)
    assert words(asr.evaluate(audio=speak(LINE))["text"]) == words(LINE)
    stream.cancel()


def test_the_input_is_copied_on_submit(ai, asr, speak, tmp_path):
    audio, results = ep.Audio(*soundfile.read(speak(LINE))), []
    file = shutil.copy(speak(LINE), tmp_path / "line.wav")
    jobs = [asr.submit(results.append, audio=audio), asr.submit(results.append, audio=file)]
    audio.samples[:] = 0
    file.unlink()
    pump(ai, lambda: all(job.done for job in jobs))
    assert [words(result.outputs["text"]) for result in results if result.state is ep.State.DONE] == [words(LINE)] * 2


def test_an_unknown_language_lists_the_known(asr, speak):
    with pytest.raises(ep.InputError, match=r"Unknown language 'english'.*fr"):
        asr.evaluate(audio=speak(LINE), options=ep.AsrOptions(language="english"))


def test_transcribe_prints_one_line_per_file(speak, tmp_path):
    done = command("transcribe", "--model", ASR, speak(LINE), tmp_path / "missing.wav", speak(OTHER))
    assert [words(line) for line in done.stdout.splitlines()] == [words(LINE), "", words(OTHER)]
    assert done.returncode == 2
    assert "missing.wav does not exist" in done.stderr


def heard(asr, audio, **options):
    return asr.evaluate(audio=audio, options=ep.AsrOptions(**options))


def test_a_prompt_sets_the_spelling(asr, speak):
    line = speak("I met Kaylith by the gate.")
    assert "Qaelith" in heard(asr, line, prompt="Qaelith is a knight. Qaelith rides.")["text"]


def test_german_is_written_as_spoken_or_translated(asr, weights):
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(weights[VOICE])
    voice.config.espeak_voice = "de"
    (chunk,) = voice.synthesize("Guten Morgen, mein Name ist Anna.", SynthesisConfig(noise_scale=0, noise_w_scale=0))
    audio = ep.Audio(chunk.audio_float_array, chunk.sample_rate)
    spoken, english = (heard(asr, audio, language="de", translate=translate) for translate in (False, True))
    assert "mein name" in words(spoken["text"])
    assert "my name" in words(english["text"])
    assert spoken["language"] == english["language"] == "de"


def test_words_are_timed_from_the_start_of_the_recording(asr, speak):
    samples, rate = soundfile.read(speak(LINE))
    outputs = heard(asr, ep.Audio(np.pad(samples, (3 * rate, rate)), rate), word_times=True, language=None)
    timed = outputs["words"]
    assert ("".join(word.text for word in timed), len(timed), outputs["language"]) == (outputs["text"], 6, "en")
    edges = [edge for word in timed for edge in (word.start_s, word.end_s)]
    assert edges == sorted(edges)
    assert 3 < timed[0].end_s < 3.5
    assert timed[-1].end_s == pytest.approx(3 + len(samples) / rate, abs=0.3)


def test_a_temperature_draws_at_random_and_best_of_keeps_the_likeliest(asr, speak):
    assert words(heard(asr, speak(LINE), temperature=2, full_window=True)["text"]) != words(LINE)
    assert words(heard(asr, speak(LINE), temperature=1, best_of=32)["text"]) == words(LINE)


@pytest.mark.parametrize("strict", [{"speech_threshold": 1}, {"no_speech_threshold": 0, "log_prob_threshold": 0}])
def test_strict_thresholds_drop_speech(asr, speak, strict):
    assert heard(asr, speak(LINE), **strict)["text"] == ""


def test_text_past_the_compression_threshold_is_tried_again(ai, asr, speak, tmp_path):
    with ai.profile(tmp_path / "profile.json") as profile:
        heard(asr, speak(LINE))
        heard(asr, speak(LINE), compression_threshold=0.1)
    assert json.loads(profile.path.read_text())["slices"]["kind"].count("encode") == 1 + 2


@pytest.fixture(scope="module")
def clean(speak):
    return soxr.resample(*soundfile.read(speak(LINE)), RATE)


FLAWS = {
    "dead channel": lambda samples: np.column_stack([0 * samples, samples]),
    "opposite channels": lambda samples: np.column_stack([-samples, samples]),
    "quiet after a click": lambda samples: np.concatenate([[1.0] * 40, np.zeros(RATE // 2), samples / 500]),
    "clipped": lambda samples: np.clip(samples * 8, -1, 1),
    "quiet and offset": lambda samples: samples / 20 + 0.3,
    "int16": lambda samples: (samples * 32767).astype(np.int16),
    "floats at the scale of int16": lambda samples: samples * 32767,
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_recording_gives_the_same_words(asr, clean, flaw):
    assert words(asr.evaluate(audio=ep.Audio(FLAWS[flaw](clean), RATE))["text"]) == words(LINE)


def test_a_file_is_known_by_its_content_and_may_be_a_pipe(asr, clean, tmp_path):
    soundfile.write(data := io.BytesIO(), clean, RATE, format="MP3")
    os.mkfifo(pipe := tmp_path / "REALLY AN MP3.WAV")
    threading.Thread(target=pipe.write_bytes, args=[data.getvalue()], daemon=True).start()
    assert words(asr.evaluate(audio=pipe)["text"]) == words(LINE)


def test_an_array_with_no_samples_is_named(asr):
    with pytest.raises(ep.InputError, match="holds no samples"):
        asr.evaluate(audio=ep.Audio([], RATE))
