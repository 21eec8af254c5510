"""Which cards a model goes on, and how much of it. Pure: values in, decisions out."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine_plugin.core.errors import InputError

CARD_FEATURES = ("asr", "gpt")
HEADROOM_SHARE, MIN_HEADROOM_MB = 0.15, 768
"""What stays free on a card that the game draws on. A game loads more as it is played, and Windows
answers a full card by paging, which makes every frame slow."""

_SPARE_CARD_HEADROOM_MB = 256
_RUNTIME_MB = {"cuda": 350}  # A CUDA context and cuBLAS's workspace.
_OTHER_RUNTIME_MB = 100
_WORTH_SPLITTING = 0.25  # With fewer of its layers on a card, a model gains less than the memory is worth.
_VENDORS = ("nvidia", "amd|radeon", "intel", "apple", "llvmpipe|softpipe|basic render")
_DEVICE = re.compile(r"auto|cpu|(cuda|vulkan|metal|gpu)(:\d+(,\d+)*)?")


@dataclass(frozen=True)
class GpuDevice:
    """As a model runtime sees it."""

    kind: str
    index: int
    description: str
    free_mb: float
    total_mb: float
    pci: str = ""
    integrated: bool = False

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.index}"


@dataclass(frozen=True)
class GpuSurvey:
    cards: tuple[GpuDevice, ...] = ()
    missing: str = ""
    """Why there are none, and the fix."""


@dataclass(frozen=True)
class DisplayGpu:
    """What is known of the card behind the game's GL context."""

    renderer: str = ""
    pci: str = ""


@dataclass(frozen=True)
class VramNeeds:
    layers_mb: tuple[float, ...]
    """Each layer with its share of the KV cache, in order. A model that cannot be split has one."""
    scratch_mb: float


@dataclass(frozen=True)
class DeviceShare:
    card: GpuDevice
    layers: int
    mb: float
    """The layers and scratch space."""
    with_game: bool

    @property
    def runtime_mb(self) -> float:
        return runtime_mb(self.card)


@dataclass(frozen=True)
class PlacementPlan:
    shares: tuple[DeviceShare, ...] = ()
    """In the order of their layers. The layers before them stay on the CPU."""
    total_layers: int = 0
    reason: str = ""
    insist: bool = False
    """The card was asked for by name, so work stays on it even if that costs frames."""

    @property
    def layers(self) -> int:
        return sum(share.layers for share in self.shares)

    @functools.cached_property  # The game reads it in every frame that has a job.
    def with_game(self) -> bool:
        return any(share.with_game for share in self.shares)

    @property
    def device(self) -> str:
        indices = ",".join(str(share.card.index) for share in reversed(self.shares))
        return f"{self.shares[0].card.kind}:{indices}" if self.shares else "cpu"


def check_device(feature: str, device: object) -> str:
    if not isinstance(device, str) or not _DEVICE.fullmatch(device):
        raise InputError(
            f"Unknown device {device!r}. Choose from: auto, cpu, gpu, cuda, vulkan, metal, cloud, "
            "or name cards as in 'cuda:1' or 'cuda:0,1'."
        )
    if not supports(feature, device):
        where = "the CPU or CUDA" if feature == "asr" else "the CPU"
        raise InputError(f"A {feature} model runs on {where}, not on {device!r}. Use device='auto'.")
    return device


def supports(feature: str, device: str) -> bool:
    kind = device.partition(":")[0]
    return kind in ("auto", "cpu") or feature == "gpt" or (feature == "asr" and kind in ("cuda", "gpu"))


def select(survey: GpuSurvey, device: str) -> GpuSurvey:
    """The cards that `device` allows."""
    if not survey.cards:
        return survey
    kind, _, indices = device.partition(":")
    found = ", ".join(f"{card.name} ({card.description})" for card in survey.cards)
    if kind == "auto":
        # An integrated card reads the same memory as the CPU does, and the game's frames pay for it.
        cards = [card for card in survey.cards if not card.integrated]
        return GpuSurvey(
            tuple(cards), "" if cards else f"only integrated graphics were found: {found}; try device='gpu'"
        )
    cards = [card for card in survey.cards if kind in ("gpu", card.kind)]
    if indices:
        by_index = {card.index: card for card in cards}
        wanted = dict.fromkeys(map(int, indices.split(",")))
        cards = [by_index[index] for index in wanted] if wanted.keys() <= by_index.keys() else []
    return GpuSurvey(tuple(cards), "" if cards else f"there is no {device} here; choose from {found}")


