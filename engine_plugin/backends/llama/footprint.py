"""The video memory that a GGUF needs, layer by layer, from its header alone."""

import contextlib
import ctypes
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from engine_plugin.backends.llama import ggml
from engine_plugin.backends.llama.context import DEFAULT_KV_TYPE, KV_TYPES, MAX_BATCH, context_tokens
from engine_plugin.backends.llama.model import check_file
from engine_plugin.core.errors import ModelError
from engine_plugin.core.files import gguf_parts
from engine_plugin.core.options import GptSettings, lora_adapters
from engine_plugin.gpu.placement import VramNeeds

_UINT32, _INT32, _STRING, _ARRAY = 4, 5, 8, 9
_FLOAT_BYTES = 4
_MB = 2**20


def needs(path: Path, settings: GptSettings | None = None) -> VramNeeds:
    """The output layer comes last. The embedding table is left out, because llama.cpp keeps it on the CPU."""
    with contextlib.ExitStack() as stack:
        return _needs([stack.enter_context(_header(part)) for part in gguf_parts(path)], settings or GptSettings())


@contextlib.contextmanager
def _header(path: Path) -> Iterator[int]:
    """The gguf package would parse the vocabulary in Python, which takes seconds."""
    check_file(path)
    header = ggml.call("gguf_init_from_file", str(path).encode(errors="surrogateescape"), ggml.GgufOptions(True))
    if not header:
        raise ModelError(f"The GGUF file {path} is cut short or damaged. Download it again.")
    try:
        yield header
    finally:
        ggml.call("gguf_free", header)


def _needs(parts: list[int], settings: GptSettings) -> VramNeeds:
    layers: Counter[int] = Counter()
    others: dict[str, int] = {}
    for part in parts:
        for index in range(ggml.call("gguf_get_n_tensors", part)):
            name = ggml.call("gguf_get_tensor_name", part, index).decode(errors="replace")
            size = ggml.call("gguf_get_tensor_size", part, index)
            if block := re.match(r"blk\.(\d+)\.", name):
                layers[int(block[1])] += size
            else:
                others[name] = size
    header = parts[0]
    embedding = others.get("token_embd.weight", 0)
    output = sum(size for name, size in others.items() if name.startswith("output"))
    if "output.weight" not in others:  # The table doubles as the output layer, and the card gets a copy.
        output += embedding

    key = ggml.call("gguf_find_key", header, b"general.architecture")
    named = key >= 0 and ggml.call("gguf_get_kv_type", header, key) == _STRING
    architecture = ggml.call("gguf_get_val_str", header, key).decode() if named else ""

    def setting(name: str, layer: int = 0) -> int:
        values = _integers(header, f"{architecture}.{name}")
        return values[min(layer, len(values) - 1)] if values else 0

    tokens = context_tokens(settings, setting("context_length"))
    width, heads = setting("embedding_length"), setting("attention.head_count")

    def cache(layer: int) -> float:
        shared = _integers(header, f"{architecture}.attention.head_count_kv")
        count = setting("attention.head_count_kv", layer) if shared else heads
        sizes = (setting(f"attention.{part}_length") or width // max(1, heads) for part in ("key", "value"))
        return tokens * count * sum(sizes) * KV_TYPES[settings.kv_type or DEFAULT_KV_TYPE].bytes_per_value

    key = ggml.call("gguf_find_key", header, b"tokenizer.ggml.tokens")
    listed = key >= 0 and ggml.call("gguf_get_kv_type", header, key) == _ARRAY
    vocabulary = ggml.call("gguf_get_arr_n", header, key) if listed else 0
    # The largest values that a batch holds at once: logits, attention scores and the feed-forward layer's.
    per_token = vocabulary + (heads + 1) * tokens + 3 * setting("feed_forward_length") + 4 * width
    sizes = [layers[layer] + cache(layer) for layer in range(setting("block_count"))]
    adapters = sum(path.stat().st_size for path in lora_adapters(settings) if path.is_file())
    scratch = MAX_BATCH * per_token * _FLOAT_BYTES + adapters
    return VramNeeds(tuple(size / _MB for size in (*sizes, output)), scratch / _MB)


def _integers(header: int, name: str) -> list[int]:
    """One value, or one for each layer. ggml aborts if it is asked for the wrong type."""
    key = ggml.call("gguf_find_key", header, name.encode())
    kind = ggml.call("gguf_get_kv_type", header, key) if key >= 0 else None
    if kind in (_UINT32, _INT32):
        return [ctypes.c_int32.from_address(ggml.call("gguf_get_val_data", header, key)).value]
    if kind == _ARRAY and ggml.call("gguf_get_arr_type", header, key) in (_UINT32, _INT32):
        count = ggml.call("gguf_get_arr_n", header, key)
        return list((ctypes.c_int32 * count).from_address(ggml.call("gguf_get_arr_data", header, key))) if count else []
    return []
