"""The KV cache: runs tokens through the model, and never runs those that it has already seen."""

import ctypes
import dataclasses
import sys
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import llama_cpp as lib
import numpy as np

from engine_plugin.backends.base import Task
from engine_plugin.backends.llama.checkpoints import Checkpoints
from engine_plugin.backends.llama.model import LlamaModel, errors
from engine_plugin.backends.llama.prompt import common_prefix
from engine_plugin.backends.llama.session_file import Snapshot
from engine_plugin.backends.llama.slicer import Slicer
from engine_plugin.core.errors import GpuError, ModelError, WorkerError
from engine_plugin.core.options import GptSettings, given_settings, lora_adapters


class KvStorage(NamedTuple):
    ggml: int
    bytes_per_value: float


class _Parked(NamedTuple):
    tokens: list[int]
    state: Any
    checkpoints: dict[int, Any]

    @property
    def size(self) -> int:
        return len(self.state) + sum(map(len, self.checkpoints.values()))


KV_TYPES = {
    "f16": KvStorage(lib.GGML_TYPE_F16, 2),
    "q8_0": KvStorage(lib.GGML_TYPE_Q8_0, 34 / 32),
    "q4_0": KvStorage(lib.GGML_TYPE_Q4_0, 18 / 32),
}
DEFAULT_KV_TYPE = "f16"
MAX_BATCH = 32

_DEFAULT_TOKENS = 4096
_PARKED_SESSIONS, _PARKED_BYTES = 15, 768 << 20  # A character with actions has two, and the judge two of its own.
_ABORTED, _BAD_BATCH = 2, -1
_WORTH_SHIFTING = 24  # Tokens.
_TOKENS_PER_GUESS = 2.2  # About what a batch of guesses yields.


def context_tokens(settings: GptSettings, trained: int) -> int:
    wanted = settings.context_tokens or _DEFAULT_TOKENS
    return min(wanted, trained or wanted)


