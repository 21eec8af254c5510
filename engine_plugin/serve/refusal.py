"""Errors as the protocol words them."""

from typing import Any

from engine_plugin.core.errors import ClosedError, Error, InputError, ModelError

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Error):
    """Why a request gets no answer. `param` is the field at fault."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Error) -> "ApiError":
        if isinstance(error, ApiError):
            return error
        if isinstance(error, InputError):
            return cls(400, str(error))
        if isinstance(error, ClosedError):
            return cls(503, "The server is stopping. Send the request again when it is back.", "server_stopping")
        return cls(503 if isinstance(error, ModelError) else 500, str(error))

    @property
    def headers(self) -> dict[str, str]:
        return _HEADERS.get(self.status, {})

    @property
    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}
