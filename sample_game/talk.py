"""All that the sample does with the plugin's characters."""

import sys
from pathlib import Path
from typing import Any

import engine_plugin as ep
from sample_game.actor import mumble
from sample_game.cards import BLUE, GOLD, GREY, RED, Lines
from sample_game.notices import Notices
from sample_game.world import World


class Talk:
    def __init__(self, ai: ep.Engine, world: World, notices: Notices) -> None:
        self.partner: ep.NPC | None = None
        self.turn: ep.Turn | None = None
        self.timings: dict[str, float] = {}
        """Those of the last turn that was answered."""
        self._ai, self._world, self._notices = ai, world, notices
        self._loading: dict[str | None, str] = {}
        self._states: dict[str, Any] = {}
        self._npcs = {
            name: ai.npc(name, actor.data["persona"], actor.data["knows"]) for name, actor in world.actors.items()
        }
        ai.on("progress", self._on_progress)
        ai.on("error", lambda event: notices.fail(event.text))
        for npc in self._npcs.values():
            npc.on("done", self._on_done)

    def update(self) -> None:
        """Once a frame, after the player has moved."""
        self.face(self._world.nearest())
        for name, actor in self._world.actors.items():
            actor.speaking = name == self.speaker
            actor.mouth = mumble(actor.age_s) if actor.speaking else {}

    def save(self) -> dict[str, Any]:
        """Each character's JSON state, by name."""
        return self._states

    def load(self, states: dict[str, Any]) -> None:
        """Takes what `save` gave. To refuse it, raise an `ep.Error` with nothing changed."""
        self._states = states

    def face(self, name: str | None) -> None:
        """Walking away ends the conversation."""
        npc = self._npcs[name] if name else None
        if npc is not self.partner:
            if self.partner:
                self.partner.interrupt()
            if npc:
                print(f"You are near {npc.name}.", flush=True)
            self.partner, self.turn = npc, None

    def press(self) -> None:
        if self.partner:
            self.turn, self._notices.problem = self.partner.listen(), ""

    def release(self) -> None:
        if self.partner:
            self.partner.stop_listening()

    def say(self, line: str | Path) -> None:
        """Typed text, or a recording."""
        if self.partner:
            self.partner.interrupt()
            self.turn = self.partner.hear(line) if isinstance(line, Path) else self.partner.tell(line)
            self._notices.problem = ""

    @property
    def listening(self) -> bool:
        return bool(self.partner and self.partner.listening)

    @property
    def busy(self) -> bool:
        """A script waits for this to end before its next line."""
        return bool(self.turn and not self.turn.done)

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
        return (*lines, (self._notices.problem, RED)) if self._notices.problem else tuple(lines)

    def _on_progress(self, event: ep.Event) -> None:
        if not self._loading.get(event.feature, "").startswith(event.text):
            print(event.text, file=sys.stderr)
        share = f" {event.fraction:.0%}" if event.fraction is not None and event.fraction < 1 else ""
        self._loading[event.feature] = event.text + share

    def _on_done(self, event: ep.Event) -> None:
        turn = event.turn
        if self.partner and not turn.cancelled and not turn.error:
            print(f"You: {turn.heard}\n{self.partner.name}: {turn.reply}" if turn.heard else "Nothing was heard.")
            sys.stdout.flush()
            if turn.reply:
                self.timings = turn.timings
                self._world.quest.meet(self.partner.name)
