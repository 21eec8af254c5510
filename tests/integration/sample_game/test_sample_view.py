"""What the sample draws, and its settings at work, on Mesa."""

import contextlib
import itertools

import numpy as np
import pygame
import pytest
from support import ASR, GPT, eventually, finish, pump

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine
from sample_game.actor import MOUTH_SHAPES
from sample_game.controls import Controls
from sample_game.display import SIZE, Display
from sample_game.game import Game
from sample_game.quality import QUALITIES
from sample_game.quest import Quest
from sample_game.renderer import Renderer
from sample_game.view import View
from sample_game.world import Player, World


@pytest.fixture
def screen():
    screen = Display(headless=True)
    yield screen
    screen.context.release()


@pytest.fixture
def game(tmp_path):
    models = {"asr": ASR, "gpt": GPT}
    with contextlib.closing(Game(ep.Engine(**models), models, tmp_path / "save.json", "auto", voices=False)) as game:
        yield game


def picture(screen, drawer, *arguments):
    drawer.draw(*arguments)
    assert screen.context.error == "GL_NO_ERROR"
    return np.frombuffer(screen.context.fbo.read(), np.uint8).reshape(SIZE[1], SIZE[0], 3)[::-1].astype(int)


def changed(one, other):
    return (np.abs(one - other).max(axis=2) > 20).sum()


def test_a_model_leaves_the_status_once_it_has_loaded_though_characters_are_unprepared(game, monkeypatch):
    monkeypatch.setattr("engine_plugin.npcs.manager.NpcManager.ready", False)
    shown, loaded = [], set()
    game.ai.on("progress", lambda event: event.text.startswith("Using") and loaded.add(event.feature))
    pump(game.ai, lambda: loaded == {"asr", "gpt", "embed"}, lambda: shown.extend(game.talk.status()))
    assert any(text.startswith("Loading") for text, _ in shown)
    assert game.talk.status() == ()


def test_every_mouth_shape_looks_different(screen):
    world, pictures = World(), []
    renderer = Renderer(screen.context, world, QUALITIES["low"])
    world.approach("Mira")
    world.walk(1, 0, 0.2)
    for mouth in ({}, *({shape: 1} for shape in MOUTH_SHAPES)):
        world.actors["Mira"].mouth = mouth
        pictures.append(picture(screen, renderer))
    assert min(changed(*pair) for pair in itertools.combinations(pictures, 2)) > 20


def test_a_frame_from_the_copied_backdrop_is_the_same_as_a_drawn_one_and_the_fire_still_flickers(screen):
    world, ground = World(), set()
    renderer = Renderer(screen.context, world, QUALITIES["low"])
    drawn, _, copied = (picture(screen, renderer) for _ in range(3))
    assert np.array_equal(drawn, copied)
    for _ in range(20):
        world.update(0.05)
        ground.add(picture(screen, renderer)[420, 310, 0])
    assert len(ground) > 2


@pytest.mark.parametrize("quality", ["low", "medium"])
def test_the_lantern_lights_the_gate_and_the_gate_swings(screen, quality):
    world = World()
    renderer = Renderer(screen.context, world, QUALITIES[quality])
    world.head_for_gate()
    dark = picture(screen, renderer)
    world.restore(world.player, Quest(traded=True, lantern_hung=True))
    lit = picture(screen, renderer)
    world.swing = 1
    assert lit[..., 0].mean() > dark[..., 0].mean() + 10
    assert changed(lit, picture(screen, renderer)) > 50_000


def test_at_high_quality_a_character_casts_a_shadow_from_out_of_sight(screen):
    world = World()
    renderer = Renderer(screen.context, world, QUALITIES["high"])
    world.player = Player(0, 1.5, np.pi)
    clear = picture(screen, renderer)
    world.actors["Brom"].at = [-0.2, 1.0]
    assert (clear.sum(axis=2) - picture(screen, renderer).sum(axis=2) > 40).sum() > 5000


def test_the_quality_can_be_changed_and_changed_back_while_playing(screen, tmp_path):
    with contextlib.closing(Game(ScriptedEngine(), {}, tmp_path / "save.json", "auto", voices=False)) as game:
        view, pictures = View(screen.context, game), []
        for quality in ("low", "medium", "low"):
            game.quality = quality
            pictures.append(picture(screen, view, Controls(game)))
    assert changed(pictures[0], pictures[1]) > 50_000
    assert changed(pictures[0], pictures[2]) == 0


def test_the_settings_work_by_key_and_mouse_and_a_new_model_keeps_the_quest(screen, game, room):
    view, old = View(screen.context, game), game.ai
    menu, labels = view.menu, [row.label for row in view.menu.panel.rows]

    def press(*keys):
        for key in keys:
            menu.handle(pygame.event.Event(pygame.KEYDOWN, key=key))

    def click(column, line):
        view.draw(Controls(game))
        place = menu._box.left + 100 + 300 * column, menu._box.top + 26 * (line + 2)
        menu.handle(pygame.event.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=place))

    game.world.quest.order("cider")
    menu.open()
    press(*[pygame.K_DOWN] * labels.index("Mode"), pygame.K_RETURN, pygame.K_DOWN, pygame.K_RETURN)
    click(0, labels.index("Frame limit"))
    click(1, 0)
    game.models["gpt"] = "auto"  # So that the small model counts as a change.
    click(0, labels.index("Language model"))
    click(1, [choice.value for choice in eventually(lambda: menu.panel.choices)].index(GPT))
    assert game.ai is not old
    assert (game.ai.mode, game.ai.fps, game.models["gpt"], game.world.quest.items) == ("compute", 30, GPT, ["cider"])
    game.talk.face("Brom")
    game.talk.say("Hello.")
    assert finish(game.ai, game.talk.turn).reply
    assert game.talk.timings["done_ms"] > 0
