"""The Llama architecture from safetensors to a quantised GGUF, without torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf

from engine_plugin.core.errors import ModelError
from engine_plugin.models.checkpoint import Checkpoint, Tensor

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_BLOCK = gguf.GGML_QUANT_SIZES[_Q8_0][0]


def import_llama(
    source: Path, target: Path, pre_tokenizer: str, quantisation: str, progress: Callable[[float], None]
) -> None:
    """The embeddings stay at Q8_0 whatever the `quantisation`: a small model loses the most there."""
    checkpoint = Checkpoint(source)
    config = checkpoint.json("config.json")
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise ModelError("only the Llama architecture without RoPE scaling can be imported; use a GGUF source")
    heads = config["num_attention_heads"]
    kv_heads = config.get("num_key_value_heads", heads)
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    _describe(writer, config, heads, kv_heads)
    _add_tokenizer(writer, checkpoint, config["vocab_size"], pre_tokenizer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    weights = [name for name in checkpoint.names if not name.endswith("inv_freq")]
    for index, name in enumerate(weights):
        progress(index / len(weights))
        ours = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if ours is None:
            raise ModelError(f"the tensor {name} is not part of the Llama architecture")
        tensor = checkpoint.tensor(name)
        if ".q_proj." in name or ".k_proj." in name:
            tensor = _interleave(tensor, heads if ".q_proj." in name else kv_heads)
        if tensor.ndim == 2 and tensor.shape[1] % _BLOCK == 0:
            kind = gguf.GGMLQuantizationType[quantisation] if ours.startswith("blk.") else _Q8_0
            writer.add_tensor(ours, gguf.quantize(tensor, kind), raw_dtype=kind)
        else:
            writer.add_tensor(ours, tensor)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _interleave(tensor: Tensor, heads: int) -> Tensor:
    """The checkpoint rotates a head's two halves against each other; llama.cpp rotates neighbouring rows."""
    return tensor.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)


def _describe(writer: gguf.GGUFWriter, config: Any, heads: int, kv_heads: int) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.get("rope_theta", 10_000.0))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Checkpoint, size: int, pre_tokenizer: str) -> None:
    tokenizer = checkpoint.json("tokenizer.json")
    if tokenizer["model"]["type"] != "BPE" or tokenizer["model"].get("byte_fallback"):
        raise ModelError("only byte-level BPE tokenizers can be imported; use a GGUF source")
    words = [(f"[PAD{index}]", gguf.TokenType.UNUSED) for index in range(size)]
    for word, index in tokenizer["model"]["vocab"].items():
        words[index] = word, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        words[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([word for word, _ in words])
    writer.add_token_types([kind for _, kind in words])
    gguf.SpecialVocab(checkpoint.folder, load_merges=True, n_vocab=size).add_to_gguf(writer, quiet=True)
