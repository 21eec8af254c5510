"""Users' own stages and ONNX files, in workers."""

import os
import threading
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import psutil
import pytest
from onnx import TensorProto, helper, numpy_helper
from samples import save
from support import eventually, gone, pump, python

import engine_plugin as ep
from engine_plugin import graph as g
from engine_plugin.backends import onnx_slots


class Counted(TypedDict):
    count: int
    pid: int


class Counter:
    def __init__(self, start=0, log=None):
        self.count, self.log = start, log

    def __call__(self, by: int = 1) -> Counted:
        self.count += by
        return {"count": self.count, "pid": os.getpid()}

    def close(self):
        if self.log:
            self.log.write_text(str(self.count))


@pytest.fixture(scope="module", autouse=True)
def keeps_the_worker(shared):
    return shared.stage(Counter)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its `rows` says how large a batch it was given."""
    nodes = [
        helper.make_node("MatMul", ["past.0", "weights"], ["product"]),
        helper.make_node("Add", ["product", "options"], ["present.0"]),
        helper.make_node("Shape", ["past.0"], ["count"], end=1),
        helper.make_node("Expand", ["count", "count"], ["rows"]),
    ]
    rows = TensorProto.FLOAT, ["batch", 2]
    weights = numpy_helper.from_array(np.array([[0, 1], [2, 0]], np.float32), "weights")
    inputs = {"past.0": rows, "options": rows, "weights": (TensorProto.FLOAT, [2, 2])}
    outputs = {"present.0": rows, "rows": (TensorProto.INT64, [None])}
    return save(tmp_path_factory.mktemp("сеть") / "net.onnx", nodes, inputs, outputs, [weights])


@pytest.mark.parametrize("where", ["worker", "thread", "game"])
def test_a_class_keeps_its_state_until_it_is_unloaded_and_loads_again_on_demand(ai, where, tmp_path):
    counter = ai.stage(Counter, 10, log=tmp_path / "log", where=where)
    assert ai.wait_ready(60)
    assert [(slot.name, slot.type, slot.optional) for slot in counter.inputs] == [("by", int, True)]
    assert [counter.evaluate()["count"], counter.evaluate(by=5)["count"]] == [11, 16]
    assert (counter.evaluate(by=0)["pid"] == os.getpid()) == (where != "worker")
    counter.unload()
    assert (counter.evaluate()["count"], (tmp_path / "log").read_text()) == (11, "16")
    graph = ai.graph(count=counter()["count"])
    counter.close()
    eventually(lambda: (tmp_path / "log").read_text() == "11")
    for closed in (counter, graph):
        with pytest.raises(ep.ClosedError):
            closed.evaluate()


def test_a_lazy_stage_starts_nothing_survives_a_crash_and_takes_its_worker_along_when_closed(ai):
    stage = ai.stage(lambda die: os._exit(3) if die else os.getpid(), where="worker:own", lazy=True)
    assert stage.ready and not stage._runner.workers[0].runner
    with pytest.raises(ep.WorkerError, match="exited with code 3"):
        stage.evaluate(die=True)
    worker = psutil.Process(stage.evaluate(die=False)["output"])
    stage.close()
    eventually(lambda: gone(worker))


def test_a_constructor_that_raises_is_reported_and_the_next_job_tries_again(ai, tmp_path):
    class Reader:
        def __init__(self, path):
            self.text = path.read_text()

        def __call__(self) -> str:
            return self.text

    with ai.stage(Reader, tmp_path / "late") as reader:
        with pytest.raises(ep.StageError, match="FileNotFoundError"):
            ai.wait_ready(60)
        (tmp_path / "late").write_text("Here.")
        assert reader.evaluate() == {"text": "Here."}
        assert ai.ready


@pytest.mark.parametrize("where", ["worker", "thread", "game"])
def test_a_stage_that_yields_streams_its_pieces(ai, where):
    def spell(text: str) -> Iterator[str]:
        yield ep.Result(ep.State.PARTIAL, {"text": "?"})
        yield from text

    results = []
    job = ai.stage(spell, where=where).submit(results.append, text="ab")
    pump(ai, lambda: job.done)
    found = [(result.state.value, result.outputs["text"]) for result in results]
    assert found == [("partial", "?"), ("pending", "a"), ("pending", "b"), ("done", "ab")]


def test_what_cannot_cross_to_a_worker_fails_alone_and_says_so(ai):
    lock = threading.Lock()
    with pytest.raises(ep.InputError, match=r"cannot be sent to a worker.*where='thread'"):
        ai.stage(lambda: lock.locked())
    stage = ai.stage(lambda x: threading.Lock() if x == "lock" else x)
    with pytest.raises(ep.InputError, match="An input of lambda cannot be sent"):
        stage.evaluate(x=lock)
    with pytest.raises(ep.StageError, match="cannot leave its worker"):
        stage.evaluate(x="lock")
    assert stage.evaluate(x={"a": 1}) == {"a": 1}


def test_stages_come_from_main_from_the_games_folder_and_from_entry_points_and_main_runs_once(tmp_path):
    (tmp_path / "beside.py").write_text("def shout(text, options):\n    return text.upper()[: options.max_tokens]\n")
    (info := tmp_path / "beside-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: beside\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[engine_plugin.stages]\nshouter = beside:shout\nbroken = absent:thing\n")
    (tmp_path / "game.py").write_text("""
