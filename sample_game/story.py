"""Ties the quest to the characters: what they can do, what they know as it goes on, and what they react to."""

import functools
from collections.abc import Callable
from typing import Literal

import engine_plugin as ep
from sample_game.quest import ITEMS, Outcome
from sample_game.world import World

_AT_THE_GATE = 1.2
"""How near to it a player must come for Aldric to think that they are trying it."""


class Story:
    def __init__(self, ai: ep.Engine, world: World, last_line: Callable[[], str]) -> None:
        self._ai, self._world, self._quest = ai, world, world.quest
        self._mira, self._brom, self._aldric = (ai.npcs[name] for name in ("Mira", "Brom", "Aldric"))
        self.inn = ai.group([self._mira, self._brom])
        self._followed: object = None
        self._add_actions(last_line)
        self._mira.on("answer", self._on_gossip)
        ai.state["the player carries"] = lambda: [ITEMS[item] for item in self._quest.items] or None
        for npc in ai.npcs.values():
            npc.trigger(name="take_offence")(functools.partial(npc.state.update, mood="offended by the player"))

    def update(self) -> None:
        world, quest = self._world, self._quest
        if quest.objective != self._followed:
            self._followed = quest.objective
            self._follow()
        if world.at_fire and self._once("singed"):
            self._mira.notice("The player stood too close to the campfire, and singed a boot.", react=True)
        pushes = not quest.gate_open and world.player.z < _AT_THE_GATE - world.scene["radius"]
        if pushes and self._once("rattled the gate"):
            self._aldric.notice("The player rattled the locked gate.", react=True)
        if quest.lantern_hung and self._once("lantern seen"):
            self.inn.notice("A lantern was lit at the gate.")
        if quest.won and self._once("left"):
            self._aldric.say("Safe road, traveller. And mind the wolves!")

    def resume(self) -> None:
        """After a load."""
        self._followed = None

    def company_of(self, npc: ep.NPC) -> ep.NPC | ep.Group:
        at_inn = self._world.at_inn
        return self.inn if len(at_inn) > 1 and npc.name in at_inn else npc

    def meet(self, npc: ep.NPC) -> None:
        """The player has come near."""
        npc.prepare()
        if self.company_of(npc) is self.inn:
            if self._once("overheard the inn"):
                self.inn.converse("Aldric and his poems", lines=3)
        elif not npc.history:
            npc.say(self._world.actors[npc.name].data["greeting"])
        elif npc is self._mira and "cider" in self._quest.items and self._once("asked about the cider"):
            npc.ask("Is that cider for you, love, or for Brom?", ["the player", "Brom"])

    def _on_gossip(self, answer: ep.Event) -> None:
        if answer.text:
            self._mira.facts.add(f"The cider that Mira sold is for {answer.text}.")

    def _once(self, flag: str) -> bool:
        """A flag is in the save, so this holds over a load."""
        is_new = flag not in self._ai.flags
        self._ai.flags.add(flag)
        return is_new

    def _add_actions(self, last_line: Callable[[], str]) -> None:
        """The phrases that ask for each are in the character files, under the function's name."""
        quest = self._quest

        @self._mira.action(aliases={"cider": ["drink", "mug"], "bread": ["loaf", "food"]})
        def order(item: Literal["cider", "bread"]) -> str:
            """Serve the player food or drink."""
            return _told(quest.order(item))

        @self._brom.action
        def sell(item: Literal["sword", "shield"]) -> str:
            """Sell the player an item."""
            return _told(quest.sell(item))

        @self._brom.action
        def trade() -> str:
            """Trade the lantern for cider."""
            return _told(quest.trade())

        @self._aldric.action
        def give_lantern() -> str:
            """Take a lantern from the player."""
            return _told(quest.give_lantern())

        @self._aldric.action
        def open_gate(password: str = "") -> str:
            """Open the gate."""
            return _told(quest.open_gate(password))

        @self._aldric.action
        def give_password() -> str:
            return _told(quest.open_gate(last_line()))

    def _follow(self) -> None:
        """All of this follows from the quest."""
        ai, quest = self._ai, self._quest
        flags = {
            "lantern_hung": quest.secret_available,
            "gate_dark": not quest.lantern_hung,
            "lantern_unsold": not quest.traded,
        }
        ai.flags = (ai.flags - flags.keys()) | {name for name, raised in flags.items() if raised}
        if quest.gate_open:
            gate = "The gate is open, so anyone may leave."
        elif quest.lantern_hung:
            gate = "The gate is shut until someone tells Aldric the password."
        else:
            gate = "The gate is shut because Aldric has no lantern, and Aldric will not open it in the dark."
        ai.facts.add(gate, key="gate")
        self._brom.state["place"] = "at the inn, drinking cider" if quest.lantern_hung else None


def _told(outcome: Outcome) -> str:
    if not outcome.ok:
        raise ep.Refused(outcome.text)
    return outcome.text
