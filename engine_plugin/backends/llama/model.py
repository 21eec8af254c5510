"""A loaded GGUF: its weights, vocabulary and chat template."""

import ctypes
import sys
from collections import deque
from pathlib import Path

import llama_cpp as lib

from engine_plugin.core.errors import ModelError, unreadable

_LOG_WARNING, _LOG_ERROR = 3, 4
_SPECIAL = lib.LLAMA_TOKEN_ATTR_CONTROL | lib.LLAMA_TOKEN_ATTR_USER_DEFINED | lib.LLAMA_TOKEN_ATTR_UNKNOWN

errors: deque[str] = deque(maxlen=4)
"""What llama.cpp complained of last. Its functions only return NULL."""


def _log(level: int, text: bytes, _: object) -> None:
    message = text.decode(errors="replace")
    if level == _LOG_ERROR:
        errors.append(message.strip())
    if level in (_LOG_WARNING, _LOG_ERROR):
        sys.stderr.write(message)


_log_callback = lib.llama_log_callback(_log)


class Model:
    def __init__(self, path: Path) -> None:
        _check_file(path)
        lib.llama_log_set(_log_callback, ctypes.c_void_p())
        lib.llama_backend_init()
        params = lib.llama_model_default_params()
        params.n_gpu_layers = 0
        handle = lib.llama_model_load_from_file(str(path).encode(errors="surrogateescape"), params)
        if not handle:
            raise ModelError(
                f"The GGUF file {path} is cut short, damaged or of a kind that llama.cpp does not know "
                f"({errors[0] if errors else 'no reason given'}). Download it again."
            )
        vocab = lib.llama_model_get_vocab(handle)
        template = lib.llama_model_chat_template(handle, None)
        if not template or not vocab:
            raise ModelError(
                f"The GGUF file {path} has no chat template. Use the model's instruction-tuned "
                "(Instruct or Chat) version."
            )
        self.path, self.handle, self.vocab = path, handle, vocab
        self.template = template.decode(errors="replace")
        self.size = lib.llama_vocab_n_tokens(vocab)
        self.bos = lib.llama_vocab_bos(vocab)
        self.eos = lib.llama_vocab_eos(vocab)
        self.wants_bos = lib.llama_vocab_get_add_bos(vocab)
        self._buffer = ctypes.create_string_buffer(256)

    def special_texts(self) -> list[str]:
        """The spellings that the tokenizer would turn into control tokens."""
        special = (t for t in range(self.size) if lib.llama_vocab_get_attr(self.vocab, t) & _SPECIAL)
        return [self.spelling(token) for token in special]

    def spelling(self, token: int) -> str:
        return lib.llama_vocab_get_text(self.vocab, token).decode(errors="replace") if token >= 0 else ""

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (lib.llama_token * (len(data) + 2))()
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


def _check_file(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ModelError(unreadable("model file", path, error)) from None
    if magic != b"GGUF":
        raise ModelError(f"{path} is not a GGUF file: it starts with {magic!r}. Give a .gguf model.")
