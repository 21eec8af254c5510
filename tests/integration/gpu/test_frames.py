"""Real fences and timer queries, and the jobs that wait for them."""

import json
import sys
import threading
import time

import pytest
from support import eventually, pump, python

import engine_plugin as ep
from benchmarks.gpu import Scene
from engine_plugin.frame import window
from engine_plugin.gpu.pacer import GpuPacer

FILL = 'extern "C" __global__ void add(int* total, int amount) { total[threadIdx.x] += amount; }'


@pytest.fixture
def pacer():
    pacer = GpuPacer(window.cells(bytearray(window.SIZE)))
    yield pacer
    pacer.close()


def frame(pacer, draw=lambda: None):
    pacer._cells[window.BEGIN] = began = time.perf_counter()
    pacer.begin_frame()
    draw()
    pacer.end_frame()
    return began


@pytest.mark.parametrize("renderer", ["any", pytest.param("card", marks=pytest.mark.gpu)])
def test_a_real_fence_opens_the_window_once_the_frame_is_drawn(request, gl, pacer, renderer):
    if renderer == "card":
        request.getfixturevalue("card")
    scene = Scene(gl, 0.01)
    eventually(lambda: frame(pacer) and pacer.method == "fence")
    for _ in range(3):
        began = frame(pacer, scene.draw)
        eventually(lambda began=began: pacer._cells[window.CARD_FRAME] == began)
        pacer._learn(pacer._timer)
        assert not pacer._began, "The card has not finished the frame."
        assert began + pacer._recent[-1].tail <= pacer._cells[window.CARD_OPENS] + 0.001
    assert gl.error == "GL_NO_ERROR"


def test_the_games_thread_goes_on_while_a_fence_is_unfinished(gl, pacer):
    eventually(lambda: frame(pacer) and pacer.method == "fence")
    drawn, wait = threading.Event(), pacer._fences._wait
    pacer._fences._wait = lambda *arguments: drawn.wait() and wait(*arguments)
    frames = [frame(pacer) for _ in range(3)]
    assert pacer._cells[window.CARD_FRAME] < frames[0]
    drawn.set()
    eventually(lambda: pacer._cells[window.CARD_FRAME] == frames[-1])


def test_with_no_second_context_the_opening_is_predicted_from_timer_queries(gl, pacer, monkeypatch):
    monkeypatch.setattr("engine_plugin.gpu.pacer.second_context", lambda _: None)
    scene = Scene(gl, 0.005)
    for _ in range(5):
        frame(pacer, scene.draw)
        gl.finish()
    began = frame(pacer)
    assert (pacer.method, pacer._cells[window.CARD_FRAME]) == ("timer", began)
    assert 0 <= pacer.span.lead < pacer.span.tail <= pacer._cells[window.CARD_OPENS] - began + 1e-6


def test_when_the_context_goes_the_window_opens_at_end_frame(pacer, lose_context):
    eventually(lambda: frame(pacer) and pacer.method == "fence")
    lose_context()
    began = frame(pacer)
    assert (pacer.method, pacer._cells[window.CARD_FRAME]) == ("end_frame", began)


def test_a_pygame_window_can_quit_before_the_engine_closes(display):
    script = """
import pygame, engine_plugin as ep
from sample_game.display import Display
screen, ai = Display(headless=False), ep.Engine()
for _ in range(9):
    ai.begin_frame(), ai._pacer.begin_frame(), screen.context.clear(), ai._pacer.end_frame(), screen.show()
print(ai._pacer.method, ai._pacer.span.tail > 0)
pygame.quit()
ai.close()
"""
    done = python("-c", script)
    assert (done.returncode, done.stdout.split()) == (0, ["timer", "True"]), done.stderr


def test_a_job_runs_its_kernels_on_its_own_stream_and_calls_back_on_the_games_thread(with_cuda):
    gpu, seen = with_cuda.gpu, []
    add, total = gpu.kernel(FILL, "add"), gpu.array(4, "int32")
    total.write(0)

    def work():
        for amount in (1, 2, 3):
            add.launch(1, 4, total, amount)
            yield amount if amount == 2 else None
        return gpu.stream

    job = gpu.submit(lambda result: seen.append((result.state, result.outputs["value"], threading.get_ident())), work())
    pump(with_cuda, lambda: job.done)
    assert seen == [(ep.State.PENDING, 2, threading.get_ident()), (ep.State.DONE, seen[1][1], threading.get_ident())]
    assert (total.read().tolist(), seen[1][1] != gpu.stream) == ([6] * 4, True)


