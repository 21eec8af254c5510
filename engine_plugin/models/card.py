"""A model card: data that says what a model is and where its weights are. See docs/models.md.

A card may come from anyone. Every path in it is held inside its own folder, and nothing in it is run.
"""

import dataclasses
import json
import re
import reprlib
import unicodedata
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.options import GptSettings, given_settings, lora_adapters
from engine_plugin.core.text_files import parse_toml, read_text

CARD_FORMAT = 1
MANIFEST = "manifest.json"
SOURCE_FORMATS = {
    "asr": ("ctranslate2", "safetensors"),
    "gpt": ("gguf", "safetensors"),
    "tts": ("onnx",),
    "embed": ("onnx",),
}

QUANTISATIONS = "Q8_0", "Q4_0"

Table = dict[str, Any]

_MAX_NAME = 64
_MAX_MB = 2**30
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    format: str
    repo: str
    files: tuple[str, ...]
    revision: str | None = None
    pre_tokenizer: str | None = None
    """llama.cpp's name for the rules that split text before BPE. Needed to import a language model."""
    sha256: dict[str, str] = field(default_factory=dict, hash=False)
    quantisation: str | None = None
    """What an imported language model is stored as. Q8_0 if none is given."""

    @property
    def pin(self) -> str:
        """Changes when the card asks for other weights."""
        parts = [self.repo, self.revision or "main", *sorted(self.files), *sorted(self.sha256.values())]
        return " ".join([*parts, self.quantisation] if self.quantisation else parts)


@dataclass(frozen=True)
class ModelCard:
    name: str
    guid: str
    feature: str
    licence: str
    memory_mb: int
    """0 for a model that is only in the cloud."""
    folder: Path
    sources: tuple[Source, ...] = ()
    weights: Path | None = None
    """The file or folder to load, if it comes with the card."""
    languages: tuple[str, ...] = ()
    quality: int = 0
    """ "auto" prefers the highest, and never picks 0."""
    min_cores: int = 1
    settings: GptSettings | None = None
    url: str | None = None
    request_body: Table = field(default_factory=dict, hash=False)

    @property
    def local(self) -> bool:
        return self.memory_mb > 0

    def table(self) -> Table:
        """As `from_table` reads it, for a folder that holds the card's adapters and has its weights in a manifest."""
        table = {"format": CARD_FORMAT, **dataclasses.asdict(self)}
        del table["folder"], table["weights"]
        table["sources"] = [{key: value for key, value in source.items() if value} for source in table["sources"]]
        if self.settings:
            table["settings"] = given_settings(self.settings)
            if lora_adapters(self.settings):
                table["settings"]["lora"] = {path.name: scale for path, scale in lora_adapters(self.settings).items()}
        return {key: value for key, value in table.items() if value or key == "licence"}


def normal_guid(text: str) -> str | None:
    """One spelling for a GUID in any case, with or without braces. None if `text` is no GUID."""
    try:
        return "{" + str(uuid.UUID(text)).upper() + "}"
    except ValueError:
        return None


def usable_name(text: str) -> str:
    """The nearest to `text` that a card may be named."""
    return re.sub(r"[^\w. -]+", "-", text)[:_MAX_NAME].strip(". -")


def inside(what: str, name: object) -> PurePosixPath:
    """A relative path that stays inside its folder on every system."""
    text = checks.text(what, name, empty=False)
    path = PurePosixPath(text)
    # Windows drops the dots and spaces that end a name, so ".. " would be "..".
    strays = any(part.endswith((".", " ")) or _WINDOWS_DEVICE.fullmatch(part) for part in path.parts)
    if strays or path.is_absolute() or re.search(r"[\\:\0-\x1f]", text):
        raise InputError(f"{what} must be a path inside its repository or folder, with '/', not {reprlib.repr(text)}.")
    return path


def read_card(path: Path, parse: Callable[[str], Table] = parse_toml) -> ModelCard:
    try:
        source = read_text("model card", path)
    except InputError as error:
        raise ModelError(str(error)) from None
    try:
        return from_table(parse(source), path.parent)
    except InputError as error:
        raise ModelError(f"The model card {path} is invalid: {error}") from None


