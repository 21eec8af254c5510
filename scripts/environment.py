"""A virtual environment that holds this checkout."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from scripts.build_llama import ROOT
from scripts.installing import Installer, say


class Environment:
    def __init__(self, folder: Path) -> None:
        self.folder, self.scripts = folder, folder / ("Scripts" if os.name == "nt" else "bin")
        self.python = str(self.scripts / "python")

    def prepare(self, extras: Sequence[str], llama: str | None = None, wheels: Path | None = None) -> None:
        """It takes no time if the last call asked for the same."""
        stamp = self.folder / f"installed-{','.join(extras)}"
        digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
        chosen = self.folder / "installed-llama"
        changed = bool(llama) and not (chosen.exists() and chosen.read_text() == llama)
        if stamp.exists() and stamp.read_text() == digest and not changed:
            return
        installer = Installer(self.python, wheels)
        if not shutil.which("pip", path=self.scripts):
            say(f"making {self.folder}")
            if subprocess.call([sys.executable, "-m", "venv", self.folder]):
                sys.exit("run.py: no virtual environment could be made, for the reason above.")
        installer.llama(llama if changed else None)
        if llama:
            chosen.write_text(llama)
        say("installing the other packages, which takes about a minute")
        installer.checkout(extras, lean="dev" not in extras)
        self._link_copies()
        stamp.write_text(digest)

    def _link_copies(self) -> None:
        """llama.cpp's wheel holds each of its libraries up to six times."""
        first: dict[bytes, Path] = {}
        for file in self.folder.rglob("*"):
            if (
                file.name.removeprefix("lib").startswith(("ggml", "llama", "mtmd"))
                and file.is_file()
                and "lib" in file.parent.name
            ):
                original = first.setdefault(hashlib.sha256(file.read_bytes()).digest(), file)
                with contextlib.suppress(OSError):  # Not every disk has hard links.
                    if not original.samefile(file):
                        (link := file.with_name("link")).hardlink_to(original)
                        link.replace(file)

    def call(self, module: str, *arguments: object) -> int:
        return subprocess.call([self.python, "-m", module, *map(str, arguments)], cwd=ROOT)

    def run(self, module: str, *arguments: object) -> None:
        if code := self.call(module, *arguments):
            say(f"this failed: {module} {' '.join(map(str, arguments))}")
            sys.exit(code)
