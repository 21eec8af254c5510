"""ONNX files, read in this process."""

import os

import numpy as np
import onnx.parser
import pytest

import engine_plugin as ep
from engine_plugin.backends import onnx_slots
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def file(tmp_path):
    text = """<ir_version: 9, opset_import: ["" : 17]>
    net (float[batch, 3] x, seq(float) many, bfloat16[-1, ?] odd, string[] any, bool into) => (float[batch, 3] y)
    { y = Sigmoid(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def test_what_is_not_known_of_a_tensor_is_left_open(file):
    inputs, _ = onnx_slots.slots(file)
    assert [(slot.name, slot.type, slot.dtype, slot.shape) for slot in inputs] == [
        ("x", np.ndarray, "float32", ("batch", 3)),
        ("many", object, None, None),
        ("odd", np.ndarray, None, (None, None)),
        ("any", np.ndarray, "object", None),
        ("into_", np.ndarray, "bool", ()),
    ]


def test_a_file_that_is_cut_short_or_is_no_model_is_refused(file):
    whole = file.read_bytes()
    for data in (b"", b"version https://git-lfs", bytes(range(256)), *(whole[:n] for n in range(len(whole) - 9))):
        file.write_bytes(data)
        with pytest.raises(ep.ModelError, match="cut short, or is not an ONNX model"):
            onnx_slots.slots(file)
    file.unlink()
    os.mkfifo(file)
    with pytest.raises(ep.ModelError, match="not an ONNX model"):
        onnx_slots.slots(file)


def test_a_scripted_engine_runs_one_with_no_process(tmp_path):
    text = '<ir_version: 9, opset_import: ["" : 17]> net (float[2] x) => (float[2] y) { y = Sigmoid(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    with ScriptedEngine() as ai:
        assert ai.onnx(tmp_path).evaluate(x=[0, 0])["y"].tolist() == [0.5, 0.5]
