"""The player's conversations, and the voices and faces that go with them."""

import math
import sys
from pathlib import Path
from typing import Any

import engine_plugin as ep
from sample_game import locate, story
from sample_game.actor import mumble
from sample_game.cards import BLUE, GOLD, GREY, RED, Lines
from sample_game.notices import Notices
from sample_game.world import World


class Talk:
    def __init__(self, ai: ep.Engine, world: World, notices: Notices, *, voices: bool) -> None:
        self.partner: ep.NPC | None = None
        self.turn: ep.Turn | None = None
        self.timings: dict[str, float] = {}
        """Those of the last turn that was answered."""
        self._ai, self._world, self._notices = ai, world, notices
        self._loading: dict[str | None, str] = {}
        self._hands_free = False
        self._greeting: ep.Turn | None = None
        self._told_of: object = None
        self._npcs = {
            name: ai.load_npc(locate(f"assets/characters/{name.lower()}.toml"), voice=voices) for name in world.actors
        }
        story.add_actions(self._npcs, world.quest, lambda: self.turn.heard if self.turn else "")
        ai.on("progress", self._on_progress)
        ai.on("error", lambda event: notices.fail(event.text))
        for name, npc in self._npcs.items():
            npc.voice.position = world.actors[name].position
            npc.on("heard", self._on_heard)
            npc.on("action", self._on_action)
            npc.on("done", self._on_done)

    def update(self) -> None:
        """Once a frame, after the player has moved."""
        world = self._world
        if world.quest.objective != self._told_of:
            self._told_of = world.quest.objective
            story.follow(self._ai, world.quest)
        self.face(world.nearest())
        self._ai.speaker.place(world.player.position, (math.cos(world.player.yaw), 0, -math.sin(world.player.yaw)))
        for name, actor in world.actors.items():
            npc = self._npcs[name]
            actor.speaking = npc.speaking
            actor.mouth = {} if not npc.speaking else npc.face.weights if npc.voice.model else mumble(actor.age_s)

    def save(self) -> dict[str, Any]:
        return {name: npc.save() for name, npc in self._npcs.items()}

    def load(self, states: dict[str, Any]) -> None:
        """Raises an `ep.Error`, with nothing changed, if any character's state is bad."""
        before = self.save()
        try:
            for name, npc in self._npcs.items():
                npc.load(states.get(name))
        except ep.Error:
            for name, npc in self._npcs.items():
                npc.load(before[name])
            raise

    def face(self, name: str | None) -> None:
        """Walking away ends the conversation."""
        npc = self._npcs[name] if name else None
        if npc is self.partner:
            return
        if self.partner:
            self.partner.stop_listening()
            self.partner.interrupt()
        self.partner, self.turn = npc, None
        if npc:
            print(f"You are near {npc.name}.", flush=True)
            npc.prepare()
            if not npc.history:
                self.turn = self._greeting = npc.say(self._world.actors[npc.name].data["greeting"])
            self.hands_free = self._hands_free

    @property
    def hands_free(self) -> bool:
        return self._hands_free

    @hands_free.setter
    def hands_free(self, wanted: bool) -> None:
        self._hands_free = wanted
        if self.partner and wanted:
            self.partner.listen(hands_free=True)
        elif self.partner:
            self.partner.stop_listening()

    def press(self) -> None:
        if self.partner and not self._hands_free:
            self.turn, self._notices.problem = self.partner.listen(), ""

    def release(self) -> None:
        if self.partner and not self._hands_free:
            self.partner.stop_listening()

    def say(self, line: str | Path) -> None:
        """Typed text, or a recording."""
        if self.partner:
            self.partner.interrupt()
            self.turn = self.partner.hear(line) if isinstance(line, Path) else self.partner.tell(line)
            self._notices.problem = ""

    @property
    def listening(self) -> bool:
        """Whether the key is down."""
        return bool(self.partner and self.partner.listening and not self._hands_free)

    @property
    def busy(self) -> bool:
        """A script waits for this to end before its next line."""
        return bool(self.turn and not self.turn.done and self.turn is not self._greeting)

    def dialogue(self) -> Lines:
        turn = self.turn
        if not turn or not self.partner:
            return ()
        answer = (f"{self.partner.name}: {turn.reply or '…'}", GOLD)
        if turn is self._greeting:
            return (answer,) if turn.reply else ()
        if turn.done and not turn.heard:
            return () if turn.error else (("Nothing was heard.", GREY),)
        heard = (f"You: {turn.heard or '…'}", BLUE)
        return (heard,) if self.listening or not turn.heard or (turn.done and not turn.reply) else (heard, answer)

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
        self.turn = event.turn  # Hands-free, each line brings a new one.

    def _on_action(self, event: ep.Event) -> None:
        if not event.refused:
            self._notices.tell(event.text)

    def _on_done(self, event: ep.Event) -> None:
        turn = event.turn
        if self.partner and turn is not self._greeting and not turn.cancelled and not turn.error:
            print(f"You: {turn.heard}\n{self.partner.name}: {turn.reply}" if turn.heard else "Nothing was heard.")
            sys.stdout.flush()
            if turn.reply:
                self.timings = turn.timings
                self._world.quest.meet(self.partner.name)