import dataclasses, sys, engine_plugin as ep
print("started")
@dataclasses.dataclass
class Point:
    x: int
def move(point: Point) -> Point:
    return Point(point.x + 1)
with ep.Engine() as ai:
    ai.register("mover", move)
    print(ai.create("mover").evaluate(point=Point(1))["output"] == Point(2), "beside" in sys.modules)
    print(ai.create("gpt", "shouter").evaluate(system="Unread.", text="hello", options=ep.GptOptions(max_tokens=4)))
""")
    done = python(tmp_path / "game.py")
    assert done.stdout.splitlines() == ["started", "True False", "{'text': 'HELL'}"], done.stderr


def test_an_onnx_files_named_tensors_are_its_slots(ai, network):
    stage = ai.onnx(network, provider=["tensorrt", "cpu"])
    assert [(slot.name, slot.dtype, slot.shape) for slot in stage.inputs + stage.outputs] == [
        ("past.0", "float32", ("batch", 2)),
        ("options_", "float32", ("batch", 2)),
        ("present.0", "float32", ("batch", 2)),
        ("rows", "int64", (None,)),
    ]
    assert stage.evaluate({"past.0": [[1, 2]]}, options_=np.ones((1, 2)))["present.0"].tolist() == [[5, 2]]
    with pytest.raises(ep.InputError, match=r"must be float32\[batch, 2\], not int64\[2\]"):
        stage.evaluate({"past.0": [1, 2]}, options_=[[0, 0]])
    with pytest.raises(ep.InputError, match=r"net.onnx failed on inputs shaped past.0 \(2, 2\), options \(3, 2\)"):
        stage.evaluate({"past.0": np.ones((2, 2))}, options_=np.ones((3, 2)))
    assert [slot.name for slot in ai.onnx(network, outputs=["rows"], lazy=True).outputs] == ["rows"]


def test_the_slots_of_a_real_model_are_those_that_onnx_runtime_sees(weights):
    import onnxruntime

    path = weights["minilm"] / "model.onnx" if weights["minilm"].is_dir() else weights["minilm"]
    session = onnxruntime.InferenceSession(path)
    for slots, tensors in zip(onnx_slots.slots(path), (session.get_inputs(), session.get_outputs()), strict=True):
        assert [(slot.name, list(slot.shape)) for slot in slots] == [(one.name, one.shape) for one in tensors]


def test_map_gives_an_onnx_stage_its_items_in_batches_and_keeps_their_order(ai, network):
    stage = ai.onnx(network, batch=4)
    graph = ai.graph(all=g.map(lambda x: stage({"past.0": x}, options_=[[0, 0]]), g.input("xs")))
    found = graph.evaluate(xs=[[[n, 0]] for n in range(6)])["all"]
    assert [one["present.0"].tolist() for one in found] == [[[0, n]] for n in range(6)]
    assert [one["rows"].tolist() for one in found] == [[4]] * 4 + [[2]] * 2


def test_a_provider_that_is_not_installed_and_a_file_that_is_no_model_are_named(ai, network, tmp_path):
    with ai.onnx(network, provider="directml") as stage, pytest.raises(ep.GpuError, match="onnxruntime-directml"):
        stage.evaluate({"past.0": [[1, 2]]}, options_=[[0, 0]])
    with pytest.raises(ep.ModelError, match="does not exist"):
        ai.onnx(tmp_path / "bad.onnx")
