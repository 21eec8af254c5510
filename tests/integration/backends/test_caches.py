"""A cache that was parked and cut back gives what a fresh one does, for each kind of model."""

import gguf
import numpy as np
import pytest

from benchmarks import random_gguf
from engine_plugin.backends.base import BackendSetup, Task
from engine_plugin.backends.llama import footprint
from engine_plugin.backends.llama.backend import LlamaBackend
from engine_plugin.backends.llama.writing import TokenGenerator
from engine_plugin.core.options import GptOptions
from engine_plugin.frame import window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.system.cores import CoreAffinity


@pytest.mark.parametrize("architecture", ["gemma3", "mamba"])
def test_going_back_keeps_most_of_the_cache_and_changes_no_logit(tmp_path, architecture):
    path, gate = (
        random_gguf.write_other(tmp_path / "m.gguf", architecture),
        FrameGate(window.cells(bytearray(window.SIZE)), 1),
    )
    llama = LlamaBackend(BackendSetup(path, gate, 1, 1, CoreAffinity()))

    def read(session, tokens):
        writer = TokenGenerator(llama._model, llama._context, gate, Task({}, GptOptions()), session)
        while (logits := writer.feed(tokens, predict=True)[1]) is None:
            pass
        return writer.cached, logits.copy()

    tokens = np.random.default_rng(0).integers(260, 512, 200).tolist()
    for kept in (199, 170, 100, 10):
        changed = [*tokens[:kept], 300, 301, 302]
        read("talk", tokens)
        fresh = read(f"fresh {kept}", changed)[1]
        cached, logits = read("talk", changed)
        assert kept - 32 <= cached <= kept
        assert logits == pytest.approx(fresh, abs=0.02)


def test_a_split_gguf_needs_the_memory_of_all_its_parts(tmp_path):
    whole = random_gguf.write(tmp_path / "whole.gguf", random_gguf.TINY)
    reader, writer = gguf.GGUFReader(whole), gguf.GGUFWriter(tmp_path / "part.gguf", "llama", split_max_tensors=20)
    for name, field in reader.fields.items():
        if name.startswith(("llama.", "tokenizer.")):
            writer.add_key_value(name, field.contents(), *field.types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    random_gguf._finish(writer)
    assert footprint.needs(tmp_path / "part-00001-of-00003.gguf") == footprint.needs(whole)
