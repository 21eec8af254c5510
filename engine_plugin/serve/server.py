"""The socket, and uvicorn on it."""

import asyncio
import errno
import os
import socket
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from engine_plugin.core.errors import InputError
from engine_plugin.engine import Engine, runtime_of

_LAST_WORDS_S = 0.3


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "The name is not known"
        fix = "--port, or 0 for any free one" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise InputError(f"Cannot listen on {host} port {port}: {cause}. Choose another {fix}.") from None
    # Connections inherit this. asyncio sets it only on its own sockets, and without it a reply's body waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"


class Server(uvicorn.Server):
    """It closes the engine when it is told to stop, and does not wait for long replies to end."""

    def __init__(self, app: ASGIApp, ai: Engine) -> None:
        super().__init__(
            uvicorn.Config(app, ws="none", lifespan="on", log_config=None, access_log=False, proxy_headers=False)
        )
        self._ai = ai

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self.should_exit:  # A second Ctrl-C would cut the short shutdown off, with a traceback.
            super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._ai.close()
        runtime_of(self._ai).callbacks.run()
        asyncio.get_running_loop().call_later(_LAST_WORDS_S, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        """On clients that are still sending, or are not reading."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
