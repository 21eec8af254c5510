"""Characters who are together."""

from collections.abc import Sequence

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.npcs.addressee import Addressee, one_line, queue_of
from engine_plugin.npcs.conversation import Conversation
from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.group_queue import GroupQueue
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.queue import TurnQueue

_INSTEAD = {
    "npcs": "Make another group.",
    **dict.fromkeys(("state", "facts", "persona", "manner", "private"), "Set it for each of group.npcs."),
}


class Group(Addressee):
    """Made by `Engine.group`. The one addressed or best placed answers each line, and the others overhear it.

    Its members never speak at once. What goes through a member's own methods is not overheard.
    """

    def __init__(self, npcs: Sequence[NPC]) -> None:
        self._group = GroupQueue([queue_of(npc) for npc in npcs])
        super().__init__(self._group)

    def __setattr__(self, name: str, value: object) -> None:
        checks.assignable(name, _INSTEAD)
        super().__setattr__(name, value)

    @property
    def npcs(self) -> tuple[NPC, ...]:
        """Its members. One that is closed has left."""
        return tuple(member.context.npc for member in self._group.members)

    @property
    def focus(self) -> NPC | None:
        """Who answers unless another is addressed or is clearly better placed: the last to speak, or whom you set it
        to, such as the one that the player faces.
        """
        return self._group.focus.npc if self._group.focus else None

    @focus.setter
    def focus(self, npc: NPC | None) -> None:
        self._group.look_at(None if npc is None else self._member(npc).context)

    def say(self, npc: NPC, text: str) -> Turn:
        """Have a member speak these very words, for all to hear."""
        member, line = self._member(npc), one_line("text", text)
        member.context.scripted += 1
        return self._group.add_for(member, lambda runner: runner.say(line)).turn

    def notice(self, text: str) -> None:
        """Have every member remember that this has happened."""
        self._group.check_open()
        for npc in self.npcs:
            npc.notice(text)

    def converse(self, topic: str, lines: int = 4) -> Conversation:
        """Have the members take turns on `topic`, at low priority, until the player breaks in or a line repeats."""
        return begin_conversation(self, topic, lines, parts=False)

    def close(self) -> None:
        """Cancel its turns and part its members, who go on as before."""
        self._dismiss()
        self._group.close()

    def __repr__(self) -> str:
        return f"<Group {', '.join(npc.name for npc in self.npcs)}>"

    def _member(self, npc: NPC) -> TurnQueue:
        self._group.check_open()
        if npc not in self.npcs:
            raise InputError(f"Expected one of {self!r}, not {checks.shown(npc)}.")
        return queue_of(npc)


def begin_conversation(group: Group, topic: str, lines: int, *, parts: bool) -> Conversation:
    queue = queue_of(group)
    assert isinstance(queue, GroupQueue)
    queue.check_open()
    if len(queue.members) < 2:
        raise InputError("A conversation takes two or more different characters. For one, use remark().")
    return Conversation(queue, checks.text("topic", topic, empty=False), checks.integer("lines", lines, 1), parts=parts)
