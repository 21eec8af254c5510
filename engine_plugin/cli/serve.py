"""engine-plugin serve"""

import argparse
import importlib.util
import logging
import os
import sys
from typing import Any

from engine_plugin.cli.progress import wait_ready
from engine_plugin.core import checks
from engine_plugin.core.errors import Error, InputError
from engine_plugin.engine import Engine
from engine_plugin.serve.access import TOKEN_VARIABLE, Access
from engine_plugin.serve.catalogue import Catalogue

_FEATURES = {"gpt": "chat", "asr": "transcription", "tts": "speech", "embed": "embeddings"}
_EXTRA = ("starlette", "uvicorn", "python_multipart")


def add_commands(commands: Any) -> None:
    about = "serve models over HTTP, to any OpenAI client"
    more = "If no model is named, the one that suits this machine is served for each feature."
    parser = commands.add_parser("serve", help=about, description=f"{about}. {more}")

    def repeatable(flag: str, metavar: str, meaning: str) -> None:
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{meaning}; may be repeated")

    for feature, use in _FEATURES.items():
        repeatable(f"--{feature}", "MODEL", f'a model for {use}: a name, GUID, path or "auto"')
    repeatable("--alias", "NAME=MODEL", "another name for a served model, such as whisper-1=whisper-base")
    repeatable("--model-dir", "FOLDER", "a folder of model cards and weights")
    parser.add_argument("--device", default="auto", help='for chat and transcription, such as "cpu" or "cuda"')
    parser.add_argument("--host", default="127.0.0.1", help=f"any but loopback needs a token in {TOKEN_VARIABLE}")
    parser.add_argument("--port", type=int, default=8642, help="0 takes any free one (default: %(default)s)")
    repeatable("--allow-host", "NAME", "a name under which clients reach this machine; needs a token")
    repeatable("--allow-origin", "ORIGIN", "a web origin whose pages may call the server")
    parser.add_argument("--max-queue", type=int, default=16, metavar="N", help="for each feature (default: 16)")
    parser.set_defaults(run=_serve)


def _serve(options: argparse.Namespace) -> int:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise Error('The server needs its extra. Install it with: pip install "engine-plugin[serve]"')
    from engine_plugin.serve import app, server

    access = Access(options.host, os.environ.get(TOKEN_VARIABLE) or None, options.allow_host, options.allow_origin)
    max_queue = checks.integer("--max-queue", options.max_queue, 1)
    aliases = dict(map(_alias, options.alias))
    logging.basicConfig(format="engine-plugin: %(message)s")
    # The port is taken first, so that a clash shows before any download. Early clients wait for the models.
    with (
        server.listen(options.host, checks.integer("--port", options.port, 0, 65_535)) as listener,
        Engine(model_dirs=options.model_dir, device=options.device) as ai,
    ):
        instances = [
            ai.create(feature, model, device=ai.device.get(feature, "auto")) for feature, model in _models(options)
        ]
        wait_ready(ai)
        ai.on("error", lambda event: print(f"engine-plugin: {event.text}", file=sys.stderr))
        models = Catalogue(instances, aliases)
        print(f"Serving {', '.join(models.names())} at {server.base_url(listener)}", flush=True)
        server.Server(app.build(ai, models, access, max_queue), ai).run([listener])
    return 0


def _models(options: argparse.Namespace) -> list[tuple[str, str]]:
    if named := [(feature, model) for feature in _FEATURES for model in getattr(options, feature)]:
        return named
    speaks = importlib.util.find_spec("ttstokenizer") is not None
    if not speaks:
        print('Speech is left out. To serve it: pip install ".[voice]"', file=sys.stderr)
    return [(feature, "auto") for feature in _FEATURES if speaks or feature != "tts"]


def _alias(given: str) -> tuple[str, str]:
    name, _, model = given.partition("=")
    if not name or not model:
        raise InputError(f"--alias {given} is not NAME=MODEL. Write it like whisper-1=whisper-base.")
    return name, model
