"""From what the developer asked for (a name, a GUID, a path or "auto") to weights on the disk."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine_plugin.core.errors import ModelError
from engine_plugin.models.card import Card
from engine_plugin.models.download import Progress, pull
from engine_plugin.models.repository import Repository
from engine_plugin.system.machine import Machine

MEMORY_SHARE = 0.25
"""The part of the machine's memory that "auto" gives one model. The rest is the game's."""


@dataclass(frozen=True)
class Choice:
    name: str
    path: Path
    reason: str


def ranked(cards: Sequence[Card], machine: Machine, vram_mb: float | None, card_mb: float = 0) -> list[Card]:
    """The models that suit the machine, best first. One that fits in `card_mb` of video memory needs no cores."""
    room = min(machine.memory_mb * MEMORY_SHARE, vram_mb or float("inf"))
    offered = sorted((card for card in cards if card.quality), key=lambda card: -card.quality)
    suited = [
        card for card in offered if card.memory_mb <= max(card_mb, room if card.min_cores <= machine.cores else 0)
    ]
    return suited or [min(offered, key=lambda card: card.memory_mb)]


def choose(
    repository: Repository,
    feature: str,
    model: str,
    machine: Machine,
    vram_mb: float | None,
    progress: Progress,
    card_mb: float = 0,
) -> Choice:
    if model == "auto":
        limits = f"{machine.cores} cores and {machine.memory_mb / 1024:.0f} GB"
        limits += f", with {card_mb:.0f} MB to spare on the graphics card" if card_mb > 0 else ""
        limits += f", within vram_mb={vram_mb:.0f}" if vram_mb else ""
        return _auto(repository, ranked(repository.cards(feature), machine, vram_mb, card_mb), limits, progress)
    path = Path(model).expanduser().absolute()
    if "/" not in model and "\\" not in model and path.suffix.lower() != ".gguf":
        try:
            card = repository.find(model, feature)
        except ModelError:
            if not path.exists():
                raise
        else:
            return Choice(card.name, pull(repository, card, progress), "chosen by name")
    return Choice(path.name, path, "chosen by path")


def forget_failures(repository: Repository) -> None:
    """Let "auto" try again for the models that it could not download."""
    for card in repository.cards():
        with contextlib.suppress(OSError):
            _note(repository, card).unlink()


def _note(repository: Repository, card: Card) -> Path:
    return repository.cache / f".{card.name}.unavailable"


def _auto(repository: Repository, cards: list[Card], limits: str, progress: Progress) -> Choice:
    here = [card for card in cards if repository.weights(card)]
    failures: dict[str, ModelError | None] = {}
    for card in cards:
        # Without this note, every offline launch would wait for the network before it used the cache.
        note = _note(repository, card)
        if here and card not in here and note.exists():
            failures[card.name] = None
            continue
        try:
            path = pull(repository, card, progress)
        except ModelError as error:
            failures[card.name] = error
            with contextlib.suppress(OSError):
                note.touch()
            continue
        reason = f"the best for {limits}"
        if failures:
            reason += (
                f" that can be had; {', '.join(failures)} could not be downloaded (retry: engine-plugin models pull)"
            )
        return Choice(card.name, path, reason)
    raise next(error for error in failures.values() if error)
