"""Progress in the terminal, on standard error."""

import sys
from typing import Any, Self

from tqdm import tqdm

from engine_plugin.engine import Engine, runtime_of


class ProgressBar:
    """One line per step. A step that knows its fraction gets a bar."""

    def __init__(self) -> None:
        self._text = ""
        self._bar: Any = None

    def __call__(self, text: str, fraction: float | None) -> None:
        if text != self._text:
            self._finish(whole=True)
            self._text = text
            if fraction is None or fraction == 1:
                print(text, file=sys.stderr)
            else:
                interval = 0.1 if sys.stderr.isatty() else 5
                style = "{desc} {percentage:3.0f}%|{bar:24}| {elapsed}"
                self._bar = tqdm(desc=text, total=1.0, bar_format=style, mininterval=interval)
        if self._bar is not None and fraction is not None:
            self._bar.update(fraction - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._finish(whole=failure is None)

    def _finish(self, *, whole: bool) -> None:
        if self._bar is not None:
            self._bar.n = 1.0 if whole else self._bar.n
            self._bar.close()
            self._bar = None


def wait_ready(ai: Engine) -> None:
    """Show the models loading. A failure is raised, and so is not also reported."""
    waiting = True
    with ProgressBar() as progress:
        ai.on("progress", lambda event: progress(event.text, event.fraction) if waiting else None)
        ai.on("error", lambda _: None)
        while not ai.wait_ready(0.1):
            runtime_of(ai).callbacks.run()
        runtime_of(ai).callbacks.run()
        waiting = False
