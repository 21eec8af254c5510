"""engine-plugin transcribe FILE..."""

import argparse
import sys
from typing import Any

from engine_plugin.cli.progress import wait_ready
from engine_plugin.core.errors import InputError
from engine_plugin.core.options import AsrOptions
from engine_plugin.engine import Engine


def add_commands(commands: Any) -> None:
    about = "print one line of text for each recording, as a character would hear it"
    parser = commands.add_parser("transcribe", help=about, description=about)
    parser.add_argument("files", nargs="+", metavar="FILE", help="WAV, FLAC, Ogg or MP3")
    parser.add_argument("--model", default="auto", help="a name, GUID or CTranslate2 folder")
    parser.add_argument("--language", default="en", help='a language code, or "auto" (default: en)')
    parser.set_defaults(run=_transcribe)


def _transcribe(options: argparse.Namespace) -> int:
    """A file that cannot be read gets an empty line, so that lines and files stay paired."""
    settings = AsrOptions(language=None if options.language == "auto" else options.language)
    status = 0
    with Engine() as ai:
        asr = ai.create("asr", options.model)
        wait_ready(ai)
        for file in options.files:
            try:
                text = asr.evaluate(audio=file, options=settings)["text"]
            except InputError as error:
                print(f"engine-plugin: {error}", file=sys.stderr)
                text, status = "", 2
            print(" ".join(text.split()), flush=True)
    return status
