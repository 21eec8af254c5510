"""The player's conversations, and the voices and faces that go with them."""

import math
import sys
from pathlib import Path
from typing import Any

import engine_plugin as ep
from sample_game import locate
from sample_game.actor import mumble
from sample_game.cards import BLUE, GOLD, GREY, RED, Lines
from sample_game.notices import Notices
from sample_game.story import Story
from sample_game.world import World

_TOO_FAR = "No one can hear you from here."


class Talk:
    def __init__(self, ai: ep.Engine, world: World, notices: Notices, *, voices: bool) -> None:
        self.partner: ep.NPC | None = None
        """The nearest character."""
        self.turn: ep.Turn | None = None
        self.timings: dict[str, float] = {}
        """Those of the last turn that was answered."""
        self._ai, self._world, self._notices = ai, world, notices
        self._loading: dict[str | None, str] = {}
        self._hands_free = False
        self._audience: ep.NPC | ep.Group | None = None
        """The partner, or the group that they are in."""
        self._asked: ep.Turn | None = None
        """The player's last line."""
        self._npcs = {
            name: ai.load_npc(locate(f"assets/characters/{name.lower()}.toml"), voice=voices) for name in world.actors
        }
        self._story = Story(ai, world, lambda: self.turn.heard if self.turn else "")
        ai.on("progress", self._on_progress)
        ai.on("error", lambda event: notices.fail(event.text))
        for npc in self._npcs.values():
            npc.on("heard", self._on_heard)
            npc.on("text", self._on_text)
            npc.on("action", self._on_action)
            npc.on("done", self._on_done)
        self._story.inn.on("heard", self._on_heard)

    def update(self) -> None:
        """Once a frame, after the player has moved."""
        world = self._world
        self._story.update()
        self.face(world.nearest())
        self._ai.speaker.place(world.player.position, (math.cos(world.player.yaw), 0, -math.sin(world.player.yaw)))
        for name, actor in world.actors.items():
            npc = self._npcs[name]
            actor.speaking = npc.speaking
            actor.mouth = {} if not npc.speaking else npc.face.weights if npc.voice.model else mumble(actor.age_s)
            if npc.voice.position != actor.position:
                npc.voice.position = actor.position

    def load(self, data: dict[str, Any]) -> None:
        """Raises an `ep.Error`, with nothing changed, if it is bad."""
        self._ai.load(data)
        self._story.resume()

    def face(self, name: str | None) -> None:
        """Walking away ends the conversation."""
        self.partner = npc = self._npcs[name] if name else None
        if (audience := npc and self._story.company_of(npc)) is self._audience:
            return
        if self._audience:
            self._audience.stop_listening()
            self._audience.interrupt()
        self._audience, self.turn, self._asked = audience, None, None
        if npc:
            print(f"You are near {npc.name}.", flush=True)
            self._notices.news = "" if self._notices.news.startswith(_TOO_FAR) else self._notices.news
            self._story.meet(npc)
            self.hands_free = self._hands_free

    @property
    def hands_free(self) -> bool:
        return self._hands_free

    @hands_free.setter
    def hands_free(self, wanted: bool) -> None:
        self._hands_free = wanted
        if self._audience and wanted:
            self._audience.listen(hands_free=True)
        elif self._audience:
            self._audience.stop_listening()

    def in_range(self) -> bool:
        """If no one is, the player is told where to go."""
        if not self._audience:
            world = self._world
            actor = min(world.actors.values(), key=lambda actor: world.player.distance(actor.at))
            side = math.remainder(world.player.bearing(actor.at) - world.player.yaw, math.tau)
            way = ("ahead", "to your left", "behind you", "to your right")[round(side / (math.pi / 2))]
            self._notices.tell(f"{_TOO_FAR} Walk up to {actor.name}, {way}.")
        elif isinstance(self._audience, ep.Group):
            self._audience.focus = self.partner
        return self._audience is not None

    def press(self) -> None:
        if self.in_range() and self._audience and not self._hands_free:
            self.turn = self._asked = self._audience.listen()
            self._notices.problem = ""

    def release(self) -> None:
        if self._audience and not self._hands_free:
            self._audience.stop_listening()

    def say(self, line: str | Path) -> None:
        """Typed text, or a recording."""
        if self.in_range() and (audience := self._audience):
            audience.interrupt()
            self.turn = self._asked = audience.hear(line) if isinstance(line, Path) else audience.tell(line)
            self._notices.problem = ""

    @property
    def listening(self) -> bool:
        """Whether the key is down."""
        return bool(self._audience and self._audience.listening and not self._hands_free)

    @property
    def busy(self) -> bool:
        """A script waits for this to end before its next line."""
        return bool(self._asked and not self._asked.done)

    def dialogue(self) -> Lines:
        if not (turn := self.turn) or (turn.done and not self.partner and not self._world.quest.won):
            return ()
        speaker = turn.npc or self.partner
        answer = (f"{speaker.name}: {turn.reply or '…'}" if speaker else "", GOLD)
        if turn is not self._asked:
            return (answer,)
        if turn.done and not turn.heard:
            return () if turn.error else (("Nothing was heard.", GREY),)
        heard = (f"You: {turn.heard or '…'}", BLUE)
        return (heard,) if self.listening or not turn.heard or (turn.done and not turn.reply) else (heard, answer)

    def why(self) -> Lines:
        lines = self.turn.why.lines() if self.turn and "decided_ms" in self.turn.timings else []
        return ("Why", GOLD), *((line, GREY) for line in lines or ["No model has written a reply here yet."])

    def status(self) -> Lines:
        lines = [] if self._ai.ready else [(text, GREY) for text in self._loading.values()]
        return (*lines, (self._notices.problem, RED)) if self._notices.problem else tuple(lines)

    def _on_progress(self, event: ep.Event) -> None:
        if not self._loading.get(event.feature, "").startswith(event.text):
            print(event.text, file=sys.stderr)
        if event.fraction == 1:  # The engine is not ready until every character is prepared, which talk can put off.
            self._loading.pop(event.feature, None)
        else:
            self._loading[event.feature] = event.text + ("" if event.fraction is None else f" {event.fraction:.0%}")

    def _on_heard(self, event: ep.Event) -> None:
        self.turn = self._asked = event.turn  # Hands-free, each line brings a new one.

    def _on_text(self, event: ep.Event) -> None:
        if not self.busy:  # Someone who calls out does not cover the player's own talk.
            self.turn = event.turn

    def _on_action(self, event: ep.Event) -> None:
        if not event.refused:
            self._notices.tell(event.text)

    def _on_done(self, event: ep.Event) -> None:
        turn: ep.Turn = event.turn
        if turn.cancelled or turn.error:
            return
        if turn is not self._asked:
            if turn.reply and "decided_ms" in turn.timings:
                print(f"({turn.npc.name}: {turn.reply})", flush=True)
        elif not turn.heard:
            print("Nothing was heard.", flush=True)
        else:
            print(f"You: {turn.heard}\n{turn.npc.name}: {turn.reply}", flush=True)
            if turn.reply:
                self.timings = turn.timings
                self._world.quest.meet(turn.npc.name)
