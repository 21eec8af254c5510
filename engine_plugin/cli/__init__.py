"""The `engine-plugin` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from engine_plugin.cli import chat, doctor, models, profile, scenarios, serve, transcribe
from engine_plugin.core.errors import Error

_FAILED, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="engine-plugin", description="Voice-driven characters for games.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (chat, scenarios, transcribe, models, profile, serve, doctor):
        module.add_commands(commands)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe cannot hold every character.
        sys.stdout.reconfigure(errors="replace")
    try:
        return int(options.run(options))
    except Error as error:
        print(f"engine-plugin: {error}", file=sys.stderr)
        return _FAILED
    except BrokenPipeError:  # Its reader has had enough. Python would fail again flushing the rest at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
