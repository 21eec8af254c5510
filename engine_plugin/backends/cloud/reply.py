"""Reads an endpoint's answer, within a size and for as long as it keeps coming."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator
from typing import Any

import httpx

from engine_plugin.backends.cloud.faults import RequestFailure, explanation
from engine_plugin.core.limits import MB

_PROGRESS_BYTES = 4096
_CLOSING_WAIT_S = 0.1
_LINE_END = re.compile(rb"\r\n|\n|\r(?=.)", re.DOTALL)


class HttpReply:
    """Only an event or some kilobytes put off the time-out. Keep-alive comments and a trickle do not."""

    def __init__(self, response: httpx.Response, timeout_s: float, most_mb: float) -> None:
        self.streams = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        self.complete = False
        """Whether the stream's end marker has come."""
        self._chunks, self._timeout_s, self._most_mb = response.aiter_bytes(), timeout_s, most_mb
        self._size = 0
        self._extend()

    async def whole(self) -> bytes:
        data, counted = bytearray(), 0
        while chunk := await self._next():
            data += chunk
            if len(data) >= counted + _PROGRESS_BYTES:
                counted = len(data)
                self._extend()
        return bytes(data)

    async def json(self) -> Any:
        return _parse(await self.whole())

    async def events(self) -> AsyncGenerator[Any, None]:
        """Server-sent events. Bytes are decoded an event at a time, so no character is ever split."""
        rest, data = b"", []
        while chunk := await self._next():
            *lines, rest = _LINE_END.split(rest + chunk)
            for line in lines:
                if line.strip() in (b"data: [DONE]", b"data:[DONE]"):
                    self.complete = True
                    await self._drain()
                    return
                if line.startswith(b"data:"):
                    data.append(line[5:].strip())
                elif not line and any(data):
                    yield _parse(b"\n".join(data))
                    data = []
                    self._extend()

    def _extend(self) -> None:
        self._deadline = asyncio.get_running_loop().time() + self._timeout_s

    async def _next(self) -> bytes:
        async with asyncio.timeout_at(self._deadline):
            chunk = await anext(self._chunks, b"")
        self._size += len(chunk)
        if self._size > self._most_mb * MB:
            fix = "Ask for less, or raise the endpoint's max_reply_mb."
            raise RequestFailure(f"sent a reply of more than {self._most_mb:g} MB", fix, passing=False)
        return chunk

    async def _drain(self) -> None:
        """A connection is only used again if it was read to the end, and a new one costs a TLS handshake."""
        self._deadline = asyncio.get_running_loop().time() + _CLOSING_WAIT_S
        with contextlib.suppress(TimeoutError, httpx.HTTPError):
            while await self._next():
                pass


def _parse(data: bytes) -> Any:
    if not data.strip():
        raise RequestFailure("sent an empty reply")
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise RequestFailure(
            "sent bad JSON", "Check that url is an OpenAI-compatible API.", quote=explanation(data)
        ) from None
    if isinstance(value, dict) and value.get("error"):
        raise RequestFailure("reported an error", quote=explanation(data))
    return value
