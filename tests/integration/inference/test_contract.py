"""What every instance promises, whatever stands behind it. A new backend gets a row in CASES."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import get_origin

import numpy as np
import pytest
from endpoints import KEY, FaultServer, our_server, wait_for
from onnx import TensorProto, helper, numpy_helper
from samples import save
from support import ASR, GPT, PATIENCE_S, STORY, VOICE, eventually, greedy, pump, pump_for, words

import engine_plugin as ep
from engine_plugin import graph as g

MODELS = {"asr": ASR, "gpt": GPT, "tts": VOICE, "embed": "minilm"}


@dataclass
class Case:
    make: Callable
    """Takes the `Bench`."""
    quick: Callable
    """Takes the `Bench`, and gives the arguments of a short job."""
    right: Callable
    """Whether those are its outputs."""
    slow: Callable
    """The arguments of a job that takes seconds."""


class Bench:
    def __init__(self, ai, speak, folder, real, broken):
        self.ai, self.speak, self.folder, self._real, self._broken = ai, speak, folder, real, broken
        self._made = {}

    def instance(self, name):
        if name not in self._made or self._made[name].closed:
            self._made[name] = CASES[name].make(self)
        return self._made[name]

    def endpoint(self, feature):
        return ep.Endpoint(wait_for(self._real).url, MODELS[feature], KEY, timeout_s=PATIENCE_S)

    def hybrid(self, feature):
        places = [ep.Endpoint(self._broken.url, MODELS[feature]), self.endpoint(feature)]
        return self.ai.create(feature, device=places)


def spoken_well(outputs):
    seconds = outputs["audio"].seconds
    return (
        "".join(word.text for word in outputs["words"]) == "Hello. Come in."
        and 0.5 < outputs["words"][-1].start_s < seconds
        and outputs["visemes"][-1].end_s == pytest.approx(seconds, abs=0.05)
        and len(outputs["mouth"]) == pytest.approx(100 * seconds, abs=5)
    )


def embedded_well(outputs):
    same, near, far = outputs["vectors"] @ outputs["vectors"][0]
    return same == pytest.approx(1) and near > far + 0.1


def spell(text: str) -> Iterator[str]:
    for letter in text:
        time.sleep(0.001)
        yield letter.upper()


def strip(text: str) -> str:
    return text.strip()


def squaring_network(bench):
    """It adds up the square of a matrix of ones, whose shape it is given."""
    nodes = [
        helper.make_node("ConstantOfShape", ["shape"], ["ones"], value=numpy_helper.from_array(np.ones(1, np.float32))),
        helper.make_node("MatMul", ["ones", "ones"], ["square"]),
        helper.make_node("ReduceSum", ["square"], ["total"]),
    ]
    slots = {"shape": (TensorProto.INT64, [2])}, {"total": (TensorProto.FLOAT, [1, 1])}
    return bench.ai.onnx(save(bench.folder / "square.onnx", nodes, *slots), threads=1)


def spelling_graph(bench):
    text, speller = g.input("text", str), bench.ai.stage(spell, where="thread")
    return bench.ai.graph(text=g.if_(g.apply(bool, text), lambda: speller(text=text)["text"], lambda: ""))


SPELLING = lambda bench: {"text": "aye"}, lambda outputs: outputs["text"] == "AYE", lambda bench: {"text": "a" * 99_999}
JOBS = {
    "asr": (
        lambda bench: {"audio": bench.speak("Thank you very much.")},
        lambda outputs: words(outputs["text"]) == "thank you very much",
        lambda bench: {"audio": ep.Audio(np.zeros(16_000 * 300, np.float32), 16_000)},
    ),
    "gpt": (
        lambda bench: {"text": "What is the capital of France?", "options": greedy(9)},
        lambda outputs: "Paris" in outputs["text"],
        lambda bench: {"text": STORY, "options": greedy(2000)},
    ),
    "tts": (lambda bench: {"text": "Hello. Come in."}, spoken_well, lambda bench: {"text": "Go on. " * 500}),
    "embed": (
        lambda bench: {"texts": ["a sword", "a blade", "tomorrow's weather"]},
        embedded_well,
        lambda bench: {"texts": [f"Fact number {number}" for number in range(20_000)]},
    ),
}
CASES = {
    **{f"local {one}": Case(lambda bench, one=one: bench.ai.create(one, MODELS[one]), *JOBS[one]) for one in JOBS},
    **{
        f"cloud {one}": Case(lambda bench, one=one: bench.ai.create(one, device=bench.endpoint(one)), *JOBS[one])
        for one in JOBS
    },
    "hybrid gpt": Case(lambda bench: bench.hybrid("gpt"), *JOBS["gpt"]),
    **{
        f"stage in {one}": Case(lambda bench, one=one: bench.ai.stage(spell, where=one), *SPELLING)
        for one in ("worker", "thread", "game")
    },
    "own backend": Case(lambda bench: bench.ai.stage(spell, feature="gpt", where="thread"), *SPELLING),
    "onnx": Case(
        squaring_network,
        lambda bench: {"shape": np.array([3, 3])},
        lambda outputs: outputs["total"].item() == 27,
        lambda bench: {"shape": np.array([1800, 1800])},
    ),
    "pipeline": Case(lambda bench: bench.ai.pipeline(bench.ai.stage(spell, where="thread"), strip), *SPELLING),
    "graph": Case(spelling_graph, *SPELLING),
}
every_backend = pytest.mark.parametrize("name", CASES)


@pytest.fixture(scope="module")
def bench(shared, speak, tmp_path_factory):
    served = [part for feature, model in MODELS.items() for part in (f"--{feature}", model)]
    with our_server(*served) as real, FaultServer() as broken:
        bench = Bench(shared, speak, tmp_path_factory.mktemp("bench"), real, broken)
        for name in sorted(CASES, key=lambda name: name.startswith(("cloud", "hybrid"))):  # They load side by side.
            bench.instance(name)
        yield bench


def states(results):
    return [result.state for result in results]


@every_backend
def test_early_results_come_first_and_then_the_outputs_of_its_signature(bench, name):
    instance, results = bench.instance(name), []
    job = instance.submit(results.append, **CASES[name].quick(bench))
    assert (job.state, results) == (None, [])
    pump(bench.ai, lambda: job.done)
    *early, last = results
    assert (last.state, last.error, job.state, instance.ready) == (ep.State.DONE, None, ep.State.DONE, True)
    assert not any(state.terminal for state in states(early))
    assert CASES[name].right(last.outputs)
    types = {slot.name: get_origin(slot.type) or slot.type for slot in instance.outputs}
    assert all(isinstance(value, types[slot]) for result in results for slot, value in result.outputs.items())
    assert {slot.name for slot in instance.outputs if not slot.optional} <= last.outputs.keys()
    if pieces := [one.outputs["text"] for one in early if one.state is ep.State.PENDING and "text" in one.outputs]:
        assert "".join(pieces) == last.outputs["text"]


@every_backend
def test_wrong_missing_and_unknown_slots_are_refused_at_once(bench, name):
    instance, good = bench.instance(name), CASES[name].quick(bench)
    slot = next(slot.name for slot in instance.inputs if not slot.optional)
    for bad, cause in [
        (good | {slot: object()}, slot),
        ({one: value for one, value in good.items() if one != slot}, f"'{slot}' .* is missing"),
        (good | {f"{slot}x": good[slot]}, f"Did you mean '{slot}'"),
        (good | {"options": "quickly"}, "options"),
    ]:
        with pytest.raises(ep.InputError, match=cause):
            instance.submit(print, **bad)
        with pytest.raises(ep.InputError, match=cause):
            instance.evaluate(**bad)


@every_backend
def test_a_cancel_ends_a_job_once_and_the_next_is_answered(bench, name):
    instance, slow, running, waiting = bench.instance(name), CASES[name].slow(bench), [], []
    jobs = [instance.submit(running.append, **slow), instance.submit(waiting.append, **slow)]
    jobs[1].cancel()
    pump_for(bench.ai, 0.05)
    for job in jobs * 2:
        job.cancel()
    assert CASES[name].right(instance.evaluate(**CASES[name].quick(bench)))
    pump(bench.ai, lambda: all(job.done for job in jobs) and not bench.ai.stats.jobs)
    assert [state for state in states(running) if state.terminal] == [running[-1].state] == [ep.State.CANCELLED]
    assert states(waiting) == [ep.State.CANCELLED]


@every_backend
def test_closing_while_busy_cancels_the_job_and_refuses_more(bench, name):
    instance, results = bench.instance(name), []
    eventually(lambda: instance.ready)
    job = instance.submit(results.append, **CASES[name].slow(bench))
    pump_for(bench.ai, 0.05)
    instance.close()
    instance.close()
    pump(bench.ai, lambda: job.done and not bench.ai.stats.jobs)
    assert [state for state in states(results) if state.terminal] == [results[-1].state] == [ep.State.CANCELLED]
    assert not instance.ready
    with pytest.raises(ep.ClosedError):
        instance.evaluate(**CASES[name].quick(bench))
