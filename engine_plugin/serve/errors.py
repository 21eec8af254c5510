"""Errors in the protocol's form."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from engine_plugin.core.errors import ClosedError, Error, InputError, ModelError
from engine_plugin.core.records import RecordError

_T = TypeVar("_T")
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
        if isinstance(error, RecordError):
            return cls(400, str(error), "invalid_value", error.key or None)
        if isinstance(error, InputError):
            return cls(400, str(error))
        if isinstance(error, ClosedError):
            return cls(503, "The server is stopping. Send the request again when it is back.", "server_stopping")
        return cls(503 if isinstance(error, ModelError) else 500, str(error))

    @property
    def body(self) -> str:
        """JSON in ASCII, as the message may quote half a surrogate pair, which UTF-8 cannot hold."""
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return json.dumps({"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}})


def bad_field(param: str, complaint: str) -> ApiError:
    return ApiError(400, f"{param} {complaint}", "invalid_value", param)


def checked(check: Callable[..., _T], param: str, *arguments: Any) -> _T:
    """Run one of the engine's own checks, which take a name first, so that its error names the request's field."""
    try:
        return check(param, *arguments)
    except InputError as error:
        raise ApiError(400, str(error), "invalid_value", param) from None
