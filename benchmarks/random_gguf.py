"""A Llama GGUF with random weights. It costs what a real one of its shape does, and needs no download."""

from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", 32)])
_TEMPLATE = "{% for message in messages %}<s>{{ message.role }}: {{ message.content }}</s>{% endfor %}<s>assistant:"


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    kv_heads: int
    feed_forward: int
    vocabulary: int


REALISTIC = Shape(layers=28, width=1536, heads=12, kv_heads=2, feed_forward=8960, vocabulary=49_152)
"""1.5 billion weights, which is 1.5 GB."""
TINY = Shape(layers=6, width=128, heads=4, kv_heads=2, feed_forward=256, vocabulary=512)


def write(path: Path, shape: Shape) -> Path:
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_context_length(4096)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    special = _add_vocabulary(writer, shape.vocabulary)

    def matrix(name: str, rows: int, columns: int, silent_rows: int = 0) -> None:
        blocks = np.empty((rows, columns // 32), _BLOCK)
        blocks["scale"] = 1 / 74 / columns**0.5  # Keeps the values' spread the same from layer to layer.
        blocks["scale"][:silent_rows] = 0
        blocks["values"] = random.integers(-127, 128, (*blocks.shape, 32), np.int8)
        writer.add_tensor(f"{name}.weight", blocks.view(np.uint8), raw_dtype=_Q8_0)

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(shape.width, np.float32))

    width, narrow, wide = shape.width, shape.width // shape.heads * shape.kv_heads, shape.feed_forward
    matrix("token_embd", shape.vocabulary, width)
    for layer in range(shape.layers):
        norm(f"blk.{layer}.attn_norm")
        norm(f"blk.{layer}.ffn_norm")
        for name, rows, columns in (
            ("attn_q", width, width),
            ("attn_k", narrow, width),
            ("attn_v", narrow, width),
            ("attn_output", width, width),
            ("ffn_gate", wide, width),
            ("ffn_up", wide, width),
            ("ffn_down", width, wide),
        ):
            matrix(f"blk.{layer}.{name}", rows, columns)
    norm("output_norm")
    matrix("output", shape.vocabulary, width, silent_rows=special)  # So a reply never ends by itself.
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer: gguf.GGUFWriter, size: int) -> int:
    kind = gguf.TokenType
    special = [("<unk>", kind.UNKNOWN), ("<s>", kind.CONTROL), ("</s>", kind.CONTROL)]
    special += [(f"<0x{byte:02X}>", kind.BYTE) for byte in range(256)]
    tokens = special + [(f"\u2581w{number}", kind.NORMAL) for number in range(size - len(special))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([token_kind for _, token_kind in tokens])
    writer.add_token_scores([0.0] * size)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_chat_template(_TEMPLATE)
    return len(special)
