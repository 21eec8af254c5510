"""A cache that was parked and cut back gives what a fresh one does, for each kind of model."""

import time

import gguf
import numpy as np
import pytest
from support import GPT

from benchmarks import random_gguf
from engine_plugin.backends.base import BackendSetup, Task
from engine_plugin.backends.llama import footprint, session_file
from engine_plugin.backends.llama.backend import LlamaBackend
from engine_plugin.backends.llama.judge import asides, lesson_store
from engine_plugin.backends.llama.writing import TokenGenerator
from engine_plugin.core.options import GptOptions
from engine_plugin.core.situation import Quiz
from engine_plugin.frame import window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.system.cores import CoreAffinity


def load(path):
    return LlamaBackend(BackendSetup(path, FrameGate(window.cells(bytearray(window.SIZE)), 1), 1, 1, CoreAffinity()))


@pytest.mark.parametrize("architecture", ["gemma3", "mamba"])
def test_going_back_keeps_most_of_the_cache_and_changes_no_logit(tmp_path, architecture):
    llama = load(random_gguf.write_other(tmp_path / "m.gguf", architecture))

    def read(session, tokens):
        writer = TokenGenerator(llama._model, llama._context, llama._gate, Task({}, GptOptions()), session)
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


def test_a_second_launch_takes_the_judges_lessons_from_the_disk_unless_they_are_damaged(weights, tmp_path, monkeypatch):
    path = weights[GPT]
    monkeypatch.setenv("ENGINE_PLUGIN_CACHE", str(tmp_path))

    def launch():
        llama, ran = load(path), []
        run = llama._context.run
        llama._context.run = lambda task, tokens, *rest, **named: (
            ran.extend(tokens) or run(task, tokens, *rest, **named)
        )
        steps = llama.run(Task({"text": "", "situation": Quiz("addressees", "Well Zed hello", ("Zed",))}, GptOptions()))
        with pytest.raises(StopIteration) as end:
            while True:
                next(steps)
        return len(ran), end.value.value["odds"]

    (first, odds), (second, same) = launch(), launch()
    (file,) = (tmp_path / "prompts").iterdir()
    llama = load(path)
    stored = session_file.read(file, llama._fingerprint)[0]
    assert (first - second, same) == (len(stored), pytest.approx(odds, abs=0.01))
    assert asides.LESSONS["addressees"].encode().startswith(b"".join(map(llama._model.piece, stored)))
    file.write_bytes(file.read_bytes()[:-1])
    assert [launch()[0], launch()[0]] == [first, second]


def test_the_lessons_that_were_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(lesson_store, "MOST_BYTES", 2500)
    store = lesson_store.LessonStore(tmp_path, bytes(32))
    for token in (1, 2, 3):
        store.add(([token], bytes(1000)))
        time.sleep(0.02)
        store.get([1])
    assert [bool(store.get([token])) for token in (1, 2, 3)] == [True, False, True]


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
