"""The life of a request: a place in the queue, a body of bounded size, and a job that ends when the client leaves."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from engine_plugin.core.errors import Error
from engine_plugin.serve.call import ApiRequest, refuse
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.serve.refusal import ApiError

STALL_S = 30.0
"""A client that sends or reads nothing for this long loses its place."""


class RequestQueue:
    """Counts one feature's requests, from before their bodies are read, so that it bounds memory too."""

    def __init__(self, feature: str, size: int, on_entry: Callable[[], None]) -> None:
        self.length = 0
        self._feature, self._size, self._on_entry = feature, size, on_entry

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        if self.length >= self._size:
            message = f"The {self._feature} queue is full ({self._size}). Try again shortly, or raise --max-queue."
            raise ApiError(429, message, "queue_full")
        self.length += 1
        self._on_entry()
        try:
            yield
        finally:
            self.length -= 1


@dataclass(frozen=True)
class RouteHandler:
    """An ASGI application."""

    answer: Callable[[ApiRequest], Awaitable[Response]]
    models: Catalogue
    queue: RequestQueue
    max_mb: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self.queue.place(), contextlib.suppress(ClientDisconnect):
                body = await self._read(Request(scope, receive))
                await _unless_gone(self._reply(scope, body, send), receive)
        except ApiError as refusal:
            await refuse(refusal)(scope, receive, send)

    async def _read(self, request: Request) -> bytes:
        limit, body = self.max_mb << 20, bytearray()
        too_large = ApiError(413, f"The request is larger than {self.max_mb} MB. Split it.", "request_too_large")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        chunks = request.stream()
        try:
            while chunk := await asyncio.wait_for(anext(chunks, b""), STALL_S):
                body += chunk
                if len(body) > limit:
                    raise too_large
        except TimeoutError:
            raise ApiError(408, f"No more of the request came for {STALL_S:g} s. Send it again.", "timeout") from None
        return bytes(body)

    async def _reply(self, scope: Scope, body: bytes, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(STALL_S):
                await send(message)

        call = ApiRequest(Request(scope, replay), self.models)
        try:
            try:
                response = await self.answer(call)
            except Error as error:
                response = refuse(error)
            with contextlib.suppress(TimeoutError, Error):  # Too late for a status. The reply is cut off.
                await response(scope, asyncio.Future, send_in_time)  # It hears nothing: `_unless_gone` listens.
        finally:
            call.end()


async def _unless_gone(work: Awaitable[None], receive: Receive) -> None:
    """After the body, the only message that can come is that the client has gone."""
    working, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        gone.cancel()
        working.cancel()
    await asyncio.wait([working])
    if not working.cancelled():
        working.result()
