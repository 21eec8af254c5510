"""A model card: data that says what a model is and where its weights are. See docs/models.md.

A card may come from anyone. Every path in it is held inside its own folder, and nothing in it is run.
"""

import re
import unicodedata
import uuid
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.options import GptSettings, lora_adapters
from engine_plugin.core.records import Text, check_format, convert
from engine_plugin.core.text_files import parse_toml, read_text

CARD_FORMAT = 1
MANIFEST = "manifest.json"
SOURCE_FORMATS = {
    "asr": ("ctranslate2", "safetensors"),
    "gpt": ("gguf", "safetensors"),
    "tts": ("onnx",),
    "embed": ("onnx",),
}

Table = dict[str, Any]

_MAX_NAME = 64
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_Digest = Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z", description="64 hexadecimal digits, under a quoted name")]


class Source(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    format: str
    repo: Annotated[str, Meta(pattern=r"\A(\w[\w.-]*/)?\w[\w.-]*\Z", description='as in "owner/name"')]
    files: Annotated[tuple[str, ...], Meta(min_length=1, description='a list of names, such as ["model.gguf"]')]
    revision: Text | None = None
    pre_tokenizer: Text | None = None
    """llama.cpp's name for the rules that split text before BPE. Needed to import a language model."""
    sha256: dict[str, _Digest] = {}
    quantisation: Literal["Q8_0", "Q4_0"] | None = None
    """What an imported language model is stored as. Q8_0 if none is given."""

    def __post_init__(self) -> None:
        names = {inside("A name in files", file).name.casefold() for file in self.files}
        if len(names - {"", MANIFEST}) < len(self.files):
            raise InputError(f"The files go into one folder beside a {MANIFEST}, so each needs a name of its own.")
        self.sha256 = {
            checks.choice("file in sha256", file, self.files): one.lower() for file, one in self.sha256.items()
        }

    @property
    def pinned(self) -> bool:
        """Whether it can only ever give the same bytes."""
        return bool(self.revision) and self.sha256.keys() == set(self.files)

    @property
    def pin(self) -> str:
        """Changes when the card asks for other weights."""
        parts = [self.repo, self.revision or "main", *sorted(self.files), *sorted(self.sha256.values())]
        return " ".join([*parts, self.quantisation] if self.quantisation else parts)


class _CardKeys(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """What a card's file holds."""

    format: Annotated[int, Meta(ge=1)]
    name: str
    guid: str
    feature: Literal["asr", "gpt", "tts", "embed"]
    licence: str
    memory_mb: Annotated[int, Meta(ge=0, le=2**30)] = 0
    """0 for a model that is only in the cloud."""
    sources: Annotated[tuple[Source, ...], Meta(description="written as [[sources]] tables")] = ()
    weights: str | None = None
    """The file or folder to load, if it comes with the card."""
    languages: tuple[str, ...] = ()
    quality: Annotated[int, Meta(ge=0)] = 0
    """ "auto" prefers the highest, and never picks 0."""
    min_cores: Annotated[int, Meta(ge=1)] = 1
    settings: Table = {}
    url: Any = None
    """Checked by hand, so that no message repeats it: it may hold a key."""
    request_body: Table = {}


class ModelCard(_CardKeys, kw_only=True):
    folder: Path

    def __post_init__(self) -> None:
        self.name, self.guid = _name(self.name), _guid(self.guid)
        if not self.local and (self.url is None or self.sources or self.weights or self.quality or self.settings):
            raise InputError("memory_mb is missing. Give the memory that the model needs, or only a url.")
        if self.weights is not None:
            inside("weights", self.weights)
        if self.url is not None and not re.fullmatch(r"https?://[^\s/@?#]+(/\S*)?", checks.text("url", self.url)):
            raise InputError('url must be as in "https://host/v1", with no user name or password.')
        if self.request_body and not self.url:
            raise InputError("It has a request_body and no url to send it to. Add a url.")
        self.request_body = checks.json_object("request_body", self.request_body)
        if self.gpt_settings() and self.feature != "gpt":
            raise InputError("Only a gpt card has settings. Remove them.")
        for source in self.sources:
            checks.choice("source format", source.format, SOURCE_FORMATS[self.feature])
            converted = (self.feature, source.format) == ("gpt", "safetensors")
            if converted and not source.pre_tokenizer:
                raise InputError('A safetensors source needs pre_tokenizer, such as "smollm" or "llama-bpe".')
            if source.quantisation and not converted:
                raise InputError("Only a gpt card's safetensors source has a quantisation. Remove it.")

    @property
    def local(self) -> bool:
        return self.memory_mb > 0

    def gpt_settings(self) -> GptSettings | None:
        given = {checks.choice("key in settings", key, vars(GptSettings())): one for key, one in self.settings.items()}
        if (lora := given.get("lora")) is not None:
            scales = lora.items() if isinstance(lora, dict) else [(lora, 1.0)]
            given["lora"] = {self.folder / inside("lora", name): scale for name, scale in scales}
        return GptSettings(**given) if given else None

    def adapters(self) -> dict[Path, float]:
        return lora_adapters(self.gpt_settings() or GptSettings())

    def table(self) -> Table:
        """As `from_table` reads it, for a folder that holds the card's adapters and has its weights in a manifest."""
        table: Table = msgspec.to_builtins(self, enc_hook=str)
        if adapters := self.adapters():
            table["settings"]["lora"] = {path.name: scale for path, scale in adapters.items()}
        return {key: value for key, value in table.items() if key not in ("folder", "weights")}


def read_card(path: Path) -> ModelCard:
    what = f"The model card {path}"
    return from_table(what, parse_toml(what, read_text("model card", path)), path.parent)


def from_table(what: str, table: Table, folder: Path) -> ModelCard:
    """A fault is an InputError that begins with `what`."""
    check_format(what, table, CARD_FORMAT)
    if isinstance(table.get("languages"), str):
        table = {**table, "languages": [table["languages"]]}
    keys = convert(what, table, _CardKeys)
    return convert(what, {**msgspec.structs.asdict(keys), "folder": folder}, ModelCard)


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
        raise InputError(f"{what} must be a path inside its repository or folder, with '/', not {checks.shown(text)}.")
    return path


def _name(given: str) -> str:
    """The name becomes a folder in the cache."""
    name = unicodedata.normalize("NFC", given)
    if not name or name != usable_name(name):
        raise InputError(
            f"The name {checks.shown(name)} may hold only letters, digits, spaces, '.', '_' and '-', "
            f"up to {_MAX_NAME} in all."
        )
    if name.casefold() == "auto" or _WINDOWS_DEVICE.fullmatch(name):
        raise InputError(f"The name {name!r} is reserved. Choose another.")
    return name


def _guid(given: str) -> str:
    if guid := normal_guid(given):
        return guid
    raise InputError(f"The guid {checks.shown(given)} is not a GUID. Make one with: python -m uuid")
