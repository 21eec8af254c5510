"""Each example in its own game library, on a real display, with real key presses."""

import contextlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageGrab
from support import HELPERS, ROOT, eventually, python, words

from benchmarks.room import play

DRIVER = HELPERS / "drive_example.py"
EXAMPLES = ROOT / "examples/engines"
LINE, ANSWER = "How much is a sword?", "A sword costs 40 gold."


def keys(*arguments):
    subprocess.run(["xdotool", *arguments], check=True)


@contextlib.contextmanager
def running(name, folder, *more):
    """Gives a function that waits for the driver's next report of a state."""
    log = folder / "errors.txt"
    with log.open("w") as errors:
        command = [sys.executable, DRIVER, EXAMPLES / f"{name}_game.py", *more]
        game = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=folder)

    def reach(state):
        for line in game.stdout:
            if line.startswith("{") and (report := json.loads(line))["state"] == state:
                return report
        pytest.fail(log.read_text())

    try:
        reach("running")
        keys("mousemove", "512", "320", "sleep", "0.1")  # With no window manager, keys go to what is pointed at.
        yield reach
        assert "Traceback" not in log.read_text()
    finally:
        game.kill()
        game.communicate()


def screenshot(path):
    picture = ImageGrab.grab(xdisplay=os.environ["DISPLAY"])
    picture.save(path)
    return np.asarray(picture)[120:].min(axis=2) > 140  # Pale pixels, below where the overlay is.


def has_new_text(before, after):
    return (after & ~before).sum() > 150


@pytest.mark.usefixtures("display")
@pytest.mark.parametrize("name", ["pygame_opengl", "pyglet", "arcade", "panda3d", "ursina", "moderngl_window"])
def test_an_example_shows_an_answer_and_draws_inside_its_frames_but_waits_outside(name, tmp_path):
    with running(name, tmp_path) as reach:
        before = screenshot(tmp_path / "before.png")
        keys("keydown", "space")
        reach("listening")
        keys("keyup", "space")
        report = reach("answered")
        after = screenshot(tmp_path / "after.png")
    assert report == {"state": "answered", "heard": LINE, "reply": ANSWER, "draw": [True], "flip": [False]}
    assert has_new_text(before, after)


@pytest.mark.usefixtures("display")
def test_the_pygame_example_answers_a_real_voice_with_real_models(room, speak, tmp_path):
    room.plug()
    with running("pygame", tmp_path, "real") as reach:
        before = screenshot(tmp_path / "before.png")
        keys("keydown", "space")
        eventually(lambda: room.recording)
        keys("sleep", "0.3")
        play(speak(LINE)).wait()
        keys("sleep", "0.3", "keyup", "space")
        report = reach("answered")
        after = screenshot(tmp_path / "after.png")
    assert has_new_text(before, after)
    assert (words(report["heard"]), report["draw"], report["flip"]) == (words(LINE), [True], [False])
    assert "40" in report["reply"]


def test_the_pygame_example_is_a_whole_game_plus_at_most_ten_lines():
    lines = (EXAMPLES / "pygame_game.py").read_text().splitlines()
    game = [line for line in lines if not line.endswith("# +")]
    assert 0 < len(lines) - len(game) <= 10
    script = "import pygame; pygame.init(); pygame.event.post(pygame.event.Event(pygame.QUIT))\n" + "\n".join(game)
    done = python("-c", script, env={**os.environ, "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"})
    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("display")
def test_the_dialogue_box_is_the_same_on_every_kind_of_display_and_leaves_gl_as_it_was():
    script = """
import pygame
from OpenGL import GL
from engine_plugin import hosts, testing
ai = testing.ScriptedEngine()
brom = ai.npc("Brom", "")
box, pictures = hosts.DialogueBox(ai, brom), []
ai.finish(brom.say("The same everywhere."))
for flags, samples in (0, 0), (pygame.SCALED, 0), (pygame.OPENGL, 0), (pygame.OPENGL, 4):
    pygame.display.init()
    pygame.display.gl_set_attribute(pygame.GL_MULTISAMPLESAMPLES, samples)
    screen = pygame.display.set_mode((401, 200), flags | pygame.DOUBLEBUF)
    if flags == pygame.OPENGL:
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        GL.glBindTexture(GL.GL_TEXTURE_2D, GL.glGenTextures(1))
        GL.glPixelStorei(GL.GL_UNPACK_ROW_LENGTH, 7)
        GL.glEnable(GL.GL_SCISSOR_TEST)
        GL.glScissor(0, 0, 1, 1)
        names = GL.GL_TEXTURE_BINDING_2D, GL.GL_UNPACK_ROW_LENGTH, GL.GL_SCISSOR_TEST, GL.GL_READ_FRAMEBUFFER_BINDING
        before = list(map(GL.glGetIntegerv, names))
        box.draw(screen)
        assert list(map(GL.glGetIntegerv, names)) == before
        pictures.append(GL.glReadPixels(0, 0, 400, 200, GL.GL_RGB, GL.GL_UNSIGNED_BYTE))
    else:
        box.draw(screen)
        pictures.append(pygame.image.tobytes(screen.subsurface(0, 0, 400, 200), "RGB", True))
    pygame.display.quit()
assert [bytes(picture) == pictures[0] for picture in pictures] == [any(pictures[0])] * 4 == [True] * 4
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr


def test_the_asyncio_example_prints_both_answers():
    done = python(DRIVER, EXAMPLES / "asyncio_game.py")
    assert (done.returncode, done.stderr, done.stdout.count("Brom: ")) == (0, "", 2)
    assert "40 gold." in done.stdout
