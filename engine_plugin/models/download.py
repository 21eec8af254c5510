"""Put a card's weights in the cache. Runs in a worker or the command line, never in a game.

A model is assembled in a staging folder and renamed into place under a lock, so a kill at any moment
leaves either the whole model or none of it.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from engine_plugin.core.errors import ModelError
from engine_plugin.models.card import Card, Source
from engine_plugin.models.repository import Repository, write_manifest

Progress = Callable[[str, float | None], None]
"""Takes what is being done, and how much of that is finished when this is known."""


def pull(repository: Repository, card: Card, progress: Progress) -> Path:
    """The path to load, from the first of the card's sources that can be had."""
    if path := repository.weights(card):
        return path
    with _locked(repository, card, progress):
        if path := repository.weights(card):
            return path
        staging = _staging(repository, card)
        failures = []
        for source in card.sources:
            shutil.rmtree(staging, ignore_errors=True)
            try:
                entry = _assemble(card, source, staging, progress)
                folder = repository.cache / card.name
                shutil.rmtree(folder, ignore_errors=True)
                (staging / "model").rename(folder)
                return folder / entry
            except Exception as error:  # The hub's client and the importers share no base class.
                cause = error.__cause__ or error  # The client reports a refusal as a lost connection.
                failures.append(f"{source.repo}: {(str(cause).strip().splitlines() or [repr(cause)])[0]}")
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    raise ModelError(
        f"{card.name} could not be downloaded ({'; '.join(failures) or 'its card lists no sources'}). "
        f"Check the connection to huggingface.co and the free space in {repository.cache}, "
        f"then run: engine-plugin models pull {card.name}"
    )


def remove(repository: Repository, card: Card, progress: Progress) -> bool:
    """Delete the cached copy. False if there was none."""
    with _locked(repository, card, progress):
        shutil.rmtree(_staging(repository, card), ignore_errors=True)
        folder = repository.cache / card.name
        if not folder.exists():
            return False
        shutil.rmtree(folder)
        return True


def _staging(repository: Repository, card: Card) -> Path:
    return repository.cache / f".{card.name}.partial"


@contextmanager
def _locked(repository: Repository, card: Card, progress: Progress) -> Iterator[None]:
    lock = filelock.FileLock(repository.cache / f".{card.name}.lock")
    try:
        repository.cache.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            progress(f"Waiting for another program that is downloading {card.name}", None)
            lock.acquire()
        yield
    except OSError as error:
        raise ModelError(
            f"The model cache {repository.cache} cannot be written ({error.strerror}). "
            "Set ENGINE_PLUGIN_CACHE to a folder that can."
        ) from None
    finally:
        lock.release()


def _assemble(card: Card, source: Source, staging: Path, progress: Progress) -> str:
    """Fill staging/model, and return what to load inside it."""
    fetched, model = staging / "fetched", staging / "model"
    model.mkdir(parents=True)
    files = [_fetch(card, source, name, fetched, progress) for name in source.files]
    if source.format != "safetensors":
        for file in files:
            file.rename(model / file.name)
        entry = "." if source.format == "ctranslate2" else files[0].name
    elif card.feature == "asr":
        from engine_plugin.models.import_whisper import import_whisper

        progress(f"Converting {card.name}", None)
        import_whisper(files[0].parent, model)
        entry = "."
    else:
        from engine_plugin.models.import_llama import import_llama

        entry = "model.gguf"
        import_llama(
            files[0].parent,
            model / entry,
            str(source.pre_tokenizer),
            lambda fraction: progress(f"Converting {card.name}", fraction),
        )
    write_manifest(model, card, entry)
    for file in model.iterdir():  # Otherwise a power cut could keep the rename and lose the contents.
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())
    return entry


def _fetch(card: Card, source: Source, name: str, folder: Path, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Reporter(tqdm):  # type: ignore[type-arg]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(f"Downloading {card.name}: {name}", min(self.n / self.total, 1) if self.total else None)

    return Path(hf_hub_download(source.repo, name, revision=source.revision, local_dir=folder, tqdm_class=Reporter))
