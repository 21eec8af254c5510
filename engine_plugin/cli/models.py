"""engine-plugin models list | pull | import | export | path | verify | remove"""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from engine_plugin.cli.progress import ProgressBar
from engine_plugin.core.errors import ModelError
from engine_plugin.core.files import absolute
from engine_plugin.inference.gpu import spare_for_auto
from engine_plugin.inference.model_info import query
from engine_plugin.models import store, transfer
from engine_plugin.models.card import SOURCE_FORMATS, ModelCard
from engine_plugin.models.choose import choose, forget_failures
from engine_plugin.models.download import pull
from engine_plugin.models.repository import Repository
from engine_plugin.profiler.text import table
from engine_plugin.system.machine import this_machine


def add_commands(commands: Any) -> None:
    models = commands.add_parser("models", help="list, download, import, ship and remove models")
    actions = models.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, run: Any, about: str, names: int | str = 0) -> Any:
        action = actions.add_parser(name, help=about, description=about)
        if names:
            action.add_argument("names", nargs=names, metavar="NAME", help="a model's name or GUID")
        action.add_argument(
            "--model-dir", action="append", type=absolute, default=[], metavar="DIR", help="a folder of more models"
        )
        action.set_defaults(run=lambda options: run(Repository(options.model_dir), options) or 0)
        return action

    listing = add("list", _list, "show the models, and whether each is downloaded")
    listing.add_argument("feature", nargs="?", choices=list(SOURCE_FORMATS))
    listing.add_argument("--vram-mb", type=float, metavar="MB", help="only those that fit in this much memory")
    listing.add_argument("--json", action="store_true", help="print every field, as JSON")
    add("pull", _pull, 'download models; with no name, those that "auto" picks here', "*")
    importing = add("import", _import, "copy or convert your own model into the cache, under a name")
    importing.add_argument("path", type=absolute, metavar="PATH", help="a GGUF or ONNX file, or a model's folder")
    importing.add_argument("--name", help="by default, that of the file or folder")
    importing.add_argument("--licence", default="unknown")
    importing.add_argument("--language", action="append", default=[], metavar="CODE")
    importing.add_argument("--pre-tokenizer", metavar="NAME", help="for a language model in safetensors")
    exporting = add("export", _export, 'copy models to a folder to ship; with no name, what "auto" picks here', "*")
    exporting.add_argument("--to", type=absolute, required=True, metavar="DIR", help="the game's model folder")
    add("path", _path, "print where a model's loadable weights are", 1)
    add("verify", _verify, "check stored files against their checksums; with no name, all of them", "*")
    add("remove", _remove, "delete models from the cache", "+")


def _list(repository: Repository, options: argparse.Namespace) -> None:
    models = query(repository, options.feature, vram_mb=options.vram_mb)
    if options.json:
        print(json.dumps(list(map(dataclasses.asdict, models)), indent=1))
        return
    rows = [["name", "feature", "memory", "licence", "downloaded", "GUID"]]
    for model in models:
        here = "cloud" if model.url else "no" if model.needs_download else "yes"
        rows.append([model.name, model.feature, f"{model.vram_mb} MB", model.licence, here, model.guid])
    print("\n".join(table(rows)))


def _pull(repository: Repository, options: argparse.Namespace) -> None:
    if not options.names:
        forget_failures(repository)
    for card, reason in _wanted(repository, options.names):
        with ProgressBar() as progress:
            pull(repository, card, progress)
        print(f"{card.name} is ready{reason}")


def _import(repository: Repository, options: argparse.Namespace) -> None:
    with ProgressBar() as progress:
        card = transfer.import_model(
            repository,
            options.path,
            progress,
            name=options.name,
            licence=options.licence,
            languages=options.language,
            pre_tokenizer=options.pre_tokenizer,
        )
    print(f"Imported {card.name} for {card.feature}, as {card.guid}")


def _export(repository: Repository, options: argparse.Namespace) -> None:
    for card, _ in _wanted(repository, options.names):
        with ProgressBar() as progress:
            folder = transfer.export(repository, card, options.to, progress)
        print(f"Copied {card.name} to {folder} (licence: {card.licence})")


def _path(repository: Repository, options: argparse.Namespace) -> None:
    print(_here(repository, repository.find(options.names[0])))


def _verify(repository: Repository, options: argparse.Namespace) -> None:
    for card in list(map(repository.find, options.names)) or filter(repository.weights, repository.cards()):
        _here(repository, card)
        print(f"{card.name} is intact" if transfer.verify(repository, card) else f"{card.name} has no checksums")


def _remove(repository: Repository, options: argparse.Namespace) -> None:
    for card in list(map(repository.find, options.names)):
        with ProgressBar() as progress:
            removed = store.remove(repository.cache, card.name, progress)
        print(f"Removed {card.name}" if removed else f"{card.name} was not in the cache")


def _wanted(repository: Repository, names: list[str]) -> Iterator[tuple[ModelCard, str]]:
    """The named cards, or else what "auto" can get for each feature, with its reason."""
    yield from [(repository.find(name), "") for name in names]
    for feature in () if names else SOURCE_FORMATS:
        with ProgressBar() as progress:
            choice = choose(repository, feature, "auto", this_machine(), None, progress, spare_for_auto(feature))
        yield repository.find(choice.name), f": {choice.reason}"


def _here(repository: Repository, card: ModelCard) -> object:
    if not (path := repository.weights(card)):
        raise ModelError(f"{card.name} is not downloaded. Run: engine-plugin models pull {card.name}")
    return path
