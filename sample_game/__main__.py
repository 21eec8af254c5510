"""python -m sample_game"""

import argparse
import contextlib
import io
import sys
from pathlib import Path

import engine_plugin as ep

try:
    import pygame

    from sample_game import display, quality, saves
    from sample_game.controls import Keyboard, Line, Script
    from sample_game.game import Game
    from sample_game.options import NO_VOICES
    from sample_game.view import View
    from sample_game.world import World
except ModuleNotFoundError as missing:
    sys.exit(f'The sample needs {missing.name}. In the project\'s folder, run: pip install ".[game,voice]"')

_FPS = 60
_SCENE = (Line("Brom", "Good evening. Who are you?"), Line(None, "How much does a sword cost?"))
_SAY = "say this recording, then exit; NAME first puts the player in front of that character"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m sample_game", description="Talk to the people of a village.")
    add = parser.add_argument
    add("--headless", action="store_true", help="open no window; without --say, play a short scripted scene")
    add("--say", action="extend", nargs="+", type=_line, metavar="[NAME=]FILE", help=_SAY)
    add("--screenshot", type=Path, metavar="PNG", help="save the last frame")
    add("--profile", type=Path, metavar="PATH", help="record frame times: a .html or .json file, or a folder")
    add("--microphone", metavar="NAME", help="part of a capture device's name")
    add("--asr", default="auto", metavar="MODEL", help="a name, GUID or path")
    add("--gpt", default="auto", metavar="MODEL", help="a name, GUID or path")
    add("--no-voice", action="store_true", help="characters answer in text alone")
    add("--hands-free", action="store_true", help="speak without holding a key")
    add("--mode", default="balance", choices=("graphics", "balance", "compute"))
    add("--budget-ms", type=float, metavar="MS", help="the most inference time per frame")
    add("--quality", default="auto", choices=quality.CHOICES, help="auto is low on software GL, otherwise high")
    add("--save", type=Path, default=saves.default_path(), metavar="PATH", help="the file for F5 and F9")
    return parser.parse_args()


def _line(argument: str) -> Line:
    """A file's own name may hold "=", so only a character's name counts as a prefix."""
    names = {name.casefold(): name for name in World().actors}
    prefix, equals, rest = argument.partition("=")
    name = names.get(prefix.casefold()) if equals else None
    file = Path(rest if name else argument)
    if not file.is_file():
        hint = f"; the characters are {', '.join(names.values())}" if equals and not name else ""
        raise argparse.ArgumentTypeError(f"the recording {file.absolute()} does not exist{hint}")
    return Line(name, file)


def play(options: argparse.Namespace) -> int:
    if not options.headless and not display.available():
        print("There is no display, so this is a scripted scene.", file=sys.stderr)
    screen = display.Display(headless=options.headless or not display.available())
    models = {"asr": options.asr, "gpt": options.gpt}
    ai = ep.Engine(_FPS, options.mode, options.budget_ms, **models)
    voices = not options.no_voice and not NO_VOICES
    if NO_VOICES and not options.no_voice:
        print(f"Characters will answer in text: {NO_VOICES}", file=sys.stderr)
    with contextlib.closing(Game(ai, models, options.save.absolute(), options.quality, voices=voices)) as game:
        view = View(screen.context, game)
        scripted = options.say or screen.headless
        controls = Script(game, options.say or _SCENE) if scripted else Keyboard(game, view.menu)
        if not scripted:
            game.use_microphone(options.microphone)
            game.talk.hands_free = options.hands_free
        game.profile = ai.profile(options.profile) if options.profile else None
        clock, seconds = pygame.time.Clock(), 0.0

        while not controls.finished:
            ai = game.ai  # The settings can replace it in mid-frame.
            ai.begin_frame()
            controls.update(seconds)
            game.update(seconds)
            view.draw(controls)
            screen.finish_drawing()
            if ai is game.ai:
                ai.end_frame()
            screen.show()
            seconds = min(0.1, clock.tick(game.ai.fps) / 1000)

        if game.profile:
            print(game.profile.summary(), f"Wrote {game.profile.path}", sep="\n")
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
