"""Long lore, voices that come and go, and a game whose own habits could break a worker."""

import shutil
import sqlite3

import pytest
from support import GPT, ROOT, VOICE, finish, pump, python, record

import engine_plugin as ep
from engine_plugin.backends.base import BackendSetup, Task
from engine_plugin.backends.embed import Embedder
from engine_plugin.frame import window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.system.cores import CoreAffinity

HOUSES = [f"House {number} has a door of oak." for number in range(1500)]


@pytest.fixture
def cache(tmp_path, monkeypatch, weights):
    """One with the usual models and no embeddings."""
    (tmp_path / "models").symlink_to(weights["minilm"].parents[1])
    monkeypatch.setenv("ENGINE_PLUGIN_CACHE", str(tmp_path))
    return tmp_path


def test_a_question_is_answered_from_long_lore_before_that_is_embedded(cache):
    (cache / "lore.md").write_text("\n".join([*HOUSES, "The ferry leaves at noon.", "The key is lost."]))
    with ep.Engine(asr=None, gpt=GPT) as ai:
        brom = ai.npc("Brom", "A smith.")
        ai.wait_ready()
        brom.facts.read(cache / "lore.md")
        brom.facts.add("The key is found.", key="The key is lost.")
        turn = brom.tell("When does the ferry leave, my zebra?")
        pump(ai, lambda: turn.why.facts)
        assert (turn.why.facts[0], ai.ready) == ("The ferry leaves at noon.", False)
        assert (len(brom.facts), "The key is found." in brom.facts) == (1502, True)


def test_lore_is_embedded_once_for_a_model_and_the_players_lines_never_reach_the_disk(cache, weights, monkeypatch):
    def launch(**inputs):
        setup = BackendSetup(
            weights["minilm"], FrameGate(window.cells(bytearray(window.SIZE)), 1), 1, 1, CoreAffinity()
        )
        embedder, made = Embedder(setup), []
        embed = embedder._embed
        embedder._embed = lambda text: made.append(text) or embed(text)
        list(embedder.run(Task(inputs, None)))
        return made

    assert launch(texts=HOUSES[:3], queries=[], lasting=True) == HOUSES[:3]
    for _ in range(2):
        assert launch(texts=HOUSES[:3], queries=["Hello."]) == ["Hello."]
    (file,) = (cache / "embeddings").iterdir()
    assert sqlite3.connect(file).execute("SELECT count(*) FROM texts").fetchone() == (3,)
    file.write_text("Damaged." * 99)
    assert [launch(texts=HOUSES[:1], queries=[], lasting=True) for _ in range(2)] == [HOUSES[:1], []]


def test_voices_are_shared_and_freed_and_one_that_fails_leaves_text(tmp_path):
    with ep.Engine(asr=None, gpt=GPT) as ai:

        def voices():
            return sum(worker.spec.feature == "tts" and not worker.closed for worker in ai._runtime.workers)

        errors = record(ai, "error")
        npcs = [
            ai.npc(f"Smith {n}", "A smith.", voice=one) for n, one in enumerate(["auto", VOICE, tmp_path / "no.onnx"])
        ]
        ai.wait_ready()
        pump(ai, lambda: voices() == 2)
        assert finish(ai, npcs[2].say("Good day.")).reply == "Good day."
        assert (ai.wait_ready(), [type(one.error) for one in errors if one.error.__class__ is not ep.SpeakerError]) == (
            True,
            [ep.ModelError],
        )
        npcs[0].close()
        npcs[2].voice.model = None
        pump(ai, lambda: voices() == 1)
        npcs[1].voice.plays, speech = False, record(npcs[1], "speech")
        assert finish(ai, npcs[1].say("Good day.")).reply and speech
        npcs[1].close()
        assert voices() == 0


def test_a_games_own_modules_and_signals_break_nothing_and_an_unhandled_error_is_printed_once(tmp_path):
    shutil.copytree(ROOT / "engine_plugin", tmp_path / "engine_plugin")  # Dropped into the game's folder.
    shutil.copytree(ROOT / "models", tmp_path / "engine_plugin/models/cards")
    (tmp_path / "src").mkdir()
    for name in ("tokenizers.py", "src/onnxruntime.py"):
        (tmp_path / name).write_text("raise RuntimeError('This is the game.')")
    (tmp_path / "game.py").write_text("""
import os, signal, sys, time, engine_plugin as ep
sys.path.insert(0, os.path.dirname(__file__) + "/src")
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
with ep.Engine() as ai:
    embed = ai.create("embed")
    embed.evaluate(texts=["A sword."])
    os.kill(pid := embed._runner.process.pid, signal.SIGSTOP)
    job = embed.submit(lambda _: None, texts=["word " * 100_000])
    time.sleep(0.3)
    os.kill(pid, signal.SIGKILL)
    while not job.done:
        ai.begin_frame()
    print(job.state.name)
""")
    done = python(tmp_path / "game.py")
    assert (done.returncode, done.stdout, done.stderr.count("is restarting")) == (0, "DONE\n", 1), done.stderr
