"""The one way in which a part tells others that something has happened."""

import weakref
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.clip import Viseme
from engine_plugin.core.errors import Error
from engine_plugin.core.log import logger


@dataclass(frozen=True, slots=True)
class Event:
    """What a handler receives. A character's "done" comes once for each turn, and last."""

    kind: str
    """The name that was given to `on`."""
    text: str = ""
    """The transcript so far ("heard"), the next piece of the reply ("text", "speech"), the result ("action"), the
    choice that was made, if any ("answer"), the whole reply ("done"), or else a message.
    """
    final: bool = True
    """For "heard": whether the transcript can no longer change."""
    fraction: float | None = None
    """For "progress": from 0 to 1, or None if it is not known."""
    feature: str | None = None
    """For "progress" and "placement": which kind of model."""
    error: Error | None = None
    """For "error": the exception."""
    turn: Any = None
    """For a character's events: the `Turn`."""
    audio: Audio | None = None
    """For "speech": the sound that begins now."""
    visemes: tuple[Viseme, ...] = ()
    """For "speech": its timed mouth shapes."""
    name: str | None = None
    """The action that has run, the question that an "answer" is to, or for "placement" the new device."""
    arguments: dict[str, Any] | None = None
    """For "action": what the function got."""
    refused: bool = False
    """For "action": whether it turned the player down."""

    def __str__(self) -> str:
        return self.text


Handler = TypeVar("Handler", bound=Callable[[Event], object])


class EventBus:
    """An engine has one, and so has each character.

    The game's handlers run only on its own thread, inside `begin_frame()`, and cannot break the caller. The plugin's
    listeners run at once, on the thread that publishes, and so cost the frame nothing.
    """

    def __init__(self, callbacks: CallbackQueue) -> None:
        self.callbacks = callbacks
        self.reported: weakref.WeakSet[Error] = weakref.WeakSet()
        self._handlers: dict[str, tuple[Callable[[Any], object], ...]] = {}
        self._listeners: dict[str, tuple[Callable[..., object], ...]] = {}

    def on(self, kind: str, handler: Callable[[Any], object] | None, kinds: Collection[str]) -> Any:
        """Register one of the game's handlers for one of `kinds`, or without one return a decorator that does."""
        checks.choice("event", kind, kinds)

        def register(function: Handler) -> Handler:
            checks.callback("The handler", function)
            self._handlers[kind] = (*self._handlers.get(kind, ()), function)
            return function

        return register if handler is None else register(handler)

    def listen(self, kind: str, listener: Callable[..., object]) -> Callable[[], None]:
        """Returns a function that stops it."""

        def stop() -> None:
            self._listeners[kind] = tuple(one for one in self._listeners[kind] if one is not listener)

        self._listeners[kind] = (*self._listeners.get(kind, ()), listener)
        return stop

    def is_heard(self, kind: str) -> bool:
        return bool(self._listeners.get(kind))

    def is_handled(self, kind: str) -> bool:
        return kind in self._handlers

    def publish(self, kind: str, *details: Any) -> None:
        """From any thread, to the listeners now and to any handlers in the next frame."""
        for listener in self._listeners.get(kind, ()):
            listener(*details)
        for handler in self._handlers.get(kind, ()):
            self.callbacks.post(self.callbacks.call, handler, *details)

    def post(self, event: Event) -> None:
        """From any thread, to the handlers that there are by the next frame."""
        self.callbacks.post(self.emit, event)

    def emit(self, event: Event) -> bool:
        """On the game's thread, to the handlers now. False if there are none."""
        handlers = self._handlers.get(event.kind, ())
        for handler in handlers:
            # Reporting an error handler's failure to the same handler would never end.
            self.callbacks.call(handler, event, report=event.kind != "error")
        return bool(handlers)

    def report(self, error: Error) -> None:
        """On the game's thread. One error can fail many turns, and is told once."""
        if error not in self.reported:
            self.reported.add(error)
            if not self.emit(Event("error", str(error), error=error)):
                logger.error("%s", error)

    def report_later(self, error: Error) -> None:
        self.callbacks.post(self.report, error)
