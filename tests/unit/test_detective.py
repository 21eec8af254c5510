"""The detective example's rules and window, on the scripted engine."""

import runpy

import pygame
import pytest
from support import ROOT

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def game(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    return runpy.run_path(str(ROOT / "examples" / "detective" / "game.py"))


def test_the_liar_holds_out_until_shown_the_clue_and_a_save_carries_the_case(game):
    with ScriptedEngine() as ai:
        case = game["Case"](ai)
        assert not ai.finish(case.mara.tell("Look at this vial.")).why.calls
        assert "vial" not in case.search()
        ai.script("You are safe.", action="reassure")
        ai.finish(case.hobb.tell("You are safe."))
        assert "vial" in case.search()
        ai.finish(case.mara.tell("Look at this vial."))
        case.save()
    with ScriptedEngine() as ai:
        case = game["Case"](ai)
        assert (case.load(), case.mara.private, case.hobb.state["trust"]) == ("Loaded.", "", 1)
        for line in "I arrest Mara.", "Yes.":
            ai.finish(case.parlour.tell(line))
        assert "Case closed" in case.ending()


def test_keys_and_typed_text_reach_a_suspect(game, monkeypatch):
    engines, keys = [], [pygame.K_F3, pygame.K_F12, *[None] * 10, "brandy", pygame.K_RETURN, *[None] * 30]
    monkeypatch.setattr(ep, "Engine", lambda **named: engines.append(ScriptedEngine(fps=10, **named)) or engines[0])

    def flip():
        key = keys.pop(0) if keys else pygame.QUIT
        kind = pygame.QUIT if key == pygame.QUIT else pygame.TEXTINPUT if isinstance(key, str) else pygame.KEYDOWN
        pygame.event.post(pygame.event.Event(kind if key else pygame.USEREVENT, key=key, text=key))

    monkeypatch.setattr(pygame.display, "flip", flip)
    for name in "get", "pump", "poll":  # Undoes what attach() wraps.
        monkeypatch.setattr(pygame.event, name, getattr(pygame.event, name))
    game["main"]()
    pygame.display.quit()
    assert "drank with Edwin" in engines[0].flags
