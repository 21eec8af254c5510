"""Fetches a source's files from the hub, going on from where an earlier try stopped.

The hub's own downloader starts again after an interruption, and its progress jumps with some kinds of storage.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import httpx
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from engine_plugin.core.errors import ModelError
from engine_plugin.models import manifest
from engine_plugin.models.card import Source

_TRIES = 3  # In a row that bring nothing.


def fetch(source: Source, parts: Path, progress: Callable[[float], None]) -> list[Path]:
    """Its files, whole, in a folder inside `parts` that is named for their contents, so no two versions mix."""
    urls = [hf_hub_url(source.repo, name, revision=source.revision) for name in source.files]
    found = [get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT) for url in urls]
    folder = parts / hashlib.sha256(repr([one.etag for one in found]).encode()).hexdigest()[:16]
    files, total = [folder / PurePosixPath(name).name for name in source.files], sum(one.size or 0 for one in found)
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.touch()

    def report() -> None:
        progress(min(1.0, sum(file.stat().st_size for file in files) / max(1, total)))

    for name, url, about, file in zip(source.files, urls, found, files, strict=True):
        if not about.size or file.stat().st_size != about.size:
            _complete(url, file, report)
        if name in source.sha256 and (digest := manifest.sha256(file)) != source.sha256[name]:
            file.unlink()
            raise ModelError(f"{name} is damaged or has changed: its sha256 is {digest}, which is not the card's")
    return files


def _complete(url: str, file: Path, report: Callable[[], None]) -> None:
    in_vain = furthest = 0
    while True:
        had = file.stat().st_size
        headers = build_hf_headers(
            headers={"Accept-Encoding": "identity", **({"Range": f"bytes={had}-"} if had else {})}
        )
        try:
            # httpx drops the user's token when a redirect leads to another host.
            timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
            with httpx.stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
                if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                    file.unlink()
                response.raise_for_status()
                with file.open("ab" if response.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as stream:
                    for chunk in response.iter_bytes(1 << 18):
                        stream.write(chunk)
                        stream.flush()
                        report()
            return
        except httpx.TransportError:
            reached = file.stat().st_size
            in_vain, furthest = (0, reached) if reached > furthest else (in_vain + 1, furthest)
            if in_vain >= _TRIES:
                raise
