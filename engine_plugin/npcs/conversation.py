"""Characters talking among themselves."""

from engine_plugin.turn.group_queue import GroupQueue
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.services import REMARK_PRIORITY


class Conversation:
    """Made by `converse`. Each line arrives as its speaker's events. It ends if the player speaks to any of them."""

    def __init__(self, group: GroupQueue, topic: str, lines: int, *, parts: bool = False) -> None:
        """With `parts`, the group is closed at the end."""
        self.done = False
        """Whether it has ended."""
        self.lines: list[tuple[str, str]] = []
        """The name and the words of each line so far."""
        self._group, self._speakers, self._wanted, self._parts = group, list(group.members), lines, parts
        self._start = self._disturbances()
        self._next("remark", topic=topic)

    def cancel(self) -> None:
        """End it now."""
        self._turn.cancel()
        self._wanted = 0

    def _disturbances(self) -> int:
        return sum(queue.interruptions for queue in (self._group, *self._speakers))

    def _next(self, cue: str, **fields: str) -> None:
        self._speaker = self._speakers[len(self.lines) % len(self._speakers)]
        line = self._speaker.context.agent.language.prompt[cue].format(**fields)
        said = " ".join(text for _, text in self.lines)
        runner = self._group.add_for(self._speaker, lambda runner: runner.remark(line, said), REMARK_PRIORITY)
        runner.then, self._turn = self._on_line, runner.turn

    def _on_line(self, turn: Turn) -> None:
        name = self._speaker.name
        repeated = any(text == turn.reply for _, text in self.lines)  # A small model can go round in circles.
        if turn.reply:
            self.lines.append((name, turn.reply))
        busy = any(one.closed or one.current for one in (self._group, *self._speakers))
        interrupted = turn.cancelled or busy or self._disturbances() != self._start
        self.done = interrupted or repeated or not turn.reply or len(self.lines) >= self._wanted
        if not self.done:
            self._next("overheard", name=name, line=turn.reply)
        elif self._parts:
            self._group.close()
