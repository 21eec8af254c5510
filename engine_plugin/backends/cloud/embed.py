"""An embedding job as requests for the texts that have not been seen yet."""

import functools
from collections import OrderedDict

import numpy as np
import numpy.typing as npt

from engine_plugin.backends.backlog import CACHED_TEXTS, left_for_later
from engine_plugin.backends.base import Steps, Task
from engine_plugin.backends.cloud.base import CloudBackend
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.backends.cloud.reply import HttpReply

_BATCH = 64
_MAX_CHARACTERS = 2000  # A local model also reads only the start. A server would refuse the whole batch.

_Array = npt.NDArray[np.float32]


class CloudEmbedder(CloudBackend):
    def __init__(self, recipe: CloudLoader) -> None:
        super().__init__(recipe)
        self._cache: OrderedDict[str, _Array] = OrderedDict()
        self._width = 0

    def answer(self, task: Task) -> Steps:
        texts, queries = task.inputs["texts"], task.inputs.get("queries")
        wanted = [*texts, *(queries or ())]
        found = {text: self._cache[text] for text in wanted if text in self._cache}
        later = left_for_later(task.inputs, found)
        missing = [text for text in dict.fromkeys(wanted) if text not in found and text not in later]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            body = self.body({}, {"input": [text[:_MAX_CHARACTERS] or " " for text in batch]})
            post = self.client.post("/embeddings", functools.partial(self._read, len(batch)), json=body)
            rows = yield from self.wait_for(task, post)
            found.update(zip(batch, rows, strict=True))
            self._cache.update(zip(batch, rows, strict=True))  # Paid for, so kept even if the job is cancelled.
        for text, vector in found.items():
            self._cache[text] = vector
            self._cache.move_to_end(text)
        while len(self._cache) > CACHED_TEXTS:
            self._cache.popitem(last=False)
        nothing = np.zeros(self._width, np.float32)
        vectors = np.array([found.get(text, nothing) for text in wanted], np.float32).reshape(len(wanted), self._width)
        return {"vectors": vectors} if queries is None else {"scores": vectors[len(texts) :] @ vectors[: len(texts)].T}

    async def _read(self, count: int, reply: HttpReply) -> _Array:
        data = sorted((await reply.json())["data"], key=lambda item: item.get("index", 0))
        rows = np.array([item["embedding"] for item in data], np.float32)
        if not rows.size or rows.shape != (count, self._width or rows.shape[-1]) or not np.isfinite(rows).all():
            raise ValueError(f"expected {count} vectors of one length, and got an array of {rows.shape}")
        self._width = rows.shape[1]
        unit: _Array = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
        return unit


load = CloudEmbedder
