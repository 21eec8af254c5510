"""What stays on the player's machine, off its disk and out of its console."""

import stat
from pathlib import Path

import psutil
from support import ASR, GPT, finish, pump, pump_for, python, words

import engine_plugin as ep
from benchmarks.room import play
from engine_plugin.audio.game import input

LINE = "Thank you."


def written_bytes(processes):
    """The files on a disk that they have open for writing, with their sizes."""
    files = (file for process in processes for file in Path(f"/proc/{process.pid}/fd").iterdir())
    writable = [file for file in files if file.lstat().st_mode & stat.S_IWUSR and file.is_file()]
    return {name: file.stat().st_size for file in writable if "memfd:" not in (name := str(file.readlink()))}


def test_a_spoken_turn_opens_no_port_leaves_no_file_and_gives_the_microphone_back(room, monkeypatch, tmp_path, speak):
    recording, others = speak(LINE), set(psutil.Process().children())
    room.plug()
    monkeypatch.setattr(input, "LINGER_S", 0.3)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with ep.Engine(asr=ASR, gpt=GPT) as ai:
        npc = ai.npc("Brom", "A blacksmith.")
        ai.wait_ready()
        assert not room.recording
        children = set(psutil.Process().children()) - others
        before = written_bytes(children)

        npc.listen()
        pump(ai, lambda: ai.microphone.device)
        with play(recording) as speaker:
            pump(ai, lambda: speaker.poll() is not None)
        pump_for(ai, 0.3)
        assert room.recording
        turn = npc.stop_listening()
        pump(ai, lambda: turn.reply or turn.done)
        turn.cancel()
        assert words(finish(ai, turn).heard) == words(LINE)
        pump(ai, lambda: not room.recording and not ai.microphone.device)

        # All that they write is their unnamed log and the cache of lore, and a second of sound would be 32 kB.
        assert [Path(name).parent.name for name in before if not name.endswith("(deleted)")] == ["embeddings"]
        assert sum(written_bytes(children).values()) - sum(before.values()) < 2000
        assert not [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size]
        assert len(children) == 4
        for child in children:
            assert [one for one in child.net_connections("all") if one.laddr] == []

        ai.microphone.open()
        npc.listen()
        npc.interrupt()
        pump(ai, lambda: room.recording)
        pump_for(ai, 0.8)
        assert room.recording


NOISY = """
import logging, os, signal, sys, time
import engine_plugin as ep
if sys.argv[1:]:
    logging.basicConfig()
with ep.Engine() as ai:
    job = ai.create("gpt", "smollm2-135m").submit(lambda result: time.sleep(0.02) or 1 / 0, text="Hi")
    worker = ai._runtime.workers[0].process
    while not worker.pid:
        time.sleep(0.01)
    with open(f"/proc/{worker.pid}/fd/2", "a") as log:
        log.write("GGML_ASSERT failed")
    job.cancel()
    os.kill(worker.pid, signal.SIGKILL)
    while len(ai._callbacks.queue) < 2:
        time.sleep(0.01)
"""


def test_errors_are_printed_once_with_or_without_logging_and_nothing_goes_to_stdout():
    for done in python("-c", NOISY), python("-c", NOISY, "log"):
        assert (done.returncode, done.stdout) == (0, "")
        assert [done.stderr.count(part) for part in ("ZeroDivisionError", "is restarting")] == [1, 1]
        assert "GGML_ASSERT failed" in done.stderr
