"""Events, and the handlers that a game registers for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.clip import Viseme
from engine_plugin.core.errors import Error


@dataclass(frozen=True, slots=True)
class Event:
    """What a handler receives. docs/api.md lists the fields that each kind fills."""

    kind: str
    text: str = ""
    final: bool = True
    fraction: float | None = None
    feature: str | None = None
    error: Error | None = None
    turn: Any = None
    audio: Audio | None = None
    visemes: tuple[Viseme, ...] = ()
    name: str | None = None
    arguments: dict[str, Any] | None = None
    refused: bool = False

    def __str__(self) -> str:
        return self.text


Handler = TypeVar("Handler", bound=Callable[[Event], object])


class Handlers:
    def __init__(self, callbacks: CallbackQueue, kinds: tuple[str, ...]) -> None:
        self._callbacks = callbacks
        self._handlers: dict[str, tuple[Callable[[Event], object], ...]] = dict.fromkeys(kinds, ())

    def on(self, kind: str, handler: Callable[[Event], object] | None) -> Any:
        """Register `handler`, or without one return a decorator that does."""
        checks.choice("event", kind, self._handlers)

        def register(function: Handler) -> Handler:
            checks.callback("The handler", function)
            self._handlers[kind] += (function,)
            return function

        return register if handler is None else register(handler)

    def emit(self, event: Event) -> bool:
        """Call the handlers now, on the game's thread. False if there are none."""
        handlers = self._handlers[event.kind]
        for handler in handlers:
            # Reporting an error handler's failure to the same handler would never end.
            self._callbacks.call(handler, event, report=event.kind != "error")
        return bool(handlers)
