"""Everything that is drawn in a frame."""

import time

import moderngl

import engine_plugin as ep
from engine_plugin.hosts import GLOverlay
from sample_game.controls import Controls
from sample_game.hud import Hud
from sample_game.renderer import Renderer
from sample_game.talk import Talk
from sample_game.world import World


class View:
    def __init__(self, context: moderngl.Context, ai: ep.Engine, world: World, talk: Talk) -> None:
        self._ai, self._talk = ai, talk
        self._renderer, self._hud, self._graph = (
            Renderer(context, world),
            Hud(context),
            GLOverlay(ai, context),
        )

    def draw(self, controls: Controls) -> None:
        talk = self._talk
        self._renderer.draw(time.perf_counter() % 3600, talk.speaker)
        level = self._ai.microphone.level if talk.listening else None
        self._hud.draw(talk.dialogue(), controls.prompt(), talk.status(), level)
        if controls.show_graph:
            self._graph.draw()
