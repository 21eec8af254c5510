"""What a job promises its callback. tests/integration/inference holds every kind of instance to the same."""

import logging
import threading
import time
from collections.abc import Iterator

import pytest
from support import STORY, eventually, greedy, pump, pump_for, record

import engine_plugin as ep


def write(text: str, options) -> Iterator[str]:
    if options.grammar:
        raise ValueError(options.grammar)
    yield from ["word "] * options.max_tokens


@pytest.fixture
def ai():
    with ep.Engine() as ai:
        yield ai


@pytest.fixture
def gpt(ai):
    return ai.stage(write, feature="gpt", where="thread")


def states(results):
    return [result.state for result in results]


def test_slots_have_names_types_and_optionality(gpt):
    slots = {slot.name: (slot.type, slot.optional) for slot in gpt.inputs}
    assert (slots["text"], slots["system"]) == ((str, False), (str, True))
    assert gpt.outputs[0].name == "text"


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, "'text' .* is missing"),
        ({"txt": "a"}, "Did you mean 'text'"),
        ({"text": 3}, "text must be a str"),
        ({"text": "a", "history": [{"role": "king", "content": ""}]}, "role in history"),
        ({"text": "a", "options": ep.AsrOptions()}, "must be GptOptions"),
    ],
)
def test_wrong_inputs_are_refused_at_once(gpt, inputs, cause):
    with pytest.raises(ep.InputError, match=cause):
        gpt.submit(print, **inputs)


def test_callbacks_run_only_inside_begin_frame_on_its_thread(ai, gpt):
    threads = []
    job = gpt.submit(lambda _: threads.append(threading.get_ident()), text=STORY, options=greedy(3))
    eventually(lambda: not ai.stats.jobs)  # The worker finishes with nobody collecting.
    ai.end_frame()
    assert not threads
    game = threading.Thread(target=pump, args=(ai, lambda: job.done))
    game.start()
    game.join()
    assert threads == [game.ident] * 4


@pytest.mark.parametrize("wait", [False, True], ids=["before it starts", "when its results are queued"])
def test_cancel_ends_with_one_terminal_state(ai, gpt, wait):
    results = []
    job = gpt.submit(results.append, text=STORY, options=greedy(3))
    eventually(lambda: not wait or not ai.stats.jobs)
    job.cancel()
    job.cancel()
    pump_for(ai, 0.05)
    assert states(results) == [ep.State.CANCELLED]


def test_a_callback_cancels_by_returning_cancelled(ai, gpt):
    results = []
    job = gpt.submit(lambda result: results.append(result) or ep.State.CANCELLED, text=STORY)
    pump(ai, lambda: job.done)
    assert states(results) == [ep.State.PENDING, ep.State.CANCELLED]


def test_a_failure_is_the_jobs_one_result(ai, gpt):
    results = []
    job = gpt.submit(results.append, text="Hi", options=greedy(3, grammar="nonsense"))
    pump(ai, lambda: job.done)
    assert states(results) == [ep.State.FAILED]
    assert isinstance(results[0].error, ep.Error)


def test_a_raising_callback_is_reported_and_later_results_arrive(ai, gpt):
    errors, results = record(ai, "error"), []

    def clumsy(result):
        results.append(result)
        return 1 / (len(results) - 1)

    job = gpt.submit(clumsy, text=STORY, options=greedy(3))
    pump(ai, lambda: job.done and errors)
    assert states(results) == [ep.State.PENDING] * 3 + [ep.State.DONE]
    (error,) = errors
    assert isinstance(error.error.__cause__, ZeroDivisionError)
    assert all(part in error.text for part in ("clumsy", "Traceback", "1 / (len(results) - 1)"))


def test_a_slow_callback_is_named_and_the_rest_wait_for_later_frames(ai, gpt, caplog):
    frames = []

    def dawdle(_):
        frames.append(ai.stats.frames)
        time.sleep(0.05)

    job = gpt.submit(dawdle, text=STORY, options=greedy(3))
    eventually(lambda: not ai.stats.jobs)
    pump(ai, lambda: job.done)
    assert len(set(frames)) == 4
    assert any("dawdle" in name for name in ai.stats.slow_callbacks)
    assert ["dawdle" in entry.message for entry in caplog.records if entry.levelno == logging.WARNING] == [True]


def test_a_raising_error_handler_is_logged_once(ai, gpt, caplog):
    ai.on("error", lambda _: 1 / 0)
    gpt.submit(lambda _: {}["key"], text="Hi", options=greedy(0))
    pump(ai, lambda: caplog.records)
    pump_for(ai, 0.1)
    assert ["ZeroDivisionError" in entry.message for entry in caplog.records] == [True]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda ai: ep.Engine(fps=0), "fps must be"),
        (lambda ai: ep.Engine(mode="balanced"), "Did you mean 'balance'"),
        (lambda ai: setattr(ai, "budget_ms", float("nan")), "budget_ms"),
        (lambda ai: ai.create("paint"), "Choose from: asr, gpt"),
        (lambda ai: ai.on("eror", print), "Did you mean 'error'"),
        (lambda ai: ai.npc(" ", "Nobody."), "name is empty"),
        (lambda ai: ep.GptOptions(temperature=-1), "temperature"),
    ],
)
def test_bad_arguments_name_the_cause(ai, call, cause):
    with pytest.raises(ep.InputError, match=cause):
        call(ai)