def with_game(card: GpuDevice, screen: DisplayGpu) -> bool:
    """Whether the game may be drawing on this card. In doubt it is, which costs tokens and not frames."""
    if card.pci and screen.pci:
        return _bus(card.pci) == _bus(screen.pci)
    vendors = {_vendor(card.description), _vendor(screen.renderer)}
    if None in vendors:
        return True
    if vendors == {"nvidia"} and "/" in screen.renderer:  # As in "NVIDIA GeForce RTX 3060/PCIe/SSE2".
        return screen.renderer.partition("/")[0].removeprefix("NVIDIA ") == card.description.removeprefix("NVIDIA ")
    return len(vendors) == 1


def runtime_mb(card: GpuDevice) -> float:
    return _RUNTIME_MB.get(card.kind, _OTHER_RUNTIME_MB)


def room_mb(card: GpuDevice, screen: DisplayGpu) -> float:
    shared = with_game(card, screen)
    headroom = max(MIN_HEADROOM_MB, HEADROOM_SHARE * card.total_mb) if shared else _SPARE_CARD_HEADROOM_MB
    return max(0.0, card.free_mb - headroom)


def spare_mb(cards: Sequence[GpuDevice], screen: DisplayGpu, limit_mb: float | None) -> float:
    """The largest model that one of the cards could hold."""
    limit = math.inf if limit_mb is None else limit_mb
    return max((min(limit, room_mb(card, screen)) - runtime_mb(card) for card in cards), default=0)


def plan(
    needs: VramNeeds,
    cards: Sequence[GpuDevice],
    device: str,
    screen: DisplayGpu,
    budget_mb: float,
    loading: Mapping[str, float],
) -> PlacementPlan:
    """Fill the best card from the last layer back, then the next card.

    `budget_mb` is what is left of `vram_mb`. `loading` is memory, by card, that other models are about to take.
    """
    rooms = {card: max(0.0, room_mb(card, screen) - loading.get(card.name, 0.0)) for card in cards}
    if ":" not in device:
        cards = sorted(cards, key=lambda card: (card.integrated, with_game(card, screen), -rooms[card]))
    left, left_mb = list(needs.layers_mb), budget_mb
    shares: list[DeviceShare] = []
    for card in cards:
        if shares and card.kind != shares[0].card.kind:  # One card can be listed by two runtimes.
            continue
        room, mb, count = min(rooms[card], left_mb) - runtime_mb(card), needs.scratch_mb, 0
        while left and mb + left[-1] <= room:
            mb, count = mb + left.pop(), count + 1
        if count:
            shares.insert(0, DeviceShare(card, count, mb, with_game(card, screen)))
            left_mb -= mb + runtime_mb(card)
    total, insist = len(needs.layers_mb), device != "auto"
    names = " and ".join(share.card.description for share in reversed(shares))
    if not left:
        return PlacementPlan(tuple(shares), total, f"all of it fits on {names}", insist)
    whole_mb = sum(needs.layers_mb) + needs.scratch_mb + runtime_mb(cards[0])
    free_mb = sum(rooms.values())
    limit = (
        f"vram_mb leaves {max(0.0, budget_mb):.0f} MB; raise it"
        if budget_mb <= free_mb
        else f"{free_mb:.0f} MB is free after headroom for the game; close other programs that use the card"
    )
    short = f"the model needs about {whole_mb:.0f} MB of video memory and {limit}"
    placed = total - len(left)
    if not placed or (not insist and placed < _WORTH_SPLITTING * total):
        return PlacementPlan((), total, short, insist)
    return PlacementPlan(tuple(shares), total, f"{placed} of {total} layers are on {names}: {short}", insist)


def _vendor(text: str) -> str | None:
    return next((vendor for vendor in _VENDORS if re.search(vendor, text, re.IGNORECASE)), None)


def _bus(pci: str) -> tuple[int, ...]:
    """Libraries differ in case and in the width of the domain."""
    return tuple(int(part, 16) for part in re.findall(r"[0-9a-fA-F]+", pci)[:3])
