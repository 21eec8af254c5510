"""engine-plugin chat FILE..."""

import argparse
import sys
import textwrap
from typing import Any

from engine_plugin.characters.character import read_character
from engine_plugin.cli.characters import add_stand_ins, report_errors, run_until
from engine_plugin.cli.progress import wait_ready
from engine_plugin.core.errors import InputError
from engine_plugin.core.events import Event
from engine_plugin.engine import Engine
from engine_plugin.turn.handle import Turn

_HELP = """Type a line, or one of:
  /flag NAME          set or clear a flag
  /state NAME=VALUE   set a state value, or with no value clear it
  /notice TEXT        something happens
  /prompt             show what the last reply was written from
  /reload             read the files again, and keep the talk
  /forget             start the talk again
  /quit"""


def add_commands(commands: Any) -> None:
    about = "talk to the characters in some character files, and see why they answer as they do"
    layout = argparse.RawDescriptionHelpFormatter
    parser = commands.add_parser("chat", help=about, description=f"{about}.\n\n{_HELP}", formatter_class=layout)
    parser.add_argument("files", metavar="FILE", nargs="+", help="a character's TOML file; several make a group")
    parser.add_argument("--gpt", default="auto", help="a language model's name, GUID or path")
    parser.add_argument("--voice", action="store_true", help="speak the replies in the character's voice")
    parser.add_argument("--flag", action="append", default=[], metavar="NAME", help="free the secrets that wait for it")
    parser.add_argument("--no-why", action="store_true", help="show the replies alone")
    parser.add_argument("--check", action="store_true", help="only check the file, and print what it holds")
    parser.set_defaults(run=_chat)


def _chat(options: argparse.Namespace) -> int:
    characters = [read_character(file) for file in options.files]
    if options.check:
        for character in characters:
            fields = vars(character) | {"lore": list(character.lore.values())}
            print("\n".join(f"{key}: {value}" for key, value in fields.items() if value))
        return 0
    with Engine(asr=None, gpt=options.gpt) as ai:
        ai.flags.update(options.flag)
        chat = TerminalChat(ai, options)
        print(_HELP, file=sys.stderr)
        while (line := _read()) not in (None, "/quit"):
            try:
                chat.take(line or "")
            except InputError as error:
                print(f"engine-plugin: {error}", file=sys.stderr)
    return 2 if chat.failed else 0


class TerminalChat:
    """Replies go to standard output, and all else to standard error."""

    def __init__(self, ai: Engine, options: argparse.Namespace) -> None:
        self.failed = False
        self._ai, self._shows_why = ai, not options.no_why
        self._last: Turn | None = None
        self._named = False
        for file in options.files:
            npc = ai.load_npc(file, voice=options.voice)
            if options.voice and not npc.voice.model:
                npc.voice.model = "auto"
            add_stand_ins(npc)
        self._group, self._start = ai.group(ai.npcs.values()), ai.save()
        self._group.on("text", lambda event: self._print(event, event.text))
        self._group.on("action", lambda event: self._print(event, f"[{event.name}] "))
        wait_ready(ai)
        report_errors(ai)

    def take(self, line: str) -> None:
        ai, (command, _, rest) = self._ai, line.partition(" ")
        name, equals, value = (part.strip() for part in rest.partition("="))
        if command == "/flag" and rest:
            ai.flags.symmetric_difference_update({rest.strip()})
            print(f"Flags: {', '.join(sorted(ai.flags)) or 'none'}", file=sys.stderr)
        elif command == "/state" and equals:
            for npc in self._group.npcs:
                npc.state[name] = value or None
        elif command == "/notice" and rest:
            self._group.notice(rest)
        elif command == "/prompt" and self._last:
            print(self._last.why.prompt, file=sys.stderr)
        elif command == "/reload":
            for npc in self._group.npcs:
                npc.reload()
                add_stand_ins(npc)
        elif command == "/forget":
            ai.load({**self._start, "characters": {}})
        elif command.startswith("/"):
            print(_HELP, file=sys.stderr)
        elif line:
            self._answer(line)

    def _answer(self, line: str) -> None:
        self._last, self._named = (turn := self._group.tell(line)), False
        run_until(self._ai, lambda: turn.done)
        print(flush=True)
        self.failed |= turn.error is not None
        if self._shows_why and not turn.error:
            print(textwrap.indent("\n".join(turn.why.lines()), "    | "), file=sys.stderr)

    def _print(self, event: Event, text: str) -> None:
        print("" if self._named else f"{event.turn.npc.name}: ", text, sep="", end="", flush=True)
        self._named = True


def _read() -> str | None:
    try:
        return input("You: " if sys.stdin.isatty() else "").strip()
    except EOFError:
        return None
