"""An embedding job: a sentence-transformers model exported to ONNX, with mean pooling."""

from collections import OrderedDict

import numpy as np
import numpy.typing as npt
from tokenizers import Tokenizer

from engine_plugin.backends import onnx
from engine_plugin.backends.backlog import CACHED_TEXTS, left_for_later
from engine_plugin.backends.base import BackendSetup, Pause, Steps, Task
from engine_plugin.backends.embed_store import Embedding, EmbeddingStore
from engine_plugin.core.errors import ModelError
from engine_plugin.models.repository import cache_folder

_MAX_TOKENS = 256
_USUAL_COST_S = 0.003

Vector = npt.NDArray[np.float32]


class Embedder:
    """Remembers the texts that it has seen, so a caller can send the same candidates with every query."""

    def __init__(self, setup: BackendSetup) -> None:
        model = setup.path / "model.onnx" if setup.path.is_dir() else setup.path
        for file in (model, tokenizer := model.with_name("tokenizer.json")):
            if not file.is_file():
                raise ModelError(f"{file} does not exist. An embedding model is an ONNX file beside a tokenizer.json.")
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # The library raises nothing more specific.
            raise ModelError(f"{tokenizer} is damaged ({error}). Download it again.") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._session = onnx.session(str(model), setup.frame_threads, model)
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._gate = setup.gate
        self._cache: OrderedDict[str, Embedding] = OrderedDict()
        self._store = EmbeddingStore(cache_folder() / "embeddings", (model, tokenizer))
        try:
            self._width = len(self._embed("Hello")[0])
        except Exception as error:
            raise ModelError(f"{model} is not a text embedding model ({error}). Try another.") from None

    def run(self, task: Task) -> Steps:
        texts, queries = task.inputs["texts"], task.inputs.get("queries")
        later, nothing = left_for_later(task.inputs, self._cache), (np.zeros(self._width, np.float32), 0)
        rows = []
        for text in [*texts, *(queries or ())]:
            if text in self._cache:
                self._cache.move_to_end(text)
                rows.append(self._cache[text])
                if "lasting" in task.inputs:  # A reply may have needed it first.
                    self._store.add(text, rows[-1])
            elif text in later:
                rows.append(nothing)
            else:
                rows.append(self._find(text, task))
                yield Pause.STEP
        self._store.write()
        tokens = sum(count for _, count in rows)
        if queries == []:  # It was only to fill the cache.
            return {"scores": np.zeros((0, len(texts)), np.float32), "tokens": tokens}
        vectors = np.array([vector for vector, _ in rows], np.float32).reshape(len(rows), self._width)
        if queries is None:
            return {"vectors": vectors, "tokens": tokens}
        return {"scores": vectors[len(texts) :] @ vectors[: len(texts)].T, "tokens": tokens}

    def _find(self, text: str, task: Task) -> Embedding:
        if (known := self._store.get(text)) is None:
            if task.background:
                self._gate.wait(_USUAL_COST_S, lambda: task.background, lambda: task.cancelled)
            with self._gate.unsliced("embed", urgent=False):
                known = self._embed(text)
            if "lasting" in task.inputs:
                self._store.add(text, known)
        self._cache[text] = known
        if len(self._cache) > CACHED_TEXTS:
            self._cache.popitem(last=False)
        return known

    def _embed(self, text: str) -> Embedding:
        """With its number of tokens. One at a time: a quantised model's result depends on the rest of a batch."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        vector: Vector = states.reshape(-1, states.shape[-1]).mean(axis=0)
        return vector / np.float32(np.linalg.norm(vector) or 1), ids.size


load = Embedder
