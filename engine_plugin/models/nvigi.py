"""Reads the model folders of NVIDIA's In-Game Inferencing SDK: ROOT/nvigi.plugin.FEATURE.BACKEND/{GUID}/.

Only the keys named here are read. A card's download commands are shell text, and are never looked at.
"""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.text_files import read_text
from engine_plugin.models.card import CARD_FORMAT, ModelCard, Table, normal_guid, read_card, usable_name


@dataclass(frozen=True)
class UnsupportedModel:
    """A model whose weights are for a runtime that we do not have. One of our cards may be for the same model."""

    name: str
    guid: str
    folder: Path


def scan(root: Path) -> Iterator[ModelCard | UnsupportedModel]:
    for path in sorted(root.glob("nvigi.plugin.*/*/nvigi.model.config.json")):
        plugin = path.parent.parent.name.removeprefix("nvigi.plugin.")
        if plugin.startswith(("gpt.ggml", "gpt.cloud")):
            yield read_card(path, functools.partial(_translate, path.parent, cloud="cloud" in plugin))
        elif guid := normal_guid(path.parent.name):
            try:
                name = _name(_parse(read_text("model card", path)))
            except InputError as error:
                raise ModelError(f"The model card {path} is invalid: {error}") from None
            yield UnsupportedModel(name, guid, path.parent)


def _parse(source: str) -> Table:
    try:
        config = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON: {error}") from None
    if not isinstance(config, dict):
        raise InputError("it must be a JSON object.")
    return config


def _name(config: Table) -> str:
    return usable_name(checks.text("name", config.get("name"), empty=False))


def _translate(folder: Path, source: str, *, cloud: bool) -> Table:
    config = _parse(source)
    table = {"format": CARD_FORMAT, "name": _name(config), "guid": folder.name, "feature": "gpt", "licence": "unknown"}
    if cloud:
        return {**table, "url": config.get("url"), "request_body": config.get("request_body", {})}
    # An mmproj file is the eye of a vision model, beside its language model.
    files = (file.relative_to(folder) for file in sorted(folder.rglob("*.[gG][gG][uU][fF]")))
    found = next((file.as_posix() for file in files if "mmproj" not in file.name.lower()), "model.gguf")
    settings = {"context_tokens": config.get("context_size")}
    if "prompt_template" in config:
        settings["fallback_template"] = _jinja(config["prompt_template"], config.get("turn_template"))
    memory_mb = max(1, round(checks.number("vram", config.get("vram"), 0)))
    return {**table, "memory_mb": memory_mb, "weights": config.get("weights", found), "settings": settings}


def _jinja(first: object, later: object) -> str:
    """NVIGI gives the text around the first turn, and around each later one, as lists with $system and $user."""
    values = {"$system": "system", "$user": "message.content", "$assistant": "''"}

    def printed(name: str, parts: object) -> str:
        texts = checks.texts(name, parts)
        return "".join("{{ " + values.get(part, json.dumps(part, ensure_ascii=False)) + " }}" for part in texts)

    opening = printed("prompt_template", first)
    turn = opening if later is None else printed("turn_template", later)
    return (
        "{% set system = messages[0].content if messages[0].role == 'system' else '' %}"
        "{% for message in messages if message.role != 'system' %}"
        "{% if message.role == 'assistant' %}{{ message.content }}"
        "{% elif loop.first %}" + opening + "{% else %}" + turn + "{% endif %}{% endfor %}"
    )
