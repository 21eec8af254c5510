"""Ties the quest to the characters: what they can do, and what they know as it goes on."""

from collections.abc import Callable
from typing import Literal

import engine_plugin as ep
from sample_game.quest import Outcome, Quest


def add_actions(npcs: dict[str, ep.NPC], quest: Quest, last_line: Callable[[], str]) -> None:
    """The phrases that ask for each are in the character files, under the function's name."""

    @npcs["Mira"].action(aliases={"cider": ["drink", "mug"], "bread": ["loaf", "food"]})
    def order(item: Literal["cider", "bread"]) -> str:
        """Serve the player food or drink."""
        return _told(quest.order(item))

    @npcs["Brom"].action
    def sell(item: Literal["sword", "shield"]) -> str:
        """Sell the player an item."""
        return _told(quest.sell(item))

    @npcs["Brom"].action
    def trade() -> str:
        """Trade the lantern for cider."""
        return _told(quest.trade())

    @npcs["Aldric"].action
    def give_lantern() -> str:
        """Take a lantern from the player."""
        return _told(quest.give_lantern())

    @npcs["Aldric"].action
    def open_gate(password: str = "") -> str:
        """Open the gate."""
        return _told(quest.open_gate(password))

    @npcs["Aldric"].action
    def give_password() -> str:
        return _told(quest.open_gate(last_line()))


def follow(ai: ep.Engine, quest: Quest) -> None:
    """All of this follows from the quest, so it needs no saving."""
    flags = {
        "lantern_hung": quest.secret_available,
        "gate_dark": not quest.lantern_hung,
        "lantern_unsold": not quest.traded,
    }
    ai.flags.clear()
    ai.flags.update(name for name, raised in flags.items() if raised)
    if quest.gate_open:
        gate = "The gate is open, so anyone may leave."
    elif quest.lantern_hung:
        gate = "The gate is shut until someone tells Aldric the password."
    else:
        gate = "The gate is shut because Aldric has no lantern, and Aldric will not open it in the dark."
    ai.facts.add(gate, key="gate")


def _told(outcome: Outcome) -> str:
    if not outcome.ok:
        raise ep.Refused(outcome.text)
    return outcome.text
