"""Put a card's weights in the cache. Runs in a worker or the command line, never in a game."""

import errno
import shutil
from pathlib import Path

from engine_plugin.core.errors import ModelError
from engine_plugin.models import manifest, store
from engine_plugin.models.card import ModelCard, Source
from engine_plugin.models.repository import Repository
from engine_plugin.models.store import Progress

_DISK_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def pull(repository: Repository, card: ModelCard, progress: Progress, *, pinned_only: bool = False) -> Path:
    """The path to load, from the first of the card's sources that can be had."""
    if path := repository.weights(card):
        return path
    _check_possible(repository, card)
    folder, failures = repository.cache / card.name, []
    with store.locked(repository.cache, card.name, progress):
        if path := repository.weights(card):
            return path
        if (other := manifest.read(folder)) and other.card and other.guid != card.guid:
            raise ModelError(f"{folder} holds an imported model with the same name as {card.name}. Rename the card.")
        parts = store.unfinished(folder)
        for source in (one for one in card.sources if one.pinned or not pinned_only):
            try:
                with store.staged(folder) as new:
                    entry = _assemble(card, source, parts, new, progress)
                shutil.rmtree(parts, ignore_errors=True)
                return folder / entry
            except Exception as error:  # The hub's client and the importers share no base class.
                if isinstance(error, OSError) and error.errno in _DISK_FULL:
                    shutil.rmtree(parts, ignore_errors=True)
                    raise
                cause = error.__cause__ or error  # The client reports a refusal as a lost connection.
                failures.append(f"{source.repo}: {(str(cause).strip().splitlines() or [repr(cause)])[0]}")
    raise ModelError(
        f"{card.name} could not be downloaded ({'; '.join(failures)}). "
        f"Check the connection to huggingface.co and the free space in {repository.cache}, "
        f"then run: engine-plugin models pull {card.name}"
    )


def convert_checkpoint(
    card: ModelCard, source: Path, folder: Path, progress: Progress, pre_tokenizer: str | None, quantisation: str | None
) -> str:
    """Fill `folder` from safetensors, and return what to load inside it. The importers take a second to import."""
    step = f"Converting {card.name}"
    if card.feature == "asr":
        from engine_plugin.models.import_whisper import import_whisper

        progress(step, None)
        import_whisper(source, folder)
        return "."
    from engine_plugin.models.import_llama import import_llama

    file = folder / "model.gguf"
    import_llama(source, file, pre_tokenizer or "", quantisation or "Q8_0", lambda fraction: progress(step, fraction))
    return file.name


def _check_possible(repository: Repository, card: ModelCard) -> None:
    if not card.local:
        raise ModelError(f"{card.name} has no weights: it runs at {card.url}. Use device='cloud'.")
    if not card.sources:
        raise ModelError(
            f"The weights of {card.name} are missing or cut short, and its card has no sources to download. "
            f"Put them in {card.folder / (card.weights or '')}."
        )
    if repository.offline:
        raise ModelError(
            f"There is no whole copy of {card.name} on this machine, and the offline switch forbids a download. "
            f"Ship it in one of model_dirs, or while online run: engine-plugin models pull {card.name}"
        )


def _assemble(card: ModelCard, source: Source, parts: Path, folder: Path, progress: Progress) -> str:
    """Fill `folder`, and return what to load inside it."""
    from engine_plugin.models.fetch import fetch  # The hub's client is slow to import.

    files = fetch(source, parts, lambda fraction: progress(f"Downloading {card.name}", fraction))
    if source.format == "safetensors":
        entry = convert_checkpoint(card, files[0].parent, folder, progress, source.pre_tokenizer, source.quantisation)
    else:
        for file in files:
            file.rename(folder / file.name)
        entry = "." if source.format == "ctranslate2" else files[0].name
    manifest.write(folder, card, entry, source.pin)
    return entry
