"""python -m sample_game"""

import argparse
import io
import sys
from pathlib import Path

import engine_plugin as ep

try:
    import pygame

    from sample_game import display
    from sample_game.controls import Keyboard, Script
    from sample_game.talk import Talk
    from sample_game.view import View
    from sample_game.world import World
except ModuleNotFoundError as missing:
    sys.exit(f'The sample needs {missing.name}. In the project\'s folder, run: pip install ".[game]"')

_FPS = 60
_SCENE = ("Good evening. Who are you?", "How much does a sword cost?")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m sample_game", description="Talk to the people of a village.")
    add = parser.add_argument
    add("--headless", action="store_true", help="open no window; without --say, play a short scripted scene")
    add("--say", action="extend", nargs="+", type=Path, metavar="FILE", help="say this recording, then exit")
    add("--screenshot", type=Path, metavar="PNG", help="save the last frame")
    add("--profile", type=Path, metavar="PATH", help="record frame times: a .html or .json file, or a folder")
    add("--microphone", metavar="NAME", help="part of a capture device's name")
    add("--asr", default="auto", metavar="MODEL", help="a name, GUID or path")
    add("--gpt", default="auto", metavar="MODEL", help="a name, GUID or path")
    add("--mode", default="balance", choices=("graphics", "balance", "compute"))
    add("--budget-ms", type=float, metavar="MS", help="the most inference time per frame")
    options = parser.parse_args()
    for file in options.say or ():
        if not file.is_file():
            parser.error(f"the recording {file.absolute()} does not exist")
    return options


def play(options: argparse.Namespace) -> int:
    if not options.headless and not display.available():
        print("There is no display, so this is a scripted scene.", file=sys.stderr)
    screen = display.Display(headless=options.headless or not display.available())
    with ep.Engine(_FPS, options.mode, options.budget_ms, asr=options.asr, gpt=options.gpt) as ai:
        world = World()
        talk = Talk(ai, world.characters)
        view = View(screen.context, ai, world, talk)
        controls = (
            Script(world, talk, options.say or _SCENE) if options.say or screen.headless else Keyboard(world, talk)
        )
        if isinstance(controls, Keyboard):
            ai.microphone.open(options.microphone)
        profile = ai.profile(options.profile) if options.profile else None
        clock, seconds = pygame.time.Clock(), 0.0

        while not controls.finished:
            ai.begin_frame()
            controls.update(seconds)
            talk.face(world.nearest())
            view.draw(controls)
            screen.finish_drawing()
            ai.end_frame()
            screen.show()
            seconds = min(0.1, clock.tick(_FPS) / 1000)

        if profile:
            print(profile.summary(), f"Wrote {profile.path}", sep="\n")
        if options.screenshot:
            view.draw(controls)
            screen.screenshot(options.screenshot)
    return int(controls.failed)


def main() -> int | str:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe cannot hold every character.
        sys.stdout.reconfigure(errors="replace")
    try:
        return play(parse())
    except (ep.Error, display.DisplayError) as error:
        return str(error)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
