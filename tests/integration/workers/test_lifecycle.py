"""Processes: how they start, die and end."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import ASR, GPT, STORY, VOICE, eventually, finish, gone, pump, python, record, worker

import engine_plugin as ep

RUNTIMES = {"llama_cpp", "ctranslate2", "faster_whisper", "onnxruntime", "huggingface_hub", "torch", "miniaudio"}
GAME = f"""
import sys, time
import engine_plugin as ep
ai = ep.Engine(asr="{ASR}", gpt="{GPT}")
npc = ai.npc("Brom", "A blacksmith.")
turn = npc.tell("{STORY}")
def play(until):
    while not until():
        ai.begin_frame(); ai.end_frame(); time.sleep(0.01)
"""


def test_import_is_light_and_silent():
    done = python("-c", "import sys, engine_plugin, engine_plugin.hosts; sys.exit(' '.join(sys.modules))")
    assert done.stdout == ""
    assert not set(done.stderr.split()) & (RUNTIMES | {"pygame", "moderngl", "OpenGL", "cuda"})


def test_a_game_with_no_guard_runs_once_imports_no_runtime_and_prints_nothing(tmp_path, speak):
    folder = tmp_path / "моя игра"
    folder.mkdir()
    (folder / "tokenizers.py").write_text("raise SystemExit('The game shadowed a library.')")
    ending = f"turn = npc.hear({str(speak('Thank you.'))!r})\nplay(lambda: turn.done)\nprint(turn.error, *sys.modules)"
    (folder / "game.py").write_text(GAME + ending)
    done = python(folder / "game.py", cwd=folder)
    assert (done.returncode, done.stderr, done.stdout.count("\n")) == (0, "", 1)
    assert done.stdout.startswith("None")
    assert not set(done.stdout.split()) & RUNTIMES


@pytest.mark.parametrize("moment", ["True", "turn.reply"], ids=["loading", "answering"])
@pytest.mark.parametrize("ending", ["quit", "close twice", "ctrl-c", "kill"])
def test_however_the_game_ends_nothing_is_left(moment, ending):
    script = f"""{GAME}
play(lambda: {moment})
try:
    print(flush=True)
    if input() == "close twice":
        ai.close(); ai.close()
except KeyboardInterrupt:
    pass
"""
    shared_before = set(Path("/dev/shm").iterdir())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, process_group=0, **pipes) as game:
        game.stdout.readline()
        children = eventually(lambda: len(found := psutil.Process(game.pid).children()) == 4 and found)
        if ending == "kill":
            game.kill()
        elif ending == "ctrl-c":
            os.killpg(game.pid, signal.SIGINT)
        _, errors = game.communicate(ending + "\n", timeout=60)
    assert (game.returncode, errors) == (-signal.SIGKILL if ending == "kill" else 0, "")
    eventually(lambda: all(map(gone, children)))
    assert set(Path("/dev/shm").iterdir()) == shared_before


def test_a_killed_worker_fails_its_turn_restarts_and_keeps_the_history(own):
    npc, errors = own.npc("Brom", "A blacksmith."), record(own, "error")
    finish(own, npc.tell("My name is Matilda."))
    history, first = npc.history, worker(own._npc_manager._services.gpt)
    own.budget_ms = 2  # So that the reply is still being written when the kill lands.
    doomed = npc.tell(STORY)
    pump(own, lambda: doomed.reply)
    first.kill()
    own.budget_ms = None
    assert isinstance(finish(own, doomed).error, ep.WorkerError)
    assert all(part in str(doomed.error) for part in (GPT, "signal 9", "restarting"))
    assert npc.history == history

    turn = finish(own, npc.tell("What is my name?"))
    assert (turn.error, npc.history[:2], len(npc.history)) == (None, history, 4)
    assert [event.error for event in errors] == [doomed.error]


def test_a_worker_that_keeps_dying_is_given_up_on(own):
    gpt, errors = own.create("gpt"), record(own, "error")
    for count in (1, 2, 3):
        worker(gpt).kill()
        pump(own, lambda count=count: len(errors) == count)
    for call in (own.wait_ready, lambda: gpt.evaluate(text="Hi")):
        with pytest.raises(ep.WorkerError, match="keeps dying"):
            call()
    gpt.move("cpu")
    assert gpt.evaluate(text="Hi", options=ep.GptOptions(max_tokens=2))["text"]


def test_close_delivers_the_last_callbacks_and_ends_every_process():
    me = psutil.Process()
    others = set(me.children())
    with ep.Engine(asr=ASR, gpt=GPT) as ai:
        results, turn = [], ai.npc("Brom", "A blacksmith.").tell(STORY)
        ai.create("gpt").submit(results.append, text=STORY)
        children = eventually(lambda: len(found := set(me.children()) - others) == 5 and found)
    assert (turn.done, turn.cancelled, [result.state for result in results]) == (True, True, [ep.State.CANCELLED])
    eventually(lambda: all(map(gone, children)))
    with pytest.raises(ep.ClosedError):
        ai.npc("Wenna", "An innkeeper.")


def test_closing_inside_a_callback_still_ends_every_turn(own):
    npc = own.npc("Brom", "A blacksmith.")
    turns = npc.tell(" "), npc.tell(STORY)
    npc.on("done", lambda _: own.close())
    own.begin_frame()
    assert [turn.done for turn in turns] == [True, True]


def test_a_voice_and_an_embedder_load_from_any_path_and_closing_does_not_wait_for_them(tmp_path, weights):
    voice, embedder = (
        shutil.copytree(weights[name].parent, tmp_path / f"мой 模型 {name}") / weights[name].name
        for name in (VOICE, "minilm")
    )
    with ep.Engine() as ai:
        tts, embed = ai.create("tts", voice), ai.create("embed", embedder)
        assert tts.evaluate(text="Yes.")["audio"].seconds > 0.1
        assert len(embed.evaluate(texts=["Да"])["vectors"]) == 1
        (frozen := worker(tts)).suspend()
    eventually(lambda: gone(frozen))
