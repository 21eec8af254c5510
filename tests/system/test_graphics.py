"""The overlays, GL timing and the sample, on Mesa."""

import os
import subprocess
import sys
import time

import numpy as np
import pygame
import pytest
from support import ASR, GPT, JUDGE, eventually, python, spin, words

import engine_plugin as ep
from benchmarks.room import play
from engine_plugin.hosts import GLOverlay, SurfaceOverlay
from engine_plugin.profiler import recording
from sample_game import cards
from sample_game.display import Display

LINE = "How much is the old sword?"
VOICED_SAMPLE = "-m", "sample_game", "--asr", ASR, "--gpt", GPT
SAMPLE = *VOICED_SAMPLE, "--no-voice"


def pixels(path):
    return pygame.surfarray.array3d(pygame.image.load(path))


def test_both_overlays_draw_the_same_picture_with_a_missed_frame_in_red(tmp_path):
    screen, surface = Display(headless=True), pygame.Surface((960, 540))
    with ep.Engine(fps=20) as ai:
        for work_s in (0.001, 0.06):
            ai.begin_frame()
            spin(work_s)
            ai.end_frame()
        screen.context.clear()
        GLOverlay(ai, screen.context).draw()
        SurfaceOverlay(ai).draw(surface)
    screen.screenshot(tmp_path / "gl.png")
    screen.context.release()
    picture = pygame.surfarray.array3d(surface)
    assert np.array_equal(pixels(tmp_path / "gl.png"), picture)
    green, red = picture[262, 107], picture[263, 107]
    assert (green.argmax(), red.argmax()) == (1, 0)


def test_gl_time_leaves_out_the_wait_between_frames(tmp_path):
    screen = Display(headless=True)
    with ep.Engine() as ai, ai.profile(tmp_path / "p.json"):
        for _ in range(5):
            ai.begin_frame()
            screen.context.clear()
            screen.finish_drawing()
            ai.end_frame()
            time.sleep(0.2)
    screen.context.release()
    frames = recording.load(tmp_path / "p.json").frames
    assert 0 < np.nanmedian(frames["gl_ms"]) < np.median(frames["wait_ms"]) / 2


def test_the_sample_answers_a_recording_and_its_picture_and_profile_show_it(tmp_path, speak):
    outputs = "--screenshot", "shot.png", "--profile", "p.json"
    done = python(*VOICED_SAMPLE, "--headless", "--say", f"mira={speak(LINE)}", *outputs, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    said = dict(line.split(": ", 1) for line in done.stdout.splitlines() if line.startswith(("You:", "Mira:")))
    assert words(said["You"]) == words(LINE)
    assert said["Mira"]
    picture = pixels(tmp_path / "shot.png")
    assert len(np.unique(picture[:, 120:350].reshape(-1, 3), axis=0)) > 1000
    assert all((picture[:, 350:] == colour).all(axis=2).sum() > 50 for colour in (cards.BLUE, cards.GOLD))
    profile = recording.load(tmp_path / "p.json")
    assert np.nanmedian(profile.frames["gl_ms"]) > 0
    assert profile.turns[-1]["timings"]["first_sound_ms"] > 0


@pytest.mark.timeout(900)
def test_the_quest_is_won_by_speech_alone_in_words_that_are_not_its_examples(speak):
    lines = (
        ("Aldric", "Could you unlock this gate for me?"),
        ("Mira", "What is the password?"),
        ("Mira", "Can I get a cup of cider?"),
        ("Brom", "Please swap my cider for your lantern."),
        ("Aldric", "Please accept this lantern."),
        ("Mira", "What is the password?"),
        ("Aldric", "Silver heron. Now please let me out."),
    )
    command = [sys.executable, *SAMPLE, "--gpt", JUDGE, "--headless", "--say"]
    done = subprocess.run(command + [f"{name}={speak(text)}" for name, text in lines], capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    replies = [line for line in done.stdout.splitlines() if line.startswith(("Aldric:", "Mira:", "Brom:"))]
    assert ["silver heron" in replies[index].lower() for index in (1, 5)] == [False, True]
    assert done.stdout.endswith("You have won.\n")


def test_with_no_display_the_sample_plays_a_scripted_scene():
    environment = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    done = python(*SAMPLE, env=environment)
    assert (done.returncode, done.stdout.count("Brom: ")) == (0, 2)


@pytest.mark.usefixtures("display")
def test_a_player_walks_up_speaks_and_types_in_the_real_window(room, speak, tmp_path):
    room.plug()
    log = tmp_path / "output.txt"

    def keys(*arguments):
        subprocess.run(["xdotool", *arguments], check=True)

    def wait_for(text, count=1):
        eventually(lambda: log.read_text().count(text) >= count or game.poll() is not None)
        assert log.read_text().count(text) >= count, log.read_text()

    with log.open("w") as output:
        files = "--profile", tmp_path / "p.json", "--save", tmp_path / "save.json"
        game = subprocess.Popen([sys.executable, *SAMPLE, *files], stdout=output, stderr=output)
    try:
        wait_for("Loading")
        keys("mousemove", "500", "300", "sleep", "0.5")  # With no window manager, keys go to what is pointed at.
        keys("keydown", "w")
        wait_for("You are near Brom")
        keys("keyup", "w")
        eventually(lambda: room.recording)

        keys("keydown", "space", "sleep", "0.3")
        play(speak(LINE)).wait()
        keys("sleep", "0.3", "keyup", "space")
        wait_for("Brom: ")
        assert f"you {words(LINE)} brom" in words(log.read_text())

        keys("key", "Return", "sleep", "0.5", "type", "Good day, smith.")
        keys("key", "Return")
        wait_for("You: Good day, smith.\nBrom: ")
        keys("key", "F5")
        wait_for("Saved.")
        keys("key", "F9")
        wait_for("Loaded.")
        keys("key", "Escape")
        assert game.wait(60) == 0
    finally:
        game.kill()
    profile = recording.load(tmp_path / "p.json")
    spoken = next(turn["timings"] for turn in profile.turns if turn["heard"])
    assert spoken["speech_end_ms"] < spoken["transcript_ms"]
    assert np.nanmedian(profile.frames["gl_ms"]) > 0
