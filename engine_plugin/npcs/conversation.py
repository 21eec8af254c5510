"""Characters talking among themselves."""

from collections.abc import Sequence

from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.handle import Turn


class Conversation:
    """Made by `Engine.converse`. Each line arrives as its speaker's events. It ends if the player speaks to either."""

    def __init__(self, speakers: Sequence[NPC], topic: str, lines: int) -> None:
        self.done = False
        self.lines: list[tuple[str, str]] = []
        """The name and the words of each line so far."""
        self._speakers, self._wanted = speakers, lines
        self._heard = [len(npc._agent.history) for npc in speakers]
        self._next(speakers[0]._agent.language.prompt["remark"].format(topic=topic))

    def cancel(self) -> None:
        self._turn.cancel()
        self._wanted = 0

    def _next(self, cue: str) -> None:
        runner = self._speaker._muse(cue, " ".join(text for _, text in self.lines))
        runner.then, self._turn = self._on_line, runner.turn

    @property
    def _speaker(self) -> NPC:
        return self._speakers[len(self.lines) % len(self._speakers)]

    def _on_line(self, turn: Turn) -> None:
        name = self._speaker.name
        repeated = any(text == turn.reply for _, text in self.lines)  # A small model can go round in circles.
        if turn.reply:
            self.lines.append((name, turn.reply))
        interrupted = any(
            npc._queue.closed or npc._turn or any(past.heard for past in npc._agent.history[start:])
            for npc, start in zip(self._speakers, self._heard, strict=True)
        )
        self.done = turn.cancelled or interrupted or repeated or not turn.reply or len(self.lines) >= self._wanted
        if not self.done:
            self._next(self._speaker._agent.language.prompt["overheard"].format(name=name, line=turn.reply))
