"""The quest's rules. Pure: the characters' actions call them, and the picture is drawn from the state."""

import copy
import difflib
import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

PASSWORD = "silver heron"
PRICES = {"cider": 3, "bread": 2, "sword": 40, "shield": 25}
ITEMS = {
    "cider": "a mug of cider",
    "bread": "a loaf of bread",
    "sword": "a sword",
    "shield": "a shield",
    "lantern": "a lantern",
}

_LIKENESS = 0.8


class Outcome(NamedTuple):
    ok: bool
    text: str
    """One sentence on what happened, or on why it did not."""


@dataclass
class Quest:
    coins: int = 30
    items: list[str] = field(default_factory=list)
    met: list[str] = field(default_factory=list)
    """Who has answered the player. It only moves the objective on: no action needs it."""
    traded: bool = False
    lantern_hung: bool = False
    gate_open: bool = False
    won: bool = False

    def order(self, item: Literal["cider", "bread"]) -> Outcome:
        """Mira's."""
        return self._buy(item)

    def sell(self, item: Literal["sword", "shield"]) -> Outcome:
        """Brom's."""
        return self._buy(item)

    def trade(self) -> Outcome:
        """Brom's."""
        if self.traded:
            return Outcome(False, "Brom has already traded away the only lantern.")
        if "cider" not in self.items:
            return Outcome(False, "The player has no cider to trade for the lantern.")
        self.items[self.items.index("cider")] = "lantern"
        self.traded = True
        return Outcome(True, "Brom took the cider and gave the player the lantern.")

    def give_lantern(self) -> Outcome:
        """Aldric's."""
        if self.lantern_hung:
            return Outcome(False, "The lantern already hangs by the gate.")
        if "lantern" not in self.items:
            return Outcome(False, "The player has no lantern to give.")
        self.items.remove("lantern")
        self.lantern_hung = True
        return Outcome(True, "Aldric lit the lantern and hung it by the gate.")

    def open_gate(self, password: str) -> Outcome:
        """Aldric's."""
        if self.gate_open:
            return Outcome(False, "The gate is already open.")
        if not self.lantern_hung:
            return Outcome(False, "Aldric will not open the gate in the dark, without a lantern.")
        if not is_password(password):
            return Outcome(False, "The player has not given the right password, so the gate stays shut.")
        self.gate_open = True
        return Outcome(True, "The password was right, and Aldric opened the gate.")

    def meet(self, name: str) -> None:
        if name not in self.met:
            self.met.append(name)

    def leave(self) -> None:
        """The player has walked out of the village."""
        self.won = self.gate_open

    @property
    def secret_available(self) -> bool:
        """Whether Mira will tell the password."""
        return self.lantern_hung

    @property
    def objective(self) -> str:
        steps = (
            (self.won, "You are on the road."),
            (self.gate_open, "Walk through the gate."),
            (self.lantern_hung, "Ask Mira for the password, and say it to Aldric."),
            (self.traded, "Give the lantern to Aldric, at the gate."),
            ("cider" in self.items, "Offer Brom the cider for his lantern."),
            ("Mira" in self.met, "Aldric needs a lantern. Order what Brom would trade one for."),
        )
        return next((text for reached, text in steps if reached), "Ask Mira, by the inn, why the gate is shut.")

    @property
    def epilogue(self) -> tuple[str, ...]:
        armed = next((item for item in ("sword", "shield") if item in self.items), None)
        return (
            "Behind you, Aldric sits down under his new lantern and finishes a poem.",
            "Brom stays at the inn for a second cider, and then a third.",
            "By morning Mira has told all Emberwick your story, and improved it.",
            f"The wolves see your {armed}, and think better of it." if armed else "You outrun the wolves, only just.",
            f"You reach Harrowgale at dawn, with {self.coins} gold{' and breakfast' * ('bread' in self.items)}.",
        )

    @property
    def inventory(self) -> list[str]:
        return [f"{self.coins} gold", *self.items]

    def save(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def load(cls, state: object) -> Self:
        """Raises ValueError for a state that is malformed, or from which the quest cannot be won."""
        fresh = asdict(cls())
        if not isinstance(state, dict) or state.keys() != fresh.keys():
            raise ValueError(f"the quest must have exactly {', '.join(fresh)}")
        for one in fields(cls):
            if type(state[one.name]) is not type(fresh[one.name]):
                raise ValueError(f"the quest's {one.name} has the wrong type")
        if not all(isinstance(name, str) for name in state["items"] + state["met"]):
            raise ValueError("the quest's items and met must hold names")
        quest = cls(**copy.deepcopy(state))
        if (
            not quest.traded >= quest.lantern_hung >= quest.gate_open >= quest.won
            or ("lantern" in quest.items) != (quest.traded and not quest.lantern_hung)
            or len(ITEMS.keys() & set(quest.items)) != len(quest.items)
            or quest.coins < quest._reserve
        ):
            raise ValueError("the quest is in a state that play cannot reach")
        return quest

    @property
    def _reserve(self) -> int:
        """The gold without which the quest could not be won."""
        return 0 if self.traded or "cider" in self.items else PRICES["cider"]

    def _buy(self, item: str) -> Outcome:
        price, thing = PRICES[item], ITEMS[item]
        if item in self.items:
            return Outcome(False, f"The player already has {thing}.")
        if price > self.coins:
            return Outcome(False, f"The player cannot pay {price} gold for {thing}, having only {self.coins}.")
        if item != "cider" and self.coins - price < self._reserve:
            return Outcome(False, f"The player cannot spare {price} gold for {thing}, and still pay for cider.")
        self.coins -= price
        self.items.append(item)
        return Outcome(True, f"The player bought {thing} for {price} gold.")


def is_password(said: str) -> bool:
    """Speech recognition writes "Silver Herron", "silver herring" or "silverheron", often inside a sentence."""
    words = re.findall(r"[a-z]+", said.lower().replace("'", ""))
    first, second = PASSWORD.split()
    for start in range(len(words)):
        for run in ("".join(words[start : start + count]) for count in (1, 2, 3)):
            # Each half must match by itself, or "silver" and any short word would do.
            if _alike(run[: len(first)], first) and _alike(run[len(first) :], second):
                return True
    return False


def _alike(heard: str, word: str) -> bool:
    def sound(text: str) -> str:
        return re.sub(r"(.)\1+", r"\1", re.sub(r"[aeiouy]+", "a", re.sub(r"ng$", "n", text)))

    return sound(heard) == sound(word) or difflib.SequenceMatcher(None, heard, word).ratio() > _LIKENESS
