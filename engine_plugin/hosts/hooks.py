"""What every adapter needs: frames that begin and end once each, and hooks that can be taken out again."""

import contextlib
import functools
from collections.abc import Callable
from time import perf_counter
from typing import Any

from engine_plugin.engine import Engine, runtime_of


class Hooks:
    def __init__(self, ai: Engine) -> None:
        self.ai = ai
        self.undo = contextlib.ExitStack()
        self.attached = True
        self.in_frame = False
        self._began = 0.0

    def begin(self) -> None:
        """A frame that is already open goes on, unless it is overdue: a minimised game may never end one."""
        if runtime_of(self.ai).closed:
            self.detach()
        elif self.attached and (not self.in_frame or perf_counter() - self._began > 2 / self.ai.fps):
            self.in_frame, self._began = True, perf_counter()  # First, as a callback may call what we hooked.
            self.ai.begin_frame()

    def end(self) -> None:
        if self.in_frame and self.attached:
            self.in_frame = False
            self.ai.end_frame()

    def present(self) -> None:
        """The game is about to flip. If its loop got past the hook that begins a frame, callbacks still run."""
        if not self.in_frame:
            self.begin()
        self.end()

    def before(self, owner: object, name: str, hook: Callable[[], None]) -> None:
        """Call `hook` whenever `owner.name` is called."""
        original, was_own = getattr(owner, name), name in vars(owner)

        @functools.wraps(original)
        def hooked(*arguments: Any, **named: Any) -> Any:
            hook()
            return original(*arguments, **named)

        def restore() -> None:
            if vars(owner).get(name) is not hooked:  # Wrapped again since, so ours stays, and does nothing.
                return
            if was_own:
                setattr(owner, name, original)
            else:
                delattr(owner, name)

        setattr(owner, name, hooked)
        self.undo.callback(restore)

    def detach(self) -> None:
        self.end()
        self.attached = False
        self.undo.close()