class LlamaContext:
    """One session is live. The last few others are parked in memory, which takes milliseconds to undo."""

    def __init__(self, model: LlamaModel, slicer: Slicer, threads: int, settings: GptSettings) -> None:
        params = lib.llama_context_default_params()
        params.n_ctx = self.size = context_tokens(settings, lib.llama_model_n_ctx_train(model.handle))
        self.kv_type = settings.kv_type or DEFAULT_KV_TYPE
        params.type_k = params.type_v = KV_TYPES[self.kv_type].ggml
        params.n_batch = params.n_ubatch = MAX_BATCH
        params.n_threads = params.n_threads_batch = threads
        params.cb_eval = slicer.callback
        params.no_perf = True
        params.op_offload = False  # Or layers on the CPU would send a prompt's work to the card, outside its window.
        errors.clear()
        handle = lib.llama_init_from_model(model.handle, params)
        memory = lib.llama_get_memory(handle) if handle else None
        if not handle and model.device != "cpu":
            raise GpuError(f"llama.cpp could not start on {model.device} ({'; '.join(errors)}). Lower vram_mb.")
        if not handle or not memory:
            fix = "Try another, or other GptSettings" if given_settings(settings) else "Try another"
            raise ModelError(f"{model.path} cannot be run as a chat model ({'; '.join(errors)}). {fix}.")
        if scales := lora_adapters(settings):
            adapters = (lib.llama_adapter_lora_p_ctypes * len(scales))(*map(model.adapter, scales))
            lib.llama_set_adapters_lora(handle, adapters, len(scales), (ctypes.c_float * len(scales))(*scales.values()))
        self._model, self._slicer, self._handle, self._memory = model, slicer, handle, memory
        self._batch: Any = lib.llama_batch_ext_init(handle)
        slicer.context = handle
        self._session = ""
        self._shift_pending = False
        self._tokens: list[int] = []
        self._parked: OrderedDict[str, _Parked] = OrderedDict()
        self._checkpoints = Checkpoints(model.handle, handle)
        self.goes_back_freely = not self._checkpoints.needed

    def rewind(self, session: str, tokens: list[int], *, predict: bool, shift: bool) -> int:
        """Make the cache hold as long a start of `tokens` as it can without running the model.

        Returns that length. To predict what follows, the last token is always left to run. With `shift`,
        tokens after a removed span are reused, though they were computed while it was there.
        """
        if session != self._session:
            self._swap(session)
        wanted = tokens[:-1] if predict else tokens
        if wanted != self._tokens:
            kept = common_prefix(self._tokens, wanted)
            kept += self._close_gap(kept, wanted) if shift else 0
            if kept < len(self._tokens):
                self._truncate(kept)
        return len(self._tokens)

    def borrow(self, session: str, tokens: list[int], spare: str) -> None:
        """Start a session that has no cache from the one that begins most like `tokens`. `spare` is given away."""
        if session == self._session or session in self._parked:
            return
        self._swap(session)
        shared = {name: common_prefix(parked.tokens, tokens) for name, parked in self._parked.items()}
        if shared and shared[best := max(shared, key=shared.__getitem__)] >= _WORTH_SHIFTING:
            self._fill(self._parked.pop(best) if best == spare else self._parked[best])

    def forget(self, sessions: Sequence[str], spare: str) -> None:
        """The last of them is kept as `spare`, in place of the one before, for others to `borrow` from."""
        if self._session in sessions:
            self._swap("")
        *_, last = (self._parked.pop(session, None) for session in sessions)
        if last:
            self._parked[spare] = last

    def run(self, task: Task, tokens: Sequence[int], kind: str, *, predict: bool, rows: int = 1) -> Any:
        """Append `tokens`. With `predict`, returns the logits after the last `rows` of them, until the next call."""
        self._checkpoints.before_batch(len(self._tokens), len(tokens))
        lib.llama_batch_ext_clear(self._batch)
        for position, token in enumerate(tokens, len(self._tokens)):
            index = lib.llama_batch_ext_add_token(self._batch, 0, token)
            lib.llama_batch_ext_set_pos(self._batch, index, (lib.llama_pos * 4)(position, position, position, 0))
        for row in range(rows):
            lib.llama_batch_ext_set_output_logits(self._batch, index - row, predict)
        if self._shift_pending:  # An abort would leave the keys half rotated, so this batch cannot be cancelled.
            task, self._shift_pending = dataclasses.replace(task, cancelled=False), False
        with self._slicer.batch(task, len(tokens), kind):
            status = lib.llama_process(self._handle, lib.LLAMA_PROCESS_TYPE_DECODE, self._batch)
        if status:
            self._truncate(len(self._tokens))
            if status == _ABORTED:
                return None
            failure = f"llama.cpp failed with status {status}: {'; '.join(errors)}"
            if status < _BAD_BATCH and self._model.device != "cpu":
                sys.exit(f"The graphics card was lost. {failure}")  # Only a new process can get it back.
            raise WorkerError(failure)
        self._tokens += tokens
        if not predict:
            return None
        return np.ctypeslib.as_array(lib.llama_get_logits_ith(self._handle, -rows), (rows * self._model.size,))

    def gains_by_guessing(self, guesses: int) -> bool:
        """Four rows take under twice one token's time with Q4_0, but up to four times with Q8_0."""
        return self.goes_back_freely and self._slicer.relative_cost(1 + guesses) < _TOKENS_PER_GUESS

    def snapshot(self, session: str) -> Snapshot:
        if session != self._session:
            self._swap(session)
        return list(self._tokens), bytes(self._state())

    def restore(self, session: str, snapshot: Snapshot) -> None:
        """One that is too long for this context is left out."""
        tokens, state = snapshot
        if 0 < len(tokens) <= self.size:
            if session != self._session:
                self._swap(session)
            self._fill(_Parked(tokens, (ctypes.c_uint8 * len(state)).from_buffer_copy(state), {}))

    def _truncate(self, length: int) -> None:
        del self._tokens[self._checkpoints.go_back(length) :]

    def _close_gap(self, start: int, wanted: list[int]) -> int:
        """If old exchanges were dropped at `start`, slide what followed them back. Returns its length."""
        probe = wanted[start : start + _WORTH_SHIFTING]
        if len(probe) < _WORTH_SHIFTING or not self.goes_back_freely or not lib.llama_memory_can_shift(self._memory):
            return 0
        held, rest = self._tokens, wanted[start:]
        ends = [end for end in range(start + 1, len(held)) if held[end : end + len(probe)] == probe]
        if not ends:
            return 0
        end = max(ends, key=lambda end: common_prefix(held[end:], rest))
        if not lib.llama_memory_seq_rm(self._memory, 0, start, end):
            return 0
        lib.llama_memory_seq_add(self._memory, 0, end, -1, start - end)
        del held[start:end]
        # llama.cpp rotates the moved keys in its next call, and cannot park them before. Leave it a token.
        self._shift_pending = True
        return common_prefix(held[start:], rest[:-1])

    def _swap(self, session: str) -> None:
        restored = self._parked.pop(session, None)
        if self._tokens:
            self._parked[self._session] = _Parked(self._tokens, self._state(), self._checkpoints.saved)
        while len(self._parked) > _PARKED_SESSIONS or (
            len(self._parked) > 1 and sum(one.size for one in self._parked.values()) > _PARKED_BYTES
        ):
            self._parked.popitem(last=False)
        self._session = session
        self._fill(restored)

    def _state(self) -> Any:
        state = (ctypes.c_uint8 * lib.llama_state_seq_get_size(self._handle, 0))()
        lib.llama_state_seq_get_data(self._handle, state, len(state), 0)
        return state

    def _fill(self, parked: _Parked | None) -> None:
        lib.llama_memory_seq_rm(self._memory, 0, -1, -1)
        self._tokens, self._checkpoints.saved = [], {}
        if parked and lib.llama_state_seq_set_data(self._handle, parked.state, len(parked.state), 0):
            self._tokens, self._checkpoints.saved = list(parked.tokens), dict(parked.checkpoints)
