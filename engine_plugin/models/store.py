"""Writes a model's folder. It is assembled aside and renamed into place, so it is there whole or not at all."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from engine_plugin.core.errors import ModelError

Progress = Callable[[str, float | None], None]
"""Takes what is being done, and how much of that is finished when this is known."""


@contextmanager
def locked(cache: Path, name: str, progress: Progress) -> Iterator[None]:
    """Keep other programs from writing this model. The system drops the lock of one that is killed."""
    lock = filelock.FileLock(cache / f".{name}.lock")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            progress(f"Waiting for another program that is downloading {name}", None)
            lock.acquire()
        yield
    except OSError as error:
        raise ModelError(
            f"The model cache {cache} cannot be written ({error.strerror or error}). "
            "Free some space, or set ENGINE_PLUGIN_CACHE to a folder that can."
        ) from None
    finally:
        lock.release()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields an empty folder that becomes `folder` if the block succeeds."""
    scratch = _scratch(folder)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        (new := scratch / "model").mkdir(parents=True)
        yield new
        for file in new.iterdir():  # Otherwise a power cut could keep the rename and lose the contents.
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        if folder.exists():
            folder.rename(scratch / "old")
        new.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove(cache: Path, name: str, progress: Progress) -> bool:
    """Delete the cached copy. False if there was none."""
    folder = cache / name
    with locked(cache, name, progress):
        for leftover in (_scratch(folder), unfinished(folder)):
            shutil.rmtree(leftover, ignore_errors=True)
        if not folder.exists():
            return False
        shutil.rmtree(folder.rename(_scratch(folder)))  # Windows refuses the rename while a game has it loaded.
        return True


def unfinished(folder: Path) -> Path:
    """Where a download waits until its model is whole. It outlasts a failure, so that the next try can go on."""
    return folder.with_name(f".{folder.name}.download")


def _scratch(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.partial")
