"""From what the developer asked for (a name, a GUID, a path or "auto") to weights on the disk."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine_plugin.core.errors import ModelError
from engine_plugin.core.files import absolute
from engine_plugin.core.options import GptSettings
from engine_plugin.models.card import ModelCard
from engine_plugin.models.download import pull
from engine_plugin.models.repository import Repository
from engine_plugin.models.store import Progress
from engine_plugin.system.machine import Machine

MEMORY_SHARE = 0.25
"""The part of the machine's memory that "auto" gives one model. The rest is the game's."""

_RETRY_AFTER_S = 24 * 3600


@dataclass(frozen=True)
class ModelChoice:
    name: str
    path: Path
    reason: str
    settings: GptSettings | None = None
    """Those in its card."""


def offered(repository: Repository, feature: str) -> list[ModelCard]:
    """What "auto" may pick: models that are here, and those whose download is pinned by revision and checksum."""
    cards = (card for card in repository.cards(feature) if card.quality)
    return [card for card in cards if any(source.pinned for source in card.sources) or repository.weights(card)]


def ranked(cards: Sequence[ModelCard], machine: Machine, vram_mb: float | None, card_mb: float = 0) -> list[ModelCard]:
    """The models that suit the machine, best first. One that fits in `card_mb` of video memory needs no cores."""
    room = min(machine.memory_mb * MEMORY_SHARE, vram_mb or float("inf"))
    best = sorted((card for card in cards if card.quality), key=lambda card: -card.quality)
    suited = [card for card in best if card.memory_mb <= max(card_mb, room if card.min_cores <= machine.cores else 0)]
    return suited or sorted(best, key=lambda card: card.memory_mb)[:1]


def choose(
    repository: Repository,
    feature: str,
    model: str,
    machine: Machine,
    vram_mb: float | None,
    progress: Progress,
    card_mb: float = 0,
) -> ModelChoice:
    if model == "auto":
        limits = f"{machine.cores} cores and {machine.memory_mb / 1024:.0f} GB"
        limits += f", with {card_mb:.0f} MB to spare on the graphics card" if card_mb > 0 else ""
        cards = offered(repository, feature)
        return _auto(repository, cards, ranked(cards, machine, vram_mb, card_mb), limits, vram_mb, progress)
    path = absolute(model)
    if "/" not in model and "\\" not in model and path.suffix.lower() != ".gguf":
        try:
            card = repository.find(model, feature)
        except ModelError:
            if not path.exists():
                raise
        else:
            return ModelChoice(card.name, pull(repository, card, progress), "chosen by name", card.gpt_settings())
    return ModelChoice(path.name, path, "chosen by path")


def forget_failures(repository: Repository) -> None:
    """Let "auto" try again for the models that it could not download."""
    for card in repository.cards():
        with contextlib.suppress(OSError):
            _note(repository, card).unlink()


def _note(repository: Repository, card: ModelCard) -> Path:
    return repository.cache / f".{card.name}.unavailable"


def _is_recent(note: Path) -> bool:
    return note.exists() and time.time() - note.stat().st_mtime < _RETRY_AFTER_S


def _auto(
    repository: Repository,
    cards: list[ModelCard],
    suited: list[ModelCard],
    limits: str,
    vram_mb: float | None,
    progress: Progress,
) -> ModelChoice:
    here = [card for card in cards if repository.weights(card)]
    # A game may have shipped only a model that is heavy for this machine. That is better than none.
    heavy = [card for card in here if card not in suited][:1]
    failures: dict[str, ModelError | None] = {}
    for card in suited + heavy:
        # Without this note, every launch with no network would wait for it before it used the cache.
        note = _note(repository, card)
        if here and card not in here and (repository.offline or _is_recent(note)):
            failures[card.name] = None
            continue
        try:
            path = pull(repository, card, progress, pinned_only=True)
        except ModelError as error:
            failures[card.name] = error
            if not repository.offline:
                with contextlib.suppress(OSError):
                    note.touch()
            continue
        reason = f"the best for {limits}" if card in suited else f"heavy for {limits}, but the lightest"
        if vram_mb and card.memory_mb > vram_mb:
            reason = f"the lightest, though its {card.memory_mb} MB is over vram_mb={vram_mb:.0f}"
        elif vram_mb and card in suited:
            reason += f", within vram_mb={vram_mb:.0f}"
        if failures:
            fix = "offline" if repository.offline else "retry: engine-plugin models pull"
            reason += f" that can be had; {', '.join(failures)} could not be downloaded ({fix})"
        return ModelChoice(card.name, path, reason, card.gpt_settings())
    nothing = ModelError('No pinned card has a quality, so "auto" has nothing to choose from. Name a model.')
    raise next((error for error in failures.values() if error), nothing)
