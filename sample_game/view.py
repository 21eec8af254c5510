"""Everything that is drawn in a frame."""

import moderngl

from engine_plugin.hosts import GLOverlay
from sample_game import cards, quality
from sample_game.controls import Controls
from sample_game.game import Game
from sample_game.hud import Hud
from sample_game.menu import Menu
from sample_game.renderer import Renderer
from sample_game.spectrum import Spectrum


class View:
    def __init__(self, context: moderngl.Context, game: Game) -> None:
        self._context, self._game, self._gl_name = context, game, context.info["GL_RENDERER"]
        self._renderer = Renderer(context, game.world, quality.choose(game.quality, self._gl_name))
        self._hud = Hud(context)
        self._graph, self._graphed = GLOverlay(game.ai, context), game.ai
        self._spectrum = Spectrum(game.ai, context)
        self.menu = Menu(game, self._hud, self._gl_name)

    def draw(self, controls: Controls) -> None:
        game, talk, hud = self._game, self._game.talk, self._hud
        self._follow_settings()
        self._renderer.draw()
        status = (((game.notices.news, cards.GREEN),) if game.notices.news else ()) + talk.status()
        dialogue = () if self.menu.panel.open else talk.dialogue()
        hud.draw(game.world.quest, dialogue, controls.prompt(), status, game.ai.microphone.level)
        if game.ai.microphone.device:
            box = hud.spectrum_box
            self._spectrum.update(game.ai.microphone.latest(Spectrum.SAMPLES))
            self._spectrum.draw((box.left, box.top, box.width, box.height))
        if controls.show_why:
            why = hud.card("why", cards.paragraphs, talk.why(), hud.scaled(19), hud.scaled(400))
            hud.show(why, topright=(hud.screen.right - hud.scaled(10), hud.scaled(60)))
        if controls.show_graph:
            self._graph.draw((hud.scaled(10), hud.scaled(80)))
        if self.menu.panel.open:
            self.menu.draw()

    def _follow_settings(self) -> None:
        game = self._game
        if (wanted := quality.choose(game.quality, self._gl_name)) != self._renderer.quality:
            self._renderer.release()
            self._renderer = Renderer(self._context, game.world, wanted)
        if game.ai is not self._graphed:
            self._graph.release()
            self._spectrum.release()
            self._spectrum = Spectrum(game.ai, self._context)
            self._graph, self._graphed = GLOverlay(game.ai, self._context), game.ai
