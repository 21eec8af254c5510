"""The file that marks a model's folder as whole, and says what to load in it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.text_files import read_text
from engine_plugin.models.card import MANIFEST, ModelCard, Table, from_table, inside

FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    folder: Path
    guid: str
    entry: Path
    sizes: dict[Path, int]
    sha256: dict[Path, str]
    pin: str | None
    """That of the source which it was downloaded from."""
    card: Table | None
    """A model that was imported or exported carries its card."""

    def holds(self, card: ModelCard) -> bool:
        """Sizes only: checksums would add seconds to every launch."""
        if self.guid != card.guid or (self.pin and self.pin not in [source.pin for source in card.sources]):
            return False
        try:
            return bool(self.sizes) and all(file.stat().st_size == size for file, size in self.sizes.items())
        except OSError:
            return False

    def damaged(self) -> list[str]:
        return [file.name for file, digest in self.sha256.items() if not file.is_file() or sha256(file) != digest]

    def own_card(self) -> ModelCard | None:
        try:
            return from_table(self.card, self.folder) if self.card else None
        except InputError as error:
            raise ModelError(f"The model card in {self.folder / MANIFEST} is invalid: {error}") from None


def read(folder: Path) -> Manifest | None:
    """None if there is none, or it is damaged, or it is some other program's."""
    try:
        stored = json.loads(read_text("manifest", folder / MANIFEST))
        if stored["guid"] and stored["format"] > FORMAT:
            raise ModelError(f"{folder} was stored by a newer release. Upgrade engine-plugin.")
        sizes, digests = (
            {folder / inside("file", name): value for name, value in table.items()}
            for table in (stored["sizes"], stored.get("sha256", {}))
        )
        entry, card = folder / inside("entry", stored["entry"]), dict(stored.get("card") or {})
        return Manifest(folder, stored["guid"], entry, sizes, digests, stored.get("pin"), card or None)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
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
