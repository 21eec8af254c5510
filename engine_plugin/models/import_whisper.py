"""Whisper from safetensors to a CTranslate2 int8 folder, without torch."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec

from engine_plugin.models.checkpoint import Checkpoint


def import_whisper(source: Path, target: Path) -> None:
    checkpoint = Checkpoint(source)
    config, generation = checkpoint.json("config.json"), checkpoint.json("generation_config.json")
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    for side, stack in (("model.encoder", spec.encoder), ("model.decoder", spec.decoder)):
        stack.position_encodings.encodings = checkpoint.tensor(f"{side}.embed_positions.weight")
        _norm(checkpoint, stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            _layer(checkpoint, layer, f"{side}.layers.{index}")
    _linear(checkpoint, spec.encoder.conv1, "model.encoder.conv1")
    _linear(checkpoint, spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = checkpoint.tensor("model.decoder.embed_tokens.weight")
    spec.decoder.projection.weight = spec.decoder.embeddings.weight

    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.register_vocabulary(_vocabulary(checkpoint.json("tokenizer.json"), config["vocab_size"]))
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, target / name)


def _layer(checkpoint: Checkpoint, layer: Any, name: str) -> None:
    own = f"{name}.self_attn"
    _norm(checkpoint, layer.self_attention.layer_norm, f"{own}_layer_norm")
    _linear(checkpoint, layer.self_attention.linear[0], f"{own}.q_proj", f"{own}.k_proj", f"{own}.v_proj")
    _linear(checkpoint, layer.self_attention.linear[1], f"{own}.out_proj")
    if hasattr(layer, "attention"):
        cross = f"{name}.encoder_attn"
        _norm(checkpoint, layer.attention.layer_norm, f"{cross}_layer_norm")
        _linear(checkpoint, layer.attention.linear[0], f"{cross}.q_proj")
        _linear(checkpoint, layer.attention.linear[1], f"{cross}.k_proj", f"{cross}.v_proj")
        _linear(checkpoint, layer.attention.linear[2], f"{cross}.out_proj")
    _norm(checkpoint, layer.ffn.layer_norm, f"{name}.final_layer_norm")
    _linear(checkpoint, layer.ffn.linear_0, f"{name}.fc1")
    _linear(checkpoint, layer.ffn.linear_1, f"{name}.fc2")


def _linear(checkpoint: Checkpoint, spec: Any, *names: str) -> None:
    """Stack several projections into one. Whisper's key projection has no bias."""
    weights = [checkpoint.tensor(f"{name}.weight") for name in names]
    biases = [
        checkpoint.tensor(f"{name}.bias") if f"{name}.bias" in checkpoint.names else np.zeros_like(weight[:, 0])
        for name, weight in zip(names, weights, strict=True)
    ]
    spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)


def _norm(checkpoint: Checkpoint, spec: Any, name: str) -> None:
    spec.gamma, spec.beta = checkpoint.tensor(f"{name}.weight"), checkpoint.tensor(f"{name}.bias")


def _vocabulary(tokenizer: Any, size: int) -> list[str]:
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    words = sorted(ids, key=ids.__getitem__)
    # Older tokenizer files leave out the time stamps that end the vocabulary.
    return words + [f"<|{step * 0.02:.2f}|>" for step in range(size - len(words))]
