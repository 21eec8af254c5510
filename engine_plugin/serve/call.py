"""What an endpoint works with: the request, a job whose results can be awaited, and the kinds of reply."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from engine_plugin.core.errors import ClosedError, Error
from engine_plugin.core.results import Result, State, Values
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.job import Job
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.serve.fields import Fields
from engine_plugin.serve.refusal import ApiError


class ApiRequest:
    """One request, which runs one job. The engine's callbacks run on the event loop's thread."""

    def __init__(self, request: Request, models: Catalogue) -> None:
        self.request, self.models = request, models
        self.outputs: Values = {}
        """The whole, once the job is done."""
        self._results: asyncio.Queue[Result] = asyncio.Queue()
        self._job: Job | None = None

    async def fields(self) -> Fields:
        return Fields.parse(await self.request.body())

    async def evaluate(self, instance: Instance, options: object = None, **inputs: Any) -> Values:
        async for _ in await self.stream(instance, options, **inputs):
            pass
        return self.outputs

    async def stream(self, instance: Instance, options: object = None, **inputs: Any) -> AsyncIterator[Values]:
        """The PENDING pieces. It waits for the first, so that a job which fails at once still gets its status."""
        self._job = instance.submit(self._results.put_nowait, options=options, **inputs)
        return self._pieces(await self._next())

    def end(self) -> None:
        if self._job and not self._job.done:
            self._job.cancel()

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


def json_reply(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # In ASCII, as an error may quote half a surrogate pair, which UTF-8 cannot hold.
    return Response(json.dumps(body), status, headers, "application/json")


def refuse(error: Error) -> Response:
    refusal = ApiError.of(error)
    return json_reply(refusal.body, refusal.status, refusal.headers)


def event_stream(events: AsyncIterator[dict[str, Any]]) -> Response:
    """Server-sent events. The status has gone out by the time of a failure, which is then the last event."""

    async def lines() -> AsyncIterator[str]:
        try:
            async for event in events:
                yield f"data: {json.dumps(event)}\n\n"
            yield "data: [DONE]\n\n"
        except Error as error:
            yield f"data: {json.dumps(ApiError.of(error).body)}\n\n"

    return StreamingResponse(lines(), headers={"Cache-Control": "no-cache"}, media_type="text/event-stream")
