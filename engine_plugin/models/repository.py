"""Which models exist, and which of them are on this disk. Never touches the network."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from engine_plugin.core import checks
from engine_plugin.core.errors import ModelError
from engine_plugin.models.card import Card, normal_guid, read_card

MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1

_HERE = Path(__file__).parent
# A wheel carries the cards inside the package; a checkout has them at its root.
_OUR_CARDS = _HERE / "cards" if (_HERE / "cards").is_dir() else _HERE.parent.parent / "models"


@dataclass(frozen=True)
class ModelInfo:
    name: str
    guid: str
    feature: str
    licence: str
    vram_mb: int
    """The memory that it needs, wherever it runs."""
    needs_download: bool


class Repository:
    """The game's folders first, then our cards and the user's cache."""

    def __init__(self, model_dirs: Iterable[Path] = ()) -> None:
        self.model_dirs = list(model_dirs)
        root = os.environ.get("ENGINE_PLUGIN_CACHE") or platformdirs.user_cache_dir("engine-plugin", False)
        self.cache = Path(root).expanduser().absolute() / "models"

    def cards(self, feature: str | None = None) -> list[Card]:
        found: dict[str, Card] = {}
        for folder in [*self.model_dirs, _OUR_CARDS]:
            if not folder.is_dir():
                raise ModelError(f"The model folder {folder} does not exist. Check model_dirs.")
            for card in map(read_card, sorted(folder.glob("*.toml"))):
                found.setdefault(card.name.casefold(), card)
        cards = [card for card in found.values() if feature in (None, card.feature)]
        return sorted(cards, key=lambda card: (card.feature, card.memory_mb))

    def find(self, key: str, feature: str | None = None) -> Card:
        """The card with this name or GUID."""
        cards = self.cards()
        for card in cards:
            if key.casefold() == card.name.casefold() or normal_guid(key) == card.guid:
                if feature not in (None, card.feature):
                    raise ModelError(f"{card.name} is a model for {card.feature}. Choose one for {feature}.")
                return card
        names = [card.name for card in cards if feature in (None, card.feature)]
        raise ModelError(f"No model is named {key!r}. {checks.suggest(key, names)}")

    def describe(self, card: Card) -> ModelInfo:
        missing = self.weights(card) is None
        return ModelInfo(card.name, card.guid, card.feature, card.licence, card.memory_mb, missing)

    def weights(self, card: Card) -> Path | None:
        """The file or folder to load, or None if no complete copy is here."""
        for root in [*self.model_dirs, self.cache]:
            if path := _complete(root / card.name, card):
                return path
        return None


def write_manifest(folder: Path, card: Card, entry: str) -> None:
    sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
    manifest = {"format": MANIFEST_FORMAT, "guid": card.guid, "entry": entry, "sizes": sizes}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _complete(folder: Path, card: Card) -> Path | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > MANIFEST_FORMAT:
            raise ModelError(f"{folder} was stored by a newer release. Upgrade engine-plugin.")
        whole = all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items())
        return folder / str(manifest["entry"]) if whole and manifest["guid"] == card.guid else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
