"""All that the sample does with the plugin's characters."""

import sys
from pathlib import Path
from typing import Any

import engine_plugin as ep
from sample_game.hud import BLUE, GOLD, GREY, RED, Lines


class Talk:
    def __init__(self, ai: ep.Engine, characters: list[dict[str, Any]]) -> None:
        self.partner: ep.NPC | None = None
        self.turn: ep.Turn | None = None
        self.problem = ""
        self._ai = ai
        self._loading: dict[str | None, str] = {}
        self._npcs = {one["name"]: ai.npc(one["name"], one["persona"], one["knows"]) for one in characters}
        ai.on("progress", self._on_progress)
        ai.on("error", self._on_error)
        for npc in self._npcs.values():
            npc.on("done", self._on_done)

    def face(self, name: str | None) -> None:
        """Walking away ends the conversation."""
        npc = self._npcs.get(name)
        if npc is not self.partner:
            if self.partner:
                self.partner.interrupt()
            if npc:
                print(f"You are near {npc.name}.", flush=True)
            self.partner, self.turn = npc, None

    def press(self) -> None:
        if self.partner:
            self.turn, self.problem = self.partner.listen(), ""

    def release(self) -> None:
        if self.partner:
            self.partner.stop_listening()

    def say(self, line: str | Path) -> None:
        """Typed text, or a recording."""
        if self.partner:
            self.partner.interrupt()
            self.turn = self.partner.hear(line) if isinstance(line, Path) else self.partner.tell(line)
            self.problem = ""

    @property
    def listening(self) -> bool:
        return bool(self.partner and self.partner.listening)

    @property
    def speaker(self) -> str | None:
        return self.partner.name if self.partner and self.turn and self.turn.reply and not self.turn.done else None

    def dialogue(self) -> Lines:
        turn = self.turn
        if not turn or not self.partner:
            return ()
        if turn.done and not turn.heard:
            return () if turn.error else (("Nothing was heard.", GREY),)
        heard = (f"You: {turn.heard or '…'}", BLUE)
        if self.listening or not turn.heard or (turn.done and not turn.reply):
            return (heard,)
        return heard, (f"{self.partner.name}: {turn.reply or '…'}", GOLD)

    def status(self) -> Lines:
        lines = [] if self._ai.ready else [(text, GREY) for text in self._loading.values()]
        return (*lines, (self.problem, RED)) if self.problem else tuple(lines)

    def _on_progress(self, event: ep.Event) -> None:
        if not self._loading.get(event.feature, "").startswith(event.text):
            print(event.text, file=sys.stderr)
        share = f" {event.fraction:.0%}" if event.fraction is not None and event.fraction < 1 else ""
        self._loading[event.feature] = event.text + share

    def _on_error(self, event: ep.Event) -> None:
        self.problem = event.text
        print(event.text, file=sys.stderr)

    def _on_done(self, event: ep.Event) -> None:
        turn = event.turn
        if self.partner and not turn.cancelled and not turn.error:
            print(f"You: {turn.heard}\n{self.partner.name}: {turn.reply}" if turn.heard else "Nothing was heard.")
            sys.stdout.flush()
