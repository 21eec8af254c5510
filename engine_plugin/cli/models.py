"""engine-plugin models list | pull | path | remove"""

import argparse
from pathlib import Path
from typing import Any

from engine_plugin.cli.progress import ProgressBar
from engine_plugin.core.errors import ModelError
from engine_plugin.core.features import FEATURES
from engine_plugin.models import download
from engine_plugin.models.choose import choose, forget_failures
from engine_plugin.models.repository import Repository
from engine_plugin.profiler.text import table
from engine_plugin.system.machine import this_machine


def add_commands(commands: Any) -> None:
    actions = commands.add_parser("models", help="list, download and remove models").add_subparsers(
        required=True, metavar="ACTION"
    )
    for name, run, count, about in (
        ("list", _list, 0, "show every model, and whether it is downloaded"),
        ("pull", _pull, "*", 'download models; with no name, those that "auto" picks here'),
        ("path", _path, 1, "print where a model's loadable weights are"),
        ("remove", _remove, "+", "delete models from the cache"),
    ):
        action = actions.add_parser(name, help=about, description=about)
        if count:
            action.add_argument("names", nargs=count, metavar="NAME", help="a model's name or GUID")
        action.add_argument(
            "--model-dir",
            action="append",
            type=Path,
            default=[],
            metavar="DIR",
            help="a folder of more cards",
        )
        action.set_defaults(run=run)


def _list(options: argparse.Namespace) -> int:
    repository = Repository(options.model_dir)
    rows = [["name", "feature", "memory", "licence", "downloaded", "GUID"]]
    for model in map(repository.describe, repository.cards()):
        here = "no" if model.needs_download else "yes"
        rows.append([model.name, model.feature, f"{model.vram_mb} MB", model.licence, here, model.guid])
    print("\n".join(table(rows)))
    return 0


def _pull(options: argparse.Namespace) -> int:
    repository = Repository(options.model_dir)
    wanted = [(card.feature, card.name) for card in map(repository.find, options.names)]
    if not wanted:
        forget_failures(repository)
    for feature, name in wanted or [(feature, "auto") for feature in FEATURES]:
        with ProgressBar() as progress:
            choice = choose(repository, feature, name, this_machine(), None, progress)
        print(f"{choice.name} is ready" + (f": {choice.reason}" if name == "auto" else ""))
    return 0


def _path(options: argparse.Namespace) -> int:
    repository = Repository(options.model_dir)
    card = repository.find(options.names[0])
    if not (path := repository.weights(card)):
        raise ModelError(f"{card.name} is not downloaded. Run: engine-plugin models pull {card.name}")
    print(path)
    return 0


def _remove(options: argparse.Namespace) -> int:
    repository = Repository(options.model_dir)
    for card in list(map(repository.find, options.names)):
        with ProgressBar() as progress:
            removed = download.remove(repository, card, progress)
        print(f"Removed {card.name}" if removed else f"{card.name} was not in the cache")
    return 0
