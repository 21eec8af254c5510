"""What an endpoint works with: the request's fields, a job whose results can be awaited, and the kinds of reply."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope

from engine_plugin.core import records
from engine_plugin.core.errors import ClosedError, Error
from engine_plugin.core.results import Result, State, Values
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.job import Job
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.serve.errors import ApiError

_T = TypeVar("_T")
_CHOICES = "tool_choice", "response_format", "stream_format", "encoding_format", "stream_options"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiRequest(Request):
    """One request, which runs one job. The engine's callbacks run on the event loop's thread."""

    def __init__(self, scope: Scope, receive: Receive, models: Catalogue) -> None:
        super().__init__(scope, receive)
        self.models = models
        self.outputs: Values = {}
        """The whole, once the job is done."""
        self.job: Job | None = None
        self._results: asyncio.Queue[Result] = asyncio.Queue()

    async def fields(self) -> Values:
        try:
            values = await self.json()  # msgspec's parser refuses half a surrogate pair, which a browser may send.
        except (ValueError, RecursionError) as error:
            raise ApiError(400, f"The request's body is not valid JSON: {error}.", "invalid_json") from None
        if not isinstance(values, dict):
            raise ApiError(400, "The request's body must be a JSON object.", "invalid_json")
        return values

    async def evaluate(self, instance: Instance, options: object = None, **inputs: Any) -> Values:
        async for _ in await self.submit(instance, options, **inputs):
            pass
        return self.outputs

    async def submit(self, instance: Instance, options: object = None, **inputs: Any) -> AsyncIterator[Values]:
        """The PENDING pieces. It waits for the first, so that a job which fails at once still gets its status."""
        self.job = instance.submit(self._results.put_nowait, options=options, **inputs)
        return self._pieces(await self._next())

    async def _pieces(self, result: Result) -> AsyncIterator[Values]:
        while result.state is not State.DONE:
            if result.state is State.PENDING:
                yield result.outputs
            result = await self._next()
        self.outputs = result.outputs

    async def _next(self) -> Result:
        result = await self._results.get()
        if result.state in (State.FAILED, State.CANCELLED):
            raise result.error or ClosedError("The engine is closed.")
        return result


def read(fields: Values, kind: type[_T]) -> _T:
    """A field that is null counts as absent, as does an empty choice. Clients send many that `kind` lacks."""
    given = {name: value for name, value in fields.items() if value is not None and (value or name not in _CHOICES)}
    return records.convert("The request", given, kind)


def error_reply(error: Error) -> Response:
    error = ApiError.of(error)
    return Response(error.body, error.status, _HEADERS.get(error.status), "application/json")


def event_stream(events: AsyncIterator[Values]) -> Response:
    """Server-sent events. The status has gone out by the time of a failure, which is then the last event."""

    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield f"data: {json.dumps(event)}\n\n"
            yield "data: [DONE]\n\n"
        except Error as error:
            yield f"data: {ApiError.of(error).body}\n\n"

    return StreamingResponse(lines(), headers={"Cache-Control": "no-cache"}, media_type="text/event-stream")
