"""The ASGI application: its routes, behind the guards."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from engine_plugin.engine import Engine, runtime_of
from engine_plugin.serve import chat, embeddings, speech, transcription
from engine_plugin.serve.access import Access
from engine_plugin.serve.call import json_reply, refuse
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.serve.endpoint import RequestQueue, RouteHandler
from engine_plugin.serve.refusal import ApiError

MAX_JSON_MB, MAX_UPLOAD_MB = 1, 25

_POSTS = {
    "/v1/chat/completions": ("gpt", chat.complete, MAX_JSON_MB),
    "/v1/audio/transcriptions": ("asr", transcription.transcribe, MAX_UPLOAD_MB),
    "/v1/audio/translations": ("asr", transcription.translate, MAX_UPLOAD_MB),
    "/v1/audio/speech": ("tts", speech.speak, MAX_JSON_MB),
    "/v1/embeddings": ("embed", embeddings.embed, MAX_JSON_MB),
}
_BUSY_POLL_S, _IDLE_POLL_S = 0.004, 1.0


def build(ai: Engine, models: Catalogue, access: Access, max_queue: int) -> Starlette:
    entered = asyncio.Event()
    queues = {feature: RequestQueue(feature, max_queue, entered.set) for feature, _, _ in _POSTS.values()}

    async def run_callbacks() -> None:
        """There are no frames, so the window stays open and inference may take every core."""
        while True:
            entered.clear()
            runtime_of(ai).callbacks.run()
            busy = any(queue.length for queue in queues.values())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_BUSY_POLL_S if busy else _IDLE_POLL_S):
                    await entered.wait()

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(run_callbacks())
        yield
        task.cancel()

    async def list_models(_: Request) -> Response:
        return json_reply({"object": "list", "data": [models.describe(name) for name in models.names()]})

    async def one_model(request: Request) -> Response:
        return json_reply(models.describe(request.path_params["name"]))

    routes = [Route("/v1/models", list_models), Route("/v1/models/{name:path}", one_model)] + [
        Route(path, RouteHandler(answer, models, queues[feature], max_mb), methods=["POST"])
        for path, (feature, answer, max_mb) in _POSTS.items()
    ]
    # A browser asks for leave without the token, so CORS goes between the two guards.
    middleware = [
        Middleware(_Guard, access.check_caller),
        Middleware(CORSMiddleware, allow_origins=access.origins, allow_methods=["GET", "POST"], allow_headers=["*"]),
        Middleware(_Guard, access.check_token),
    ]
    handlers = dict.fromkeys((ApiError, HTTPException, Exception), _explain)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers, lifespan=lifespan)


class _Guard:
    def __init__(self, app: ASGIApp, check: Callable[[Mapping[str, str]], None]) -> None:
        self._app, self._check = app, check

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan":
            try:
                self._check(Headers(scope=scope))
            except ApiError as refusal:
                app = refuse(refusal)
        await app(scope, receive, send)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        known = f"GET /v1/models, and POST {', '.join(_POSTS)}"
        error = ApiError(error.status_code, f"There is no {request.method} {request.url.path}. There are {known}.")
    return refuse(error if isinstance(error, ApiError) else ApiError(500, "The server failed. Its log has the cause."))
