"""A model card: a TOML file that says what a model is and where its weights are. See docs/models.md."""

import re
import tomllib
import unicodedata
import uuid
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError, ModelError, unreadable

CARD_FORMAT = 1
SOURCE_FORMATS = {
    "asr": ("ctranslate2", "safetensors"),
    "gpt": ("gguf", "safetensors"),
    "tts": ("onnx",),
    "embed": ("onnx",),
}


@dataclass(frozen=True)
class Source:
    format: str
    repo: str
    files: tuple[str, ...]
    revision: str | None = None
    pre_tokenizer: str | None = None
    """llama.cpp's name for the rules that split text before BPE. Needed to import a language model."""


@dataclass(frozen=True)
class Card:
    name: str
    guid: str
    feature: str
    licence: str
    memory_mb: int
    sources: tuple[Source, ...]
    quality: int = 0
    """ "auto" prefers the highest, and never picks 0."""
    min_cores: int = 1


def normal_guid(text: str) -> str | None:
    """One spelling for a GUID in any case, with or without braces. None if `text` is no GUID."""
    try:
        return "{" + str(uuid.UUID(text)).upper() + "}"
    except ValueError:
        return None


def read_card(path: Path) -> Card:
    try:
        return _card(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise ModelError(unreadable("model card", path, error)) from None
    except UnicodeDecodeError:
        raise ModelError(f"The model card {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise ModelError(f"The model card {path} is invalid: {error}") from None


def _card(table: dict[str, Any]) -> Card:
    _check_keys(
        table,
        ("format", "name", "guid", "feature", "licence", "memory_mb"),
        ("sources", "quality", "min_cores"),
    )
    if checks.integer("format", table["format"], 1) > CARD_FORMAT:
        raise InputError(f"its format, {table['format']}, is from a newer release. Upgrade engine-plugin.")
    name = unicodedata.normalize("NFC", checks.text("name", table["name"]))
    if not re.fullmatch(r"\w([\w. -]*\w)?", name):  # The name becomes a folder in the cache.
        raise InputError(f"the name {name!r} may hold only letters, digits, spaces, '.', '_' and '-'.")
    guid = normal_guid(checks.text("guid", table["guid"]))
    if guid is None:
        raise InputError(f"{table['guid']!r} is not a GUID. Make one with: python -m uuid")
    feature = checks.choice("feature", table["feature"], SOURCE_FORMATS)
    sources = table.get("sources", [])
    if not isinstance(sources, list) or not all(isinstance(source, dict) for source in sources):
        raise InputError("write each source as a [[sources]] table.")
    return Card(
        name=name,
        guid=guid,
        feature=feature,
        licence=checks.text("licence", table["licence"]),
        memory_mb=checks.integer("memory_mb", table["memory_mb"], 1),
        sources=tuple(_source(source, feature) for source in sources),
        quality=checks.integer("quality", table.get("quality", 0), 0),
        min_cores=checks.integer("min_cores", table.get("min_cores", 1), 1),
    )


def _source(table: dict[str, Any], feature: str) -> Source:
    _check_keys(table, ("format", "repo", "files"), ("revision", "pre_tokenizer"))
    files = table["files"]
    if not isinstance(files, list) or not files:
        raise InputError('files must be a list of names, such as ["model.gguf"].')
    for file in files:
        parts = PurePosixPath(checks.text("A name in files", file, empty=False))
        if parts.is_absolute() or ".." in parts.parts or re.search(r"[\\:]", file):
            raise InputError(f"the file {file!r} must be a path inside its repository.")
    texts = {key: checks.text(key, value, empty=False) for key, value in table.items() if key != "files"}
    checks.choice("source format", texts["format"], SOURCE_FORMATS[feature])
    if feature == "gpt" and texts["format"] == "safetensors" and "pre_tokenizer" not in texts:
        raise InputError('a safetensors source needs pre_tokenizer, such as "smollm" or "llama-bpe".')
    return Source(files=tuple(files), **texts)


def _check_keys(table: dict[str, Any], required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    for key in table:
        checks.choice("key", key, required + optional)
    for key in required:
        if key not in table:
            raise InputError(f"the key {key!r} is missing.")