def test_a_step_waits_for_the_frames_fence_and_the_stream_has_the_lowest_priority(faked, driver):
    faked.fps, steps = 1, []
    assert faked.gpu.available
    faked.begin_frame()
    job = faked.gpu.submit(lambda _: None, (steps.append(step) for step in range(2)))
    faked.end_frame()
    faked.begin_frame()
    time.sleep(0.05)
    assert (steps, list(driver.streams.values())) == ([], [(1, 0)])
    faked.end_frame()
    eventually(lambda: job._request.last)
    assert (steps, faked._pacer.method) == ([0, 1], "fence")


def test_a_job_that_follows_another_runs_in_the_frame_that_submits_it(faked):
    faked.fps, paced = 1, []
    for _ in range(4):
        faked.begin_frame()
        job = faked.gpu.submit(lambda _: None, (step for step in ()))
        faked.end_frame()
        paced.append(faked._pacer._frames)
        if len(paced) > 1:
            eventually(lambda job=job: job._request.last)
    assert paced == [0, 1, 2, 3]


def test_a_job_that_fails_or_is_cancelled_ends_once_and_holds_up_no_other(anywhere):
    results, closed = {}, []

    def endless():
        try:
            while True:
                yield
        finally:
            closed.append(True)

    def submit(name, work):
        return anywhere.gpu.submit(results.setdefault(name, []).append, work)

    cancelled, left = submit("cancelled", endless()), submit("left", endless())
    submit("exits", (sys.exit() for _ in "x"))
    broken = submit("broken", (1 / 0 for _ in "x"))
    pump(anywhere, lambda: broken.done)
    cancelled.cancel()
    pump(anywhere, lambda: cancelled.done)
    anywhere.close()
    states = [[result.state.name for result in got] for got in results.values()]
    assert states == [["CANCELLED"]] * 2 + [["FAILED"]] * 2
    assert (closed, left.done, anywhere.stats.jobs) == ([True, True], True, 0)
    assert "ZeroDivisionError" in str(results["broken"][0].error)
    with pytest.raises(ep.InputError, match="Call a function that yields"):
        submit("function", endless)


@pytest.mark.parametrize("failing", ["cuStreamCreateWithPriority", "cuEventSynchronize"])
def test_a_driver_failure_fails_the_job(faked, driver, failing):
    driver.failures[failing], results = "ILLEGAL_ADDRESS", []
    job = faked.gpu.submit(results.append, (step for step in [None]))
    pump(faked, lambda: job.done)
    assert isinstance(results[0].error, ep.GpuError) and "outside its memory" in str(results[0].error)


def test_memory_goes_through_the_allocator_and_shows_in_the_callbacks_stats_and_profile(faked, gl, driver, tmp_path):
    class Counting:
        def allocate(self, nbytes):
            events.append(("hook", nbytes))
            return int(driver.cuMemAlloc(nbytes)[1])

        def free(self, address):
            events.append(("hook", "free"))
            driver.cuMemFree(address)

    events = []
    faked.gpu.array(1 << 18, name="early")
    for kind in ("allocate", "release"):
        faked.gpu.on(kind, lambda entry, kind=kind: events.append((kind, entry.owner, entry.mb)))
    with faked.profile(tmp_path) as profile:
        faked.gpu.allocator = Counting()
        array = faked.gpu.array(2 << 20, "uint8", name="grid")
        faked.gpu.allocator = None
        faked.gpu.share_buffer(gl.buffer(reserve=4 << 20))
        assert faked.stats.vram_mb == 3
        array.release()
        job = faked.gpu.submit(lambda _: None, (step for step in [None]))
        pump(faked, lambda: job.done)
    ledger = [("allocate", "grid", 2), ("allocate", "buffer 1", 4), ("release", "grid", 2)]
    assert events == [("hook", 2 << 20), ("hook", "free"), *ledger]
    assert "up to 3.0 MB of video memory." in profile.summary()
    recorded = json.loads((tmp_path / "profile.json").read_text())
    assert [row["measured_mb"] for row in recorded["vram"]] == [1, 3, 3, 1]
    assert set(recorded["slices"]["kind"]) == {"kernel"}
    assert "<td>grid</td>" in (tmp_path / "profile.html").read_text()
