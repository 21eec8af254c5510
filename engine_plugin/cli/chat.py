"""engine-plugin chat FILE"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

from engine_plugin.characters.character import read_character
from engine_plugin.cli.progress import wait_ready
from engine_plugin.core.errors import InputError
from engine_plugin.engine import Engine, runtime_of
from engine_plugin.npcs.npc import NPC

_POLL_S = 0.01
_HELP = "Type a line, or /flag NAME to set or clear a flag, /reload to read the file again, or /quit."


def add_commands(commands: Any) -> None:
    about = "talk to the character in a character file"
    parser = commands.add_parser("chat", help=about, description=f"{about}. {_HELP}")
    parser.add_argument("file", metavar="FILE", help="a character's TOML file")
    parser.add_argument("--gpt", default="auto", help="a language model's name, GUID or path")
    parser.add_argument("--voice", action="store_true", help="speak the replies in the character's voice")
    parser.add_argument("--flag", action="append", default=[], metavar="NAME", help="free the secrets that wait for it")
    parser.add_argument("--check", action="store_true", help="only check the file, and print what it holds")
    parser.set_defaults(run=_chat)


def _chat(options: argparse.Namespace) -> int:
    character = read_character(options.file)
    if options.check:
        fields = vars(character) | {"lore": list(character.lore.values())}
        print("\n".join(f"{key}: {value}" for key, value in fields.items() if value))
        return 0
    with Engine(asr=None, gpt=options.gpt) as ai:
        ai.flags.update(options.flag)
        npc = _add(ai, options.file, options.voice)
        ai.on("error", lambda event: print(f"\nengine-plugin: {event.text}", file=sys.stderr))
        print(_HELP, file=sys.stderr)
        status = 0
        while (line := _read()) not in (None, "/quit"):
            command, _, flag = (line or "").partition(" ")
            if command == "/flag" and flag:
                ai.flags.symmetric_difference_update({flag})
                print(f"Flags: {', '.join(sorted(ai.flags)) or 'none'}", file=sys.stderr)
            elif command == "/reload":
                try:
                    npc = _add(ai, options.file, options.voice)
                except InputError as error:
                    print(f"engine-plugin: {error}", file=sys.stderr)
            elif command.startswith("/"):
                print(_HELP, file=sys.stderr)
            elif line:
                status = status if _answer(ai, npc, line) else 2
    return status


def _add(ai: Engine, file: str, speaks: bool) -> NPC:
    npc = ai.load_npc(file, voice=speaks)
    if speaks and not npc.voice.model:
        npc.voice.model = "auto"
    for name in read_character(file).actions:
        npc.action(_stand_in(name))
    npc.on("text", lambda event: print(event.text, end="", flush=True))
    npc.on("action", lambda event: print(f"[{event.name}] ", end="", flush=True))
    wait_ready(ai)
    return npc


def _stand_in(name: str) -> Callable[[], None]:
    """The game's function is not here, but a writer can still see which lines would call it."""

    def action() -> None: ...

    action.__name__ = name
    return action


def _read() -> str | None:
    try:
        return input("You: " if sys.stdin.isatty() else "").strip()
    except EOFError:
        return None


def _answer(ai: Engine, npc: NPC, line: str) -> bool:
    print(f"{npc.name}: ", end="", flush=True)
    turn = npc.tell(line)
    while not turn.done:
        runtime_of(ai).callbacks.run()  # With no frames, inference may take every core.
        time.sleep(_POLL_S)
    print(flush=True)
    return turn.error is None
