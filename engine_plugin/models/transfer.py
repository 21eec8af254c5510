"""Copies models in from a developer's own files, and out to a folder to ship."""

import math
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.files import gguf_parts
from engine_plugin.core.limits import MB
from engine_plugin.models import manifest, store
from engine_plugin.models.card import CARD_FORMAT, MANIFEST, ModelCard, from_table, inside, usable_name
from engine_plugin.models.download import convert_checkpoint, pull
from engine_plugin.models.repository import Repository
from engine_plugin.models.store import Progress

_MEMORY_PER_FILE_MB, _RUNTIME_MB = 1.3, 200  # A rough fit to our own cards.


def import_model(
    repository: Repository,
    path: Path,
    progress: Progress,
    *,
    name: str | None = None,
    licence: str = "unknown",
    languages: Sequence[str] = (),
    pre_tokenizer: str | None = None,
) -> ModelCard:
    """Copy or convert the model at `path` into the cache, with a card of its own."""
    if path.is_dir() and (path / "model.onnx").is_file():
        name, path = name or usable_name(path.name), path / "model.onnx"
    feature, converts = _recognise(path)
    if converts and feature == "gpt" and not pre_tokenizer:
        raise InputError("A language model in safetensors needs --pre-tokenizer, such as smollm or llama-bpe.")
    table = {"format": CARD_FORMAT, "guid": str(uuid.uuid4()), "feature": feature, "memory_mb": 1, "licence": licence}
    name = name or usable_name(path.name if path.is_dir() else path.stem)
    card = from_table("The model", table | {"name": name, "languages": languages}, repository.cache / name)
    with store.locked(repository.cache, card.name, progress):
        if repository.look_up(card.name) or (repository.cache / card.name).exists():
            raise InputError(f"A model is already named {card.name}. Give another name with --name.")
        with store.staged(repository.cache / card.name) as new:
            try:
                if converts:
                    entry = convert_checkpoint(card, path, new, progress, pre_tokenizer, None)
                else:
                    entry = _copy(card, path, new, progress)
            except Exception as error:  # The importers share no base class.
                raise ModelError(f"{path} could not be imported: {type(error).__name__}: {error}") from None
            files_mb = sum(file.stat().st_size for file in new.iterdir()) / MB
            card.memory_mb = math.ceil(files_mb * _MEMORY_PER_FILE_MB + _RUNTIME_MB)
            manifest.write(new, card, entry)
    return card


def export(repository: Repository, card: ModelCard, root: Path, progress: Progress) -> Path:
    """Make `root`, as one of `model_dirs`, hold the card and all that it loads. Returns the model's folder."""
    folder = root / card.name
    if folder.exists() and not manifest.read(folder):
        raise InputError(f"{folder} is in the way, and is not an exported model. Move it, or choose another folder.")
    weights = pull(repository, card, progress) if card.local else None
    verify(repository, card)
    try:
        with store.staged(folder) as new:
            manifest.write(new, card, _copy(card, weights, new, progress) if weights else ".")
    except OSError as error:
        raise ModelError(f"{card.name} could not be copied to {folder}: {error}") from None
    return folder


def verify(repository: Repository, card: ModelCard) -> bool:
    """Raise if a stored file has changed. False if there are no checksums to go by."""
    stored = repository.stored(card)
    if stored and (names := stored.damaged()):
        raise ModelError(
            f"{card.name} is damaged: {', '.join(names)} changed. Delete {stored.folder} and get it again."
        )
    return bool(stored and stored.sha256)


def _recognise(path: Path) -> tuple[str, bool]:
    """The model's feature, and whether it needs converting."""
    try:
        if path.is_dir():
            if all((path / name).is_file() for name in ("model.bin", "tokenizer.json")):
                return "asr", False
            if any(path.glob("*.safetensors")):
                return "asr" if b'"whisper"' in (path / "config.json").read_bytes() else "gpt", True
        else:
            with path.open("rb") as file:
                if file.read(4) == b"GGUF":
                    _check_whole(path)
                    return "gpt", False
            if path.suffix.lower() == ".onnx" and len(files := _files(path)) > 1:
                return "embed" if files[1].name == "tokenizer.json" else "tts", False
    except OSError as error:
        raise InputError(f"{error.filename} could not be read: {error.strerror}. Check the path.") from None
    raise InputError(
        f"{path} is not a model that can be imported. Give a GGUF file, a CTranslate2 Whisper folder, a folder of "
        "safetensors, a Piper .onnx beside its .onnx.json, or an embedding .onnx beside its tokenizer.json."
    )


def _check_whole(path: Path) -> None:
    """Or the checksum that is stored with it would vouch for an unfinished download."""
    import gguf  # Slow to import.

    for part in _files(path):
        try:
            gguf.GGUFReader(part)
        except (ValueError, IndexError, KeyError, OverflowError) as error:
            raise ModelError(f"The GGUF file {part} is cut short or damaged ({error}). Download it again.") from None


def _files(weights: Path) -> list[Path]:
    """All that is read when `weights` is loaded."""
    if weights.is_dir():
        return [file for file in sorted(weights.iterdir()) if file.is_file() and file.name != MANIFEST]
    if weights.suffix.lower() != ".onnx":
        return gguf_parts(weights)
    beside = [
        file for name in (f"{weights.name}.json", "tokenizer.json") if (file := weights.with_name(name)).is_file()
    ]
    return [weights, *beside, *_external_data(weights)] if beside else [weights]


def _external_data(network: Path) -> list[Path]:
    """The files in which a large ONNX model keeps its weights."""
    import onnx  # Slow to import.
    from google.protobuf.message import DecodeError

    try:
        tensors = onnx.load(network, load_external_data=False).graph.initializer
    except DecodeError as error:
        raise InputError(f"{network} is damaged or is not an ONNX model ({error}). Download it again.") from None
    names = sorted({entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"})
    if strays := [name for name in names if len(inside("Its data file", name).parts) > 1]:
        raise InputError(f"{network} keeps weights in {strays[0]}. Save it again with its data file beside it.")
    return [network.with_name(name.removeprefix("./")) for name in names]


def _copy(card: ModelCard, weights: Path, folder: Path, progress: Progress) -> str:
    """Fill `folder`, and return what to load inside it."""
    progress(f"Copying {card.name}", None)
    for file in dict.fromkeys([*_files(weights), *card.adapters()]):
        if (folder / file.name).exists():
            raise InputError(f"Two of the files of {card.name} are named {file.name}. Rename one.")
        shutil.copyfile(file, folder / file.name)
    return "." if weights.is_dir() else weights.name
