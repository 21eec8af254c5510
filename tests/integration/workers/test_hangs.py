"""A hung worker is replaced, and one that is only slow is not."""

import time
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from support import eventually, finish, gone, pump, pump_for, record, worker

import engine_plugin as ep
from engine_plugin.frame import window
from engine_plugin.inference.worker_runner import WorkerRunner
from engine_plugin.workers.messages import WorkerSpec
from engine_plugin.workers.parent import hangs


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(hangs, "LOOK_EVERY_S", 0.1)
    monkeypatch.setattr(hangs, "STILL_S", 1.5)


def test_a_frozen_worker_is_replaced_and_its_waiting_job_is_done(hasty, own):
    embed, errors = own.create("embed"), record(own, "error")
    own.wait_ready()
    (frozen := worker(embed)).suspend()
    assert embed.evaluate(texts=["Hello."])["vectors"].shape[0] == 1
    pump(own, lambda: errors)
    assert all(part in errors[0].text for part in ("hung", "did nothing", "restarting"))
    assert gone(frozen)

    # Background work that stands aside at the gate, for longer than a hang is borne, is left alone.
    waiting, own._frame_clock.cells[window.URGENT_UNTIL] = worker(embed), float("inf")
    job = embed.submit(lambda _: None, texts=["Something new."], priority=-1)
    pump_for(own, 2.5)
    assert not job.done
    own._frame_clock.cells[window.URGENT_UNTIL] = 0.0
    pump(own, lambda: job.done)
    assert (job.state, worker(embed), len(errors)) == (ep.State.DONE, waiting, 1)


def test_a_frozen_sound_process_is_replaced_and_one_with_an_open_device_or_no_work_is_not(hasty, room, own):
    npc, errors = own.npc("Brom", "A blacksmith."), record(own, "error")
    line = ep.Audio(np.sin(np.arange(4000) / 5) / 4, 16_000)
    first = psutil.Process(eventually(lambda: own._audio.process.pid))
    own.speaker.devices()
    pump_for(own, 2.5)
    finish(own, npc.play(line, "Hm."))
    pump_for(own, 2.5)
    assert (gone(first), errors) == (False, [])

    first.suspend()
    assert "hung" in str(finish(own, npc.play(line, "Hm.")).error)
    assert gone(first)
    turn = finish(own, npc.play(line, "Hm."))
    assert (turn.error, turn.reply) == (None, "Hm.")


@dataclass
class Sleeper:
    def load(self, gate, threads):
        return self

    def run(self, task):
        yield ep.Result(ep.State.PENDING)
        time.sleep(len(task.inputs["texts"]) * 1000)
        return {}


def test_a_games_own_stage_may_block_until_its_job_is_cancelled(hasty, own):
    stage = ep.Instance(WorkerRunner(own._runtime, WorkerSpec("embed", "sleeper", loader=Sleeper())))
    stuck = stage.submit(lambda _: None, texts=["sleep"])
    pump(own, lambda: stuck.state)
    first = worker(stage)
    pump_for(own, 2.5)
    assert not gone(first)
    stuck.cancel()
    pump_for(own, 2.5)
    assert not gone(first), "Nothing is waiting for it yet."
    assert stage.evaluate(texts=[]) == {}
    assert gone(first)
