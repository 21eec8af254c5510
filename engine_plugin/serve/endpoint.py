"""The life of a request: a place in the queue, a body of bounded size, and a job that ends when the client leaves."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

import anyio
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from engine_plugin.core.errors import Error
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.serve.errors import ApiError
from engine_plugin.serve.request import ApiRequest

STALL_S = 30.0
"""A client that sends or reads nothing for this long loses its place."""


class RequestQueue:
    """Counts each feature's requests, from before their bodies are read, so that it bounds memory too."""

    def __init__(self, size: int) -> None:
        self.lengths, self.entered, self._size = Counter[str](), asyncio.Event(), size

    @contextlib.contextmanager
    def place(self, feature: str) -> Iterator[None]:
        if self.lengths[feature] >= self._size:
            message = f"The {feature} queue is full ({self._size}). Try again shortly, or raise --max-queue."
            raise ApiError(429, message, "queue_full")
        self.lengths[feature] += 1
        self.entered.set()
        try:
            yield
        finally:
            self.lengths[feature] -= 1


@dataclass(frozen=True)
class RouteHandler:
    """An ASGI application. An error from before the reply begins goes to Starlette's exception handler."""

    feature: str
    answer: Callable[[ApiRequest], Awaitable[Response]]
    max_mb: int
    models: Catalogue
    queue: RequestQueue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(STALL_S):
                await send(message)

        request = ApiRequest(scope, self._limited(scope, receive), self.models)
        with self.queue.place(self.feature), contextlib.suppress(ClientDisconnect), anyio.CancelScope() as work:
            await request.body()
            gone = asyncio.ensure_future(receive())  # After the body, the only message is that the client has gone.
            gone.add_done_callback(lambda _: work.cancel())
            try:
                response = await self.answer(request)
                with contextlib.suppress(TimeoutError, Error):  # Too late for a status. The reply is cut off.
                    await response(scope, asyncio.Future, send_in_time)  # It hears nothing, as `gone` listens.
            finally:
                gone.cancel()
                if request.job and not request.job.done:
                    request.job.cancel()

    def _limited(self, scope: Scope, receive: Receive) -> Receive:
        """Starlette's own `max_body_size` would answer in plain text, and not in the protocol's form."""
        announced, received = int(dict(scope["headers"]).get(b"content-length", 0)), 0

        async def limited() -> Message:
            nonlocal received
            if announced <= self.max_mb << 20:
                with anyio.move_on_after(STALL_S) as wait:
                    message = await receive()
                if wait.cancelled_caught:
                    raise ApiError(408, f"No more of the request came for {STALL_S:g} s. Send it again.", "timeout")
                if (received := received + len(message.get("body", b""))) <= self.max_mb << 20:
                    return message
            raise ApiError(413, f"The request is larger than {self.max_mb} MB. Split it.", "request_too_large")

        return limited
