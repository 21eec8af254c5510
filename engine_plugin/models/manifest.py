"""The file that marks a model's folder as whole, and says what to load in it."""

import hashlib
import json
from pathlib import Path

import msgspec

from engine_plugin.core.errors import ModelError
from engine_plugin.core.text_files import read_text
from engine_plugin.models.card import MANIFEST, ModelCard, Source, Table, inside

FORMAT = 1


class Manifest(msgspec.Struct):
    folder: Path
    guid: str
    entry: str
    sizes: dict[str, int]
    sha256: dict[str, str] = {}
    pin: str | None = None
    """That of the source which it was downloaded from."""
    card: Table | None = None
    """A model that was imported or exported carries its card."""

    def __post_init__(self) -> None:
        for name in (self.entry, *self.sizes, *self.sha256):
            inside("A file", name)

    def holds(self, card: ModelCard) -> bool:
        """Sizes only: checksums would add seconds to every launch."""
        if self.guid != card.guid or (self.pin and not any(map(self._is_from, card.sources))):
            return False
        try:
            return bool(self.sizes) and self.sizes == {name: (self.folder / name).stat().st_size for name in self.sizes}
        except (OSError, UnicodeError):
            return False

    def _is_from(self, source: Source) -> bool:
        """A card may have been pinned since, to the very files that are here."""
        return self.pin == source.pin or (source.pinned and {*source.sha256.values()} == {*self.sha256.values()})

    def damaged(self) -> list[str]:
        files = ((self.folder / name, digest) for name, digest in self.sha256.items())
        return [file.name for file, digest in files if not file.is_file() or sha256(file) != digest]


def read(folder: Path) -> Manifest | None:
    """None if there is none, or it is damaged, or it is some other program's."""
    try:
        stored = json.loads(read_text("manifest", folder / MANIFEST))
        if stored["guid"] and stored["format"] > FORMAT:
            raise ModelError(f"{folder} was stored by a newer release. Upgrade engine-plugin.")
        return msgspec.convert({**stored, "folder": folder}, Manifest)
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError):
        return None


def write(folder: Path, card: ModelCard, entry: str, pin: str | None = None) -> None:
    """Without a pin, there is no card elsewhere that the weights came from, so the manifest carries it."""
    files = sorted(folder.iterdir())
    stored = {
        "format": FORMAT,
        "guid": card.guid,
        "entry": entry,
        "sizes": {file.name: file.stat().st_size for file in files},
        "sha256": {file.name: sha256(file) for file in files},
        **({"pin": pin} if pin else {"card": card.table()}),
    }
    (folder / MANIFEST).write_text(json.dumps(stored, indent=1), encoding="utf-8")


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
