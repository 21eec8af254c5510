"""The ASGI application: its routes, behind the guards."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping

import anyio
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from engine_plugin.core.errors import Error
from engine_plugin.engine import Engine, runtime_of
from engine_plugin.serve import chat, embeddings, speech, transcription
from engine_plugin.serve.access import Access
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.serve.endpoint import RequestQueue, RouteHandler
from engine_plugin.serve.errors import ApiError
from engine_plugin.serve.request import error_reply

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
    queue = RequestQueue(max_queue)

    async def run_callbacks() -> None:
        """There are no frames, so the window stays open and inference may take every core."""
        while True:
            queue.entered.clear()
            runtime_of(ai).callbacks.run()
            with anyio.move_on_after(_BUSY_POLL_S if queue.lengths.total() else _IDLE_POLL_S):
                await queue.entered.wait()

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(run_callbacks())
        yield
        task.cancel()

    async def list_models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": [models.describe(name) for name in models.names()]})

    async def one_model(request: Request) -> Response:
        return JSONResponse(models.describe(request.path_params["name"]))

    routes = [Route("/v1/models", list_models), Route("/v1/models/{name:path}", one_model)]
    routes += [Route(path, RouteHandler(*post, models, queue), methods=["POST"]) for path, post in _POSTS.items()]
    # A browser asks for leave without the token, so CORS goes between the two guards.
    middleware = [
        Middleware(_guard, access.check_caller),
        Middleware(CORSMiddleware, allow_origins=access.origins, allow_methods=["GET", "POST"], allow_headers=["*"]),
        Middleware(_guard, access.check_token),
    ]
    handlers = dict.fromkeys((Error, HTTPException, Exception), _explain)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers, lifespan=lifespan)


def _guard(app: ASGIApp, check: Callable[[Mapping[str, str]], None]) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan":
                check(Headers(scope=scope))
        except ApiError as error:
            return await error_reply(error)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        known = f"GET /v1/models, and POST {', '.join(_POSTS)}"
        error = ApiError(error.status_code, f"There is no {request.method} {request.url.path}. There are {known}.")
    return error_reply(error if isinstance(error, Error) else Error("The server failed. Its log has the cause."))
