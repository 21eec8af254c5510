"""A loaded GGUF: its weights, vocabulary and chat template."""

import ctypes
import functools
import re
import sys
import warnings
from collections import deque
from pathlib import Path
from typing import Any

import llama_cpp as lib

from engine_plugin.backends.llama import gpus
from engine_plugin.core.errors import GpuError, ModelError, unreadable
from engine_plugin.gpu.placement import PlacementPlan

_LOG_WARNING, _LOG_ERROR = 3, 4
_SPECIAL = lib.LLAMA_TOKEN_ATTR_CONTROL | lib.LLAMA_TOKEN_ATTR_USER_DEFINED | lib.LLAMA_TOKEN_ATTR_UNKNOWN
_BUFFER = re.compile(
    r"(CUDA|Vulkan|MTL|Metal|ROCm|SYCL)(\d*)(?:_Mapped)? +(model|KV|RS|compute) buffer size = +([\d.]+)"
)
_PARTS = {"model": "weights", "KV": "cache", "RS": "cache", "compute": "scratch"}

buffers_mb: dict[tuple[str, str], float] = {}
"""What llama.cpp has allocated on cards, by (device, part). Its C interface tells that only to the log."""
errors: deque[str] = deque(maxlen=4)
"""What llama.cpp complained of last. Its functions only return NULL."""


def _log(level: int, text: bytes, _: object) -> None:
    message = text.decode(errors="replace")
    if found := _BUFFER.search(message):
        key = f"{gpus.kind_of(found[1])}:{found[2] or 0}", _PARTS[found[3]]
        # Scratch space is reported again when it is reserved again.
        buffers_mb[key] = float(found[4]) + (0.0 if found[3] == "compute" else buffers_mb.get(key, 0.0))
    if level == _LOG_ERROR:
        errors.append(message.strip())
    if level in (_LOG_WARNING, _LOG_ERROR):
        sys.stderr.write(message)


_log_callback = lib.llama_log_callback(_log)


class LlamaModel:
    def __init__(self, path: Path, plan: PlacementPlan) -> None:
        check_file(path)
        lib.llama_log_set(_log_callback, ctypes.c_void_p())
        lib.llama_backend_init()
        params = lib.llama_model_default_params()
        # The list ends with NULL. Without one, a GPU build would use every card even for a model on the CPU.
        known = gpus.handles()
        self._devices = (ctypes.c_void_p * (len(plan.shares) + 1))(*(known[share.card.name] for share in plan.shares))
        self._split = (ctypes.c_float * lib.llama_max_devices())(*(share.layers for share in plan.shares))
        params.devices, params.tensor_split = ctypes.addressof(self._devices), self._split
        params.n_gpu_layers, params.split_mode = plan.layers, lib.LLAMA_SPLIT_MODE_LAYER
        self.device = plan.device
        handle = lib.llama_model_load_from_file(str(path).encode(errors="surrogateescape"), params)
        if not handle and plan.shares:
            raise GpuError(f"llama.cpp could not load {path} on {plan.device} ({'; '.join(errors)}). Lower vram_mb.")
        if not handle:
            raise ModelError(
                f"The GGUF file {path} is cut short, damaged or of a kind that llama.cpp does not know "
                f"({errors[0] if errors else 'no reason given'}). Download it again."
            )
        vocab = lib.llama_model_get_vocab(handle)
        template = lib.llama_model_chat_template(handle, None)
        if not vocab:
            raise ModelError(f"The GGUF file {path} has no vocabulary. Give a language model.")
        self.path, self.handle, self.vocab = path, handle, vocab
        self.template = template.decode(errors="replace") if template else ""
        self.size = lib.llama_vocab_n_tokens(vocab)
        self.parameters = lib.llama_model_n_params(handle)
        self.bos = lib.llama_vocab_bos(vocab)
        self.eos = lib.llama_vocab_eos(vocab)
        self.wants_bos = lib.llama_vocab_get_add_bos(vocab)
        self._buffer = ctypes.create_string_buffer(256)

    def adapter(self, path: Path) -> Any:
        check_file(path, "LoRA file")
        errors.clear()
        if handle := lib.llama_adapter_lora_init(self.handle, str(path).encode(errors="surrogateescape")):
            return handle
        raise ModelError(f"{path} is not a LoRA for {self.path} ({'; '.join(errors)}). Use one trained on that model.")

    @functools.cached_property
    def markers(self) -> list[int]:
        return list(filter(self.is_marker, range(self.size)))

    @functools.cached_property
    def grammar_tokenizer(self) -> Any:
        """The vocabulary as llguidance needs it. It is built for the first schema or tool call."""
        from llguidance.llamacpp import lltokenizer_from_vocab

        ends = [token for token in range(self.size) if lib.llama_vocab_is_eog(self.vocab, token)]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # It would warn for each token.
            return lltokenizer_from_vocab(self.vocab, eos_token=ends, slices=[])  # Slices only help the rare masks.

    def is_marker(self, token: int) -> bool:
        """Whether it ends a reply, though GBNF takes it for text."""
        return self.ends_reply(token) and not lib.llama_vocab_is_eog(self.vocab, token)

    def special_texts(self) -> list[str]:
        """The spellings that the tokenizer would turn into control tokens."""
        special = (t for t in range(self.size) if lib.llama_vocab_get_attr(self.vocab, t) & _SPECIAL)
        return [self.spelling(token) for token in special]

    def spelling(self, token: int) -> str:
        return lib.llama_vocab_get_text(self.vocab, token).decode(errors="replace") if token >= 0 else ""

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (lib.llama_token * (3 * len(data) + 5))()  # SentencePiece may spell a space as three bytes.
        return list(tokens[: lib.llama_tokenize(self.vocab, data, len(data), tokens, len(tokens), False, True)])

    def piece(self, token: int) -> bytes:
        """A token's bytes, which may be part of a character. Control tokens have none."""
        size = lib.llama_token_to_piece(self.vocab, token, self._buffer, len(self._buffer), 0, False)
        if size < 0:
            self._buffer = ctypes.create_string_buffer(-size)
            return self.piece(token)
        return self._buffer.raw[:size]

    def ends_reply(self, token: int) -> bool:
        """A control token that is not an end marker starts the next speaker's turn."""
        control = lib.llama_vocab_get_attr(self.vocab, token) & lib.LLAMA_TOKEN_ATTR_CONTROL
        return bool(control) or lib.llama_vocab_is_eog(self.vocab, token)


def check_file(path: Path, what: str = "model file") -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ModelError(unreadable(what, path, error)) from None
    if magic != b"GGUF":
        raise ModelError(f"{path} is not a GGUF file: it starts with {magic!r}. Give a .gguf file.")
