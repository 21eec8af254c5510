"""Has texts embedded before a turn needs them."""

from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.options import EmbedOptions
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.inference.job_table import JobRequest

PREPARE_PRIORITY = -10


class EmbeddingPrefetcher:
    """All that is added between two frames makes one job. With `lasting`, the embeddings are also kept on the disk."""

    def __init__(self, embed: Instance, callbacks: CallbackQueue, *, lasting: bool) -> None:
        self._embed, self._callbacks = embed, callbacks
        self._more = {"lasting": True} if lasting and not isinstance(embed, Stage) else {}
        self._texts: list[str] = []
        self._last: JobRequest | None = None

    def add(self, texts: list[str]) -> None:
        if texts and not self._texts:
            self._callbacks.post(self._send)
        self._texts += texts

    @property
    def done(self) -> bool:
        self._send()  # `wait_ready` runs no frames.
        return not self._last or bool(self._last.last)

    def _send(self) -> None:
        texts, self._texts = self._texts, []
        if texts and runner_of(self._embed).usable:
            inputs = {"texts": texts, "queries": [], **self._more}
            self._last = runner_of(self._embed).open(lambda _: None, inputs, EmbedOptions(), PREPARE_PRIORITY)
