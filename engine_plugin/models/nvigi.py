"""Reads the model folders of NVIDIA's In-Game Inferencing SDK: ROOT/nvigi.plugin.FEATURE.BACKEND/{GUID}/.

Only the keys named here are read. A card's download commands are shell text, and are never looked at.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from engine_plugin.core.errors import InputError
from engine_plugin.core.records import Text, convert
from engine_plugin.core.text_files import read_text
from engine_plugin.models.card import CARD_FORMAT, ModelCard, Table, from_table, normal_guid, usable_name


class _Config(Struct):
    name: Text


class _CloudConfig(_Config):
    url: Any
    request_body: Table = {}


class _GgmlConfig(_Config):
    vram: Annotated[float, Meta(ge=0, le=2**30)]
    weights: str | None = None
    context_size: int | None = None
    chat_template: list[str] | str | None = None
    prompt_template: list[str] | str | None = None
    turn_template: list[str] | str | None = None


@dataclass(frozen=True)
class UnsupportedModel:
    """A model whose weights are for a runtime that we do not have. One of our cards may be for the same model."""

    name: str
    guid: str
    folder: Path


def scan(root: Path) -> Iterator[ModelCard | UnsupportedModel]:
    for path in sorted(root.glob("nvigi.plugin.*/*/nvigi.model.config.json")):
        what, folder = f"The model card {path}", path.parent
        plugin = folder.parent.name.removeprefix("nvigi.plugin.")
        if not (is_gpt := plugin.startswith(("gpt.ggml", "gpt.cloud"))) and not normal_guid(folder.name):
            continue
        source = read_text("model card", path)
        try:
            config = json.loads(source)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{what} is not JSON: {error}") from None
        name = usable_name(convert(what, config, _Config).name)
        table = {"format": CARD_FORMAT, "name": name, "guid": folder.name, "feature": "gpt", "licence": "unknown"}
        if not is_gpt:
            yield UnsupportedModel(name, str(normal_guid(folder.name)), folder)
        elif "cloud" in plugin:
            cloud = convert(what, config, _CloudConfig)
            yield from_table(what, table | {"url": cloud.url, "request_body": cloud.request_body}, folder)
        else:
            yield from_table(what, table | _local_keys(convert(what, config, _GgmlConfig), folder), folder)


def _local_keys(config: _GgmlConfig, folder: Path) -> Table:
    # An mmproj file is the eye of a vision model, beside its language model.
    files = (file.relative_to(folder) for file in sorted(folder.rglob("*.[gG][gG][uU][fF]")))
    found = next((file.as_posix() for file in files if "mmproj" not in file.name.lower()), "model.gguf")
    template = config.prompt_template and _jinja(config.prompt_template, config.turn_template)
    settings = {"context_tokens": config.context_size, "fallback_template": template or None}
    if config.chat_template:  # Jinja, in lines. It comes before the GGUF's own.
        settings["template"] = "".join(config.chat_template)
    return {"memory_mb": max(1, round(config.vram)), "weights": config.weights or found, "settings": settings}


def _jinja(first: list[str] | str, later: list[str] | str | None) -> str:
    """NVIGI gives the text around the first turn, and around each later one, as lists with $system and $user."""
    values = {"$system": "system", "$user": "message.content", "$assistant": "''"}

    def printed(parts: list[str] | str) -> str:
        texts = [parts] if isinstance(parts, str) else parts
        return "".join("{{ " + values.get(part, json.dumps(part, ensure_ascii=False)) + " }}" for part in texts)

    opening, turn = printed(first), printed(first if later is None else later)
    return (
        "{% set system = messages[0].content if messages[0].role == 'system' else '' %}"
        "{% for message in messages if message.role != 'system' %}"
        "{% if message.role == 'assistant' %}{{ message.content }}"
        "{% elif loop.first %}" + opening + "{% else %}" + turn + "{% endif %}{% endfor %}"
    )
