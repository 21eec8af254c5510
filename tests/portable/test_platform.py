"""What differs between systems, through real processes. These run on any of them, and under Wine."""

import json
import os
import shutil
import subprocess
import sys

import miniaudio
import numpy as np
import psutil
import pytest
import soundfile
from support import ASR, GPT, VOICE, command, eventually, finish, gone, greedy, pump, pump_for, record, words, worker

import engine_plugin as ep
from engine_plugin.system.efficiency import performance_cores

QUESTION = "How much is a sword?"


@pytest.fixture(scope="module")
def room():
    """Under Wine, the room is there already."""
    if sys.platform != "linux":
        yield
        return
    from benchmarks.room import Room

    with Room() as room, pytest.MonkeyPatch.context() as patch:
        for name, value in room.environment.items():
            patch.setenv(name, value)
        room.plug()
        yield


@pytest.fixture(scope="module")
def shared(room):
    with ep.Engine(asr=ASR, gpt=GPT) as ai:
        yield ai


def interpreter(process):
    """In a virtual environment on Windows, python.exe only launches it. Beside that may be a console's host."""
    return max([process, *process.children()], key=lambda one: one.num_threads())


def test_a_spoken_question_comes_through_the_microphone_and_the_answer_through_the_speakers(ai, speak):
    brom = ai.npc("Brom", "A gruff blacksmith.", ["A sword costs 40 gold."], voice=VOICE)
    errors, heard = record(ai, "error"), []
    ai.wait_ready()
    ai.microphone.open()
    pump(ai, lambda: ai.microphone.device)
    brom.listen()
    with miniaudio.PlaybackDevice(buffersize_msec=100) as player:
        next(sound := miniaudio.stream_memory(speak(QUESTION).read_bytes()))
        player.start(sound)
        pump_for(ai, soundfile.info(speak(QUESTION)).duration + 1)

    def tape():
        while True:
            heard.append(np.frombuffer((yield), np.float32).copy())

    with miniaudio.CaptureDevice(miniaudio.SampleFormat.FLOAT32, 1, 16_000, 100) as recorder:
        next(taping := tape())
        recorder.start(taping)
        turn = finish(ai, brom.stop_listening())
        pump_for(ai, 0.5)
    assert (words(turn.heard), "40" in turn.reply, errors) == (words(QUESTION), True, [])
    with ai.create("asr") as asr:
        assert "40" in asr.evaluate(audio=ep.Audio(np.concatenate(heard), 16_000))["text"]


def test_a_worker_sees_the_games_frames_and_runs_below_its_priority(ai):
    with ai.create("gpt") as gpt:
        ai.wait_ready()
        ai.budget_ms = 1
        job = gpt.submit(lambda _: None, text="Tell me a long story.", options=greedy(200))
        pump(ai, lambda: ai.stats.limited_by == "budget")
        job.cancel()
        process = interpreter(worker(gpt))
        if sys.platform == "linux":
            assert os.sched_getscheduler(process.pid) == os.SCHED_IDLE
        else:
            assert process.nice() == (psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19)
    assert 0 < (performance_cores() or 1) <= os.cpu_count()


def test_a_killed_worker_is_replaced_and_a_save_survives_a_file_with_any_name(ai, tmp_path):
    edda = ai.npc("Эдда", "A weaver.")
    finish(ai, edda.tell("Привет, 世界."))
    errors = record(ai, "error")
    worker(ai._npc_manager._services.gpt).kill()
    pump(ai, lambda: errors)
    assert finish(ai, edda.tell("Hello.")).reply
    (file := tmp_path / "сохранение 存档.json").write_text(json.dumps(ai.save()))
    history = edda.history
    finish(ai, edda.say("Go on."))
    ai.load(json.loads(file.read_text()))
    assert (edda.history, history[0]["content"]) == (history, "Привет, 世界.")


def test_models_and_sessions_load_from_paths_that_are_not_ascii(ai, weights, speak, tmp_path):
    (folder := tmp_path / "модели 模型").mkdir()
    with (
        ai.create("asr", shutil.copytree(weights[ASR], folder / "слух")) as asr,
        ai.create("gpt", shutil.copy(weights[GPT], folder / "речь.gguf")) as gpt,
    ):
        assert words(asr.evaluate(audio=shutil.copy(speak("Thank you."), folder / "звук.wav"))["text"]) == "thank you"
        gpt.evaluate(text=QUESTION, options=greedy(1, save_session=folder / "сеанс"))
        again = gpt.evaluate(text=QUESTION, options=greedy(1, session="other", load_session=folder / "сеанс"))
        assert again["cached_tokens"] == again["prompt_tokens"] - 1


def test_a_voice_of_another_language_finds_espeak(ai, weights, tmp_path):
    voice = shutil.copy(weights[VOICE], tmp_path / "voix.onnx")
    settings = weights[VOICE].with_suffix(".onnx.json").read_text("utf-8")
    (tmp_path / "voix.onnx.json").write_text(settings.replace('"voice": "en"', '"voice": "de"'), "utf-8")
    with ai.create("tts", voice) as tts:
        names = [viseme.name for viseme in tts.evaluate(text="5")["visemes"] if viseme.name != "sil"]
    assert names == ["FF", "ou", "nn", "FF"]  # Fünf.


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "raise KeyboardInterrupt"])
def test_no_worker_outlives_the_game(ending):
    game = f"""
import os, sys, engine_plugin as ep
ai = ep.Engine()
ai.create("embed").evaluate(texts=["A sword."])
print(flush=True)
sys.stdin.read()
{ending}
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", game], **pipes) as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        process.communicate()
    assert children
    eventually(lambda: all(map(gone, children)))


def test_doctor_finds_the_runtimes_and_gives_this_systems_advice(room):
    done = command("doctor", "--listen", "0", errors="replace")
    assert all(f"ok       {part}" in done.stdout for part in ("whisper", "voice", "speakers")), (
        done.stdout + done.stderr
    )
    assert "Built with" in done.stdout and (sys.platform == "linux" or "apt-get" not in done.stdout)