def from_table(table: Table, folder: Path) -> ModelCard:
    if checks.integer("format", table.get("format", CARD_FORMAT), 1) > CARD_FORMAT:
        raise InputError(f"its format, {table['format']}, is from a newer release. Upgrade engine-plugin.")
    local_keys = "sources", "weights", "quality", "min_cores", "settings"
    local = "url" not in table or any(key in table for key in local_keys)
    _check_keys(
        table,
        ("format", "name", "guid", "feature", "licence", *["memory_mb"] * local),
        ("memory_mb", *local_keys, "languages", "url", "request_body"),
    )
    name = unicodedata.normalize("NFC", checks.text("name", table["name"]))
    if not name or name != usable_name(name):  # The name becomes a folder in the cache.
        raise InputError(
            f"the name {reprlib.repr(name)} may hold only letters, digits, spaces, '.', '_' and '-', "
            f"up to {_MAX_NAME} in all."
        )
    if name.casefold() == "auto" or _WINDOWS_DEVICE.fullmatch(name):
        raise InputError(f"the name {name!r} is reserved. Choose another.")
    guid = normal_guid(checks.text("guid", table["guid"]))
    if guid is None:
        raise InputError(f"{reprlib.repr(table['guid'])} is not a GUID. Make one with: python -m uuid")
    feature = checks.choice("feature", table["feature"], SOURCE_FORMATS)
    sources = table.get("sources", [])
    if not isinstance(sources, list | tuple):
        raise InputError("write each source as a [[sources]] table.")
    return ModelCard(
        name=name,
        guid=guid,
        feature=feature,
        licence=checks.text("licence", table["licence"]),
        memory_mb=checks.integer("memory_mb", table.get("memory_mb", 0), int(local), _MAX_MB),
        folder=folder,
        sources=tuple(_source(_table("Each of [[sources]]", source), feature) for source in sources),
        weights=folder / inside("weights", table["weights"]) if "weights" in table else None,
        languages=tuple(checks.texts("languages", table.get("languages", ()))),
        quality=checks.integer("quality", table.get("quality", 0), 0),
        min_cores=checks.integer("min_cores", table.get("min_cores", 1), 1),
        settings=_settings(_table("settings", table["settings"]), feature, folder) if "settings" in table else None,
        url=_url(table["url"]) if "url" in table else None,
        request_body=_request_body(table),
    )


def _source(table: Table, feature: str) -> Source:
    _check_keys(table, ("format", "repo", "files"), ("revision", "pre_tokenizer", "sha256", "quantisation"))
    files = table["files"]
    if not isinstance(files, list | tuple) or not files:
        raise InputError('files must be a list of names, such as ["model.gguf"].')
    names = {inside("A name in files", file).name.casefold() for file in files}
    if len(names - {"", MANIFEST}) < len(files):
        raise InputError(f"the files go into one folder beside a {MANIFEST}, so each needs a name of its own.")
    sha256 = _table("sha256", table.get("sha256", {}))
    for file, digest in sha256.items():
        checks.choice("file in sha256", file, files)
        if not re.fullmatch("[0-9a-fA-F]{64}", checks.text(f"The sha256 of {file} (quote its name)", digest)):
            raise InputError(f"the sha256 of {file} must be 64 hexadecimal digits.")
    texts = {key: checks.text(key, table[key], empty=False) for key in table.keys() - {"files", "sha256"}}
    checks.choice("source format", texts["format"], SOURCE_FORMATS[feature])
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", texts["repo"]):
        raise InputError(f'repo must be as in "owner/name", not {reprlib.repr(texts["repo"])}.')
    if feature == "gpt" and texts["format"] == "safetensors" and "pre_tokenizer" not in texts:
        raise InputError('a safetensors source needs pre_tokenizer, such as "smollm" or "llama-bpe".')
    if "quantisation" in texts:
        checks.choice("quantisation", texts["quantisation"], QUANTISATIONS)
        if (feature, texts["format"]) != ("gpt", "safetensors"):
            raise InputError("only a gpt card's safetensors source has a quantisation. Remove it.")
    return Source(files=tuple(files), sha256={file: digest.lower() for file, digest in sha256.items()}, **texts)


def _settings(table: Table, feature: str, folder: Path) -> GptSettings:
    if feature != "gpt":
        raise InputError("only a gpt card has settings.")
    _check_keys(table, (), tuple(vars(GptSettings())))
    if "lora" in table:
        scales = table["lora"].items() if isinstance(table["lora"], dict) else [(table["lora"], 1.0)]
        table = {**table, "lora": {folder / inside("lora", name): scale for name, scale in scales}}
    return GptSettings(**table)


def _url(value: object) -> str:
    url = checks.text("url", value)
    if not re.fullmatch(r"https?://[^\s/@?#]+(/\S*)?", url):  # Not repeated in the message, as it may hold a key.
        raise InputError('url must be as in "https://host/v1", with no user name or password.')
    return url


def _request_body(table: Table) -> Table:
    if "request_body" in table and "url" not in table:
        raise InputError("it has a request_body and no url to send it to.")
    try:
        body: Table = json.loads(json.dumps(_table("request_body", table.get("request_body", {})), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"request_body must be a table of JSON data: {error}") from None
    return body


def _table(name: str, value: object) -> Table:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a table, not {type(value).__name__}.")
    return value


def _check_keys(table: Table, required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    for key in table:
        checks.choice("key", key, dict.fromkeys(required + optional))
    for key in required:
        if key not in table:
            raise InputError(f"the key {key!r} is missing.")
