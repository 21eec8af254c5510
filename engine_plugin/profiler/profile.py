"""A profile as the game sees it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Self

from engine_plugin.inference.runtime import Runtime
from engine_plugin.profiler import output, text
from engine_plugin.profiler.recorder import Recorder
from engine_plugin.profiler.recording import Recording

PROFILE_VARIABLE = "ENGINE_PLUGIN_PROFILE"
"""If set, the first engine records to this path. `engine-plugin profile` uses it."""


class Profile:
    """A recording of the game's frames, the models' work and the characters' turns.

    `Engine.profile` makes one, which is already recording. Use it on the game's thread.
    """

    def __init__(
        self, path: Path, copies: list[Path], runtime: Runtime, attach: Callable[[Recorder | None], None]
    ) -> None:
        self.path = path.expanduser().absolute()
        """The file or folder that is written when the recording stops."""
        output.check_writable(self.path)
        self._attach = attach
        self._copies = copies
        self._recorder = Recorder(runtime)
        self._recording: Recording | None = None
        attach(self._recorder)

    def stop(self) -> None:
        """End the recording and write it, which holds up the game. Stopping again does nothing."""
        if not self._recording:
            for path in (*self._copies, self.path):
                output.write(self._finish(), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Stop, and write another copy: in another format, or after the first could not be written."""
        self.stop()
        output.write(self._finish(), Path(path).expanduser())

    def summary(self) -> str:
        """Stop, and say in words whether the game held its frame rate, and where each turn's wait went."""
        self.stop()
        return text.render(self._finish())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _finish(self) -> Recording:
        if not self._recording:
            self._attach(None)
            self._recording = self._recorder.finish()
        return self._recording
