"""Takes the KV cache back to an earlier token, for every kind of model.

A recurrent layer keeps one state for all that it has read. A sliding-window layer, once it has been saved and restored,
has only its last window. Neither can simply be cut, so copies of those layers are kept from earlier points.
"""

import ctypes
import itertools
from typing import Any

import llama_cpp as lib

_MOST, _MOST_BYTES = 12, 256 << 20
_THOSE_LAYERS = lib.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class Checkpoints:
    def __init__(self, model: Any, context: Any) -> None:
        self._context, self._memory = context, lib.llama_get_memory(context)
        self._recurrent = lib.llama_model_is_recurrent(model) or lib.llama_model_is_hybrid(model)
        self._window = lib.llama_model_n_swa(model)
        self.needed = bool(self._recurrent or self._window)
        self.saved: dict[int, Any] = {}
        """By the number of tokens read, in rising order."""
        self._last_size = 0

    def before_batch(self, length: int, size: int) -> None:
        """Going back mostly leads into a prompt or to its end, and not into a reply."""
        in_reply, self._last_size = size == self._last_size == 1, size
        if in_reply or not length or length in self.saved or not (self._recurrent or 0 < self._window < length + size):
            return
        state = (ctypes.c_uint8 * lib.llama_state_seq_get_size_ext(self._context, 0, _THOSE_LAYERS))()
        lib.llama_state_seq_get_data_ext(self._context, state, len(state), 0, _THOSE_LAYERS)
        self.saved[length] = state
        while len(self.saved) > max(2, min(_MOST, _MOST_BYTES // len(state))):
            # The older that they are, the further apart they may be.
            gaps = {one: (one - before) / (length - one) for before, one in itertools.pairwise([0, *self.saved][:-1])}
            del self.saved[min(gaps, key=gaps.__getitem__)]

    def go_back(self, length: int) -> int:
        """Returns how many tokens the cache then holds, which may be fewer."""
        self.saved = {kept: state for kept, state in self.saved.items() if kept <= length}
        if lib.llama_memory_seq_rm(self._memory, 0, length, -1) and self._is_whole(length):
            return length
        if self.saved:
            state = self.saved[kept := max(self.saved)]
            restored = lib.llama_state_seq_set_data_ext(self._context, state, len(state), 0, _THOSE_LAYERS)
            if restored and lib.llama_memory_seq_rm(self._memory, 0, kept, -1):
                return kept
        lib.llama_memory_seq_rm(self._memory, 0, -1, -1)
        self.saved = {}
        return 0

    def _is_whole(self, length: int) -> bool:
        first, last = (ask(self._memory, 0) for ask in (lib.llama_memory_seq_pos_min, lib.llama_memory_seq_pos_max))
        return last == length - 1 and (
            self._recurrent or not self._window or first <= max(0, length - self._window + 1)
        )
