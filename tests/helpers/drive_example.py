"""python drive_example.py EXAMPLE [real]: runs it unchanged, on the scripted engine or the smallest models.

It prints a line of JSON when frames are running, when a character listens, and soon after each answer.
"""

import collections
import json
import pkgutil
import runpy
import sys
from pathlib import Path

from support import ASR, GPT

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine

LINE = "How much is a sword?"
PYGAME = {"draw": "engine_plugin.hosts:DialogueBox.draw", "flip": "pygame:display.flip"}
PYGLET = {"draw": "pyglet.text:Label.draw", "flip": "pyglet.window:Window.flip"}
SPIED = {
    "pygame_game": PYGAME,
    "pygame_opengl_game": PYGAME,
    "pyglet_game": PYGLET,
    "arcade_game": PYGLET,
    "moderngl_window_game": PYGLET | {"draw": "engine_plugin.hosts:GLOverlay.draw"},
}

example, real = Path(sys.argv[1]), sys.argv[2:] == ["real"]
seen = collections.defaultdict(set)
"""For each step of the game's loop, whether it has come inside a frame, outside, or both."""


def report(state, **more):
    print(json.dumps({"state": state, **more}), flush=True)


class Driven(ep.Engine if real else ScriptedEngine):
    in_frame = was_listening = False
    answered = None

    def __init__(self, **named):
        super().__init__(**{"asr": ASR, "gpt": GPT, **named})
        if panda := getattr(sys.modules["builtins"], "base", None):
            spy_on_panda(panda)

    def npc(self, *arguments, **named):
        self.character = super().npc(*arguments, **named)
        self.character.on("done", self.on_done)
        return self.character

    def on_done(self, event):
        if event.turn.heard:
            self.answered = self.stats.frames, event.turn

    def begin_frame(self):
        Driven.in_frame = True
        super().begin_frame()

    def end_frame(self):
        super().end_frame()
        Driven.in_frame, frames = False, self.stats.frames
        if frames == 5:
            report("running")
        if self.character.listening and not self.was_listening:
            if not real:
                self.player_says(LINE)
            report("listening")
        self.was_listening = self.character.listening
        if self.answered and frames == self.answered[0] + 3:
            turn = self.answered[1]
            report("answered", heard=turn.heard, reply=turn.reply, **{step: sorted(seen[step]) for step in seen})


def spy(step, path):
    owner, _, name = path.rpartition(".")
    original = getattr(pkgutil.resolve_name(owner), name)

    def spied(*arguments, **named):
        seen[step].add(Driven.in_frame)
        return original(*arguments, **named)

    setattr(pkgutil.resolve_name(owner), name, spied)


def spy_on_panda(base):
    """Its flip cannot be spied on, but its limiter sleeps as the clock counts the frame."""
    from panda3d.core import PythonCallbackObject

    counted = []

    def drawn(data):
        seen["draw"].add(Driven.in_frame)
        counted[:] = [base.clock.frame_count]
        data.upcall()

    def end_frame(self, end=Driven.end_frame):
        if counted:
            seen["flip"].add(base.clock.frame_count != counted[0])
        end(self)

    Driven.end_frame = end_frame
    base.cam.node().getDisplayRegion(0).setDrawCallback(PythonCallbackObject(drawn))


for step, path in SPIED.get(example.stem, {}).items():
    spy(step, path)
ep.Engine, sys.argv = Driven, [str(example)]
runpy.run_path(str(example), run_name="__main__")
