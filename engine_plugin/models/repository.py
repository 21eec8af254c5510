"""Which models exist, and which of them are on this disk. Never touches the network."""

import contextlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import platformdirs

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.files import absolute
from engine_plugin.models import manifest, nvigi
from engine_plugin.models.card import MANIFEST, ModelCard, from_table, normal_guid, read_card

_HERE = Path(__file__).parent
# A wheel carries the cards inside the package; a checkout has them at its root.
_OUR_CARDS = _HERE / "cards" if (_HERE / "cards").is_dir() else _HERE.parent.parent / "models"
_OFFLINE_VARIABLES = "ENGINE_PLUGIN_OFFLINE", "HF_HUB_OFFLINE"


def cache_folder() -> Path:
    return absolute(os.environ.get("ENGINE_PLUGIN_CACHE") or platformdirs.user_cache_dir("engine-plugin", False))


class Repository:
    """The game's folders first, then the user's cache and our cards. Each call reads the disk afresh."""

    def __init__(self, model_dirs: Iterable[Path] = (), *, offline: bool = False) -> None:
        self.model_dirs = list(model_dirs)
        self.cache = cache_folder() / "models"
        self.offline = offline or any(
            os.environ.get(name, "").lower() in ("1", "true", "yes", "on") for name in _OFFLINE_VARIABLES
        )

    def cards(self, feature: str | None = None) -> list[ModelCard]:
        cards = [card for card in self._index().cards if feature in (None, card.feature)]
        return sorted(cards, key=lambda card: (card.feature, card.memory_mb))

    def find(self, key: str, feature: str | None = None) -> ModelCard:
        """The card with this name or GUID."""
        if card := self.look_up(key, feature):
            return card
        raise ModelError(f"No model is named {key!r}. {checks.suggest(key, [one.name for one in self.cards(feature)])}")

    def look_up(self, key: str, feature: str | None = None) -> ModelCard | None:
        card = self._index().get(key)
        if card and feature not in (None, card.feature):
            raise ModelError(f"{card.name} is a model for {card.feature}. Choose one for {feature}.")
        return card

    def weights(self, card: ModelCard) -> Path | None:
        """The file or folder to load, or None if no complete copy is here."""
        if card.weights and (own := card.folder / card.weights).exists():
            return own
        stored = self.stored(card)
        return stored.folder / stored.entry if stored else None

    def stored(self, card: ModelCard) -> manifest.Manifest | None:
        """A complete copy that was downloaded, imported or exported."""
        folders = [card.folder, *(root / card.name for root in [*self.model_dirs, self.cache])]
        return next((found for found in map(manifest.read, folders) if found and found.holds(card)), None)

    def _index(self) -> "_Index":
        try:
            return _Index(self._scan())
        except InputError as error:
            raise ModelError(str(error)) from None

    def _scan(self) -> Iterator[ModelCard | nvigi.UnsupportedModel]:
        for folder in self.model_dirs:
            if not folder.is_dir():
                raise ModelError(f"The model folder {folder} does not exist. Check model_dirs.")
            yield from _written(folder)
            for path in sorted(folder.glob(f"*/{MANIFEST}")):
                yield from _carried(path)
            yield from nvigi.scan(folder)
        for path in sorted(self.cache.glob(f"*/{MANIFEST}")):
            with contextlib.suppress(InputError, ModelError):  # Another game, on a newer release, may share the cache.
                yield from _carried(path)
        yield from _written(_OUR_CARDS)


def _written(folder: Path) -> Iterator[ModelCard]:
    # macOS and editors leave hidden files of their own beside a card.
    return (read_card(path) for path in sorted(folder.glob("*.[tT][oO][mM][lL]")) if not path.name.startswith("."))


def _carried(path: Path) -> Iterator[ModelCard]:
    if (found := manifest.read(path.parent)) and found.card:
        yield from_table(f"The model card in {path}", found.card, path.parent)


class _Index:
    """The first card with a name hides later ones, except that a local and a cloud card for one model are joined."""

    def __init__(self, found: Iterable[ModelCard | nvigi.UnsupportedModel]) -> None:
        self.cards: list[ModelCard] = []
        self._places: dict[str, int] = {}
        self._foreign: dict[str, nvigi.UnsupportedModel] = {}
        for card in found:
            self._add(card)

    def _add(self, card: ModelCard | nvigi.UnsupportedModel) -> None:
        name = _key(card.name)
        if isinstance(card, nvigi.UnsupportedModel):
            self._foreign[name] = self._foreign[card.guid] = card
            return
        place = self._places.get(name, self._places.get(card.guid))
        if place is not None and (both := _joined(self.cards[place], card)):
            self.cards[place] = both
        elif name in self._places:
            return
        else:
            place = len(self.cards)
            self.cards.append(card)
        self._places.setdefault(name, place)
        self._places.setdefault(card.guid, place)

    def get(self, text: str) -> ModelCard | None:
        key = _key(text)
        if key not in self._places and (foreign := self._foreign.get(key)):
            key = _key(foreign.name)
            if key not in self._places:
                raise ModelError(
                    f"{foreign.name}, in {foreign.folder}, is for a runtime that only NVIGI has. Its GGUF language "
                    "models, cloud cards and Whisper models can be used. See: engine-plugin models list"
                )
        return self.cards[self._places[key]] if key in self._places else None


def _key(text: str) -> str:
    return normal_guid(text) or unicodedata.normalize("NFC", text).casefold()


def _joined(first: ModelCard, second: ModelCard) -> ModelCard | None:
    local, cloud = (first, second) if first.local else (second, first)
    if first.feature != second.feature or not local.local or local.url or cloud.local:
        return None
    return msgspec.structs.replace(local, url=cloud.url, request_body=cloud.request_body)
