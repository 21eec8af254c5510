"""What models there are, and what each needs, from their cards alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from engine_plugin.core import checks
from engine_plugin.gpu.placement import supports
from engine_plugin.models.card import SOURCE_FORMATS, ModelCard
from engine_plugin.models.repository import Repository

_LOCAL = "cpu", "cuda", "vulkan", "metal"


@dataclass(frozen=True)
class ModelInfo:
    """One entry of `ai.models()`. A model that runs both on this machine and in the cloud has one for each."""

    name: str
    """What to pass as `model=`."""
    guid: str
    """An identifier that stays the same if the model is renamed. `model=` takes it too."""
    feature: str
    """What it does: "asr" hears, "gpt" writes, "tts" speaks and "embed" compares texts."""
    licence: str
    """The licence of its weights, as its card gives it."""
    languages: tuple[str, ...]
    """Language codes, such as "en". Empty if its card does not say."""
    locations: tuple[str, ...]
    """The kinds of `device` that it can run on, whether or not this machine has them."""
    vram_mb: int = 0
    """The memory that it needs, on a graphics card or off it."""
    needs_download: bool = False
    """True if no whole copy is on this machine."""
    url: str | None = None
    """Where it runs in the cloud, or None."""
    request_body: dict[str, Any] | None = field(default=None, hash=False)
    """The JSON fields that its card adds to each request to `url`, or None."""


def query(
    repository: Repository,
    feature: str | None = None,
    model: str | None = None,
    vram_mb: float | None = None,
    location: str | None = None,
    language: str | None = None,
) -> list[ModelInfo]:
    """Each argument that is given narrows the list."""
    if feature is not None:
        checks.choice("feature", feature, SOURCE_FORMATS)
    places = {*_LOCAL, "cloud"}
    if location is not None:
        kind = checks.choice("location", checks.text("location", location).partition(":")[0], (*_LOCAL, "gpu", "cloud"))
        places = set(_LOCAL[1:]) if kind == "gpu" else {kind}
    spoken = None if language is None else _language(checks.text("language", language, empty=False))
    room = math.inf if vram_mb is None else checks.number("vram_mb", vram_mb, 0)
    cards = repository.cards(feature) if model is None else [repository.find(checks.text("model", model), feature)]
    return [
        entry
        for card in cards
        for entry in _entries(repository, card)
        if entry.vram_mb <= room and places & {*entry.locations} and spoken in (None, *map(_language, entry.languages))
    ]


def _language(code: str) -> str:
    """A system gives the player's locale as "en_US" or "en-US"."""
    return code.strip().casefold().replace("_", "-").partition("-")[0]


def _entries(repository: Repository, card: ModelCard) -> Iterator[ModelInfo]:
    shared = card.name, card.guid, card.feature, card.licence, card.languages
    if card.local:
        locations = tuple(device for device in _LOCAL if supports(card.feature, device))
        yield ModelInfo(*shared, locations, card.memory_mb, needs_download=repository.weights(card) is None)
    if card.url:
        yield ModelInfo(*shared, ("cloud",), url=card.url, request_body=card.request_body)
