"""GGUFs with random weights. One costs what a real one of its shape does, and needs no download."""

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
    _finish(writer)
    return path


def write_other(path: Path, architecture: str) -> Path:
    """A tiny "gemma3", with a sliding window of 16 tokens, or a tiny "mamba", which is recurrent."""
    width, random, writer = TINY.width, np.random.default_rng(0), gguf.GGUFWriter(path, architecture)
    writer.add_context_length(4096)
    writer.add_block_count(TINY.layers)
    writer.add_embedding_length(width)
    writer.add_layer_norm_rms_eps(1e-5)
    _add_vocabulary(writer, TINY.vocabulary)
    parts: dict[str, tuple[int, ...]] = {"attn_norm.weight": (width,)}
    if architecture == "gemma3":
        writer.add_feed_forward_length(width)
        writer.add_head_count(4)
        writer.add_sliding_window(16)
        parts |= {f"{name}_norm.weight": (width,) for name in ("post_attention", "ffn", "post_ffw")}
        parts |= {f"attn_{name}_norm.weight": (width // 4,) for name in "qk"}
        matrices = "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"
        parts |= {f"{name}.weight": (width, width) for name in matrices}
    else:
        inner, state, rank = 2 * width, 16, 8
        writer.add_feed_forward_length(0)
        writer.add_head_count(0)
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(inner)
        writer.add_ssm_state_size(state)
        writer.add_ssm_time_step_rank(rank)
        parts |= {"ssm_in.weight": (2 * inner, width), "ssm_out.weight": (width, inner), "ssm_a": (inner, state)}
        parts |= {"ssm_conv1d.weight": (inner, 4), "ssm_conv1d.bias": (inner,), "ssm_d": (inner,)}
        parts |= {"ssm_x.weight": (rank + 2 * state, inner), "ssm_dt.weight": (inner, rank), "ssm_dt.bias": (inner,)}
    shapes = {f"blk.{layer}.{name}": shape for layer in range(TINY.layers) for name, shape in parts.items()}
    for name, shape in (
        shapes | {"token_embd.weight": (TINY.vocabulary, width), "output_norm.weight": (width,)}
    ).items():
        values = np.ones(shape) if "norm" in name else random.normal(0, shape[-1] ** -0.5, shape)
        writer.add_tensor(name, (-abs(values) if name.endswith("ssm_a") else values).astype(np.float32))
    _finish(writer)
    return path


def _finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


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
