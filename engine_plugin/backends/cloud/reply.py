"""Reads an endpoint's answer, within a size and for as long as it keeps coming."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any

import httpx
from httpx_sse import EventSource

from engine_plugin.backends.cloud.faults import CHECK_API, RequestFailure, explanation
from engine_plugin.core.limits import MB

_PROGRESS_BYTES = 4096
_CLOSING_WAIT_S = 0.1
_EVENTS = "text/event-stream"


class HttpReply:
    """Only an event or some kilobytes put off the time-out. Keep-alive comments and a trickle do not."""

    def __init__(self, response: httpx.Response, first_s: float, timeout_s: float, most_mb: float) -> None:
        self.streams = response.headers.get("content-type", "").lower().startswith(_EVENTS)
        self.complete = False
        """Whether the stream's end marker has come."""
        self._chunks, self._timeout_s = self._limited(response, most_mb), timeout_s
        self._allow(first_s)

    async def whole(self) -> bytes:
        data, counted = bytearray(), 0
        async for chunk in self._chunks:
            data += chunk
            if len(data) >= counted + _PROGRESS_BYTES:
                counted = len(data)
                self._allow(self._timeout_s)
        return bytes(data)

    async def json(self) -> Any:
        return _parse(await self.whole())

    async def events(self) -> AsyncGenerator[Any, None]:
        limited = httpx.Response(200, headers={"content-type": _EVENTS}, content=self._chunks)
        async for event in EventSource(limited).aiter_sse():
            if event.data.strip() == "[DONE]":
                self.complete = True
                # A connection is only used again if it was read to the end, and a new one costs a TLS handshake.
                self._allow(_CLOSING_WAIT_S)
                with contextlib.suppress(TimeoutError, httpx.HTTPError):
                    await self.whole()
                return
            if event.data.strip():
                yield _parse(event.data.encode())
                self._allow(self._timeout_s)

    def _allow(self, seconds: float) -> None:
        self.allowed_s, self._deadline = seconds, asyncio.get_running_loop().time() + seconds

    async def _limited(self, response: httpx.Response, most_mb: float) -> AsyncGenerator[bytes, None]:
        chunks, size = response.aiter_bytes(), 0
        while True:
            async with asyncio.timeout_at(self._deadline):
                if not (chunk := await anext(chunks, b"")):
                    return
            size += len(chunk)
            if size > most_mb * MB:
                fix = "Ask for less, or raise the endpoint's max_reply_mb."
                raise RequestFailure(f"sent a reply of more than {most_mb:g} MB", fix, passing=False)
            yield chunk


def _parse(data: bytes) -> Any:
    if not data.strip():
        raise RequestFailure("sent an empty reply")
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise RequestFailure("sent bad JSON", CHECK_API, quote=explanation(data)) from None
    if isinstance(value, dict) and value.get("error"):
        raise RequestFailure("reported an error", quote=explanation(data))
    return value
