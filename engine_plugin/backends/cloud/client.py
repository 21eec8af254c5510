"""Requests to one endpoint, with time-outs, retries, and errors that hold no secret."""

import asyncio
import random
import ssl
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import httpx

from engine_plugin.backends.cloud import faults
from engine_plugin.backends.cloud.faults import RequestFailure
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.core.errors import CloudError, unreadable
from engine_plugin.core.places import Endpoint, address, is_loopback, is_nearby

_Answer = TypeVar("_Answer")

_TIMEOUT_S, _RETRIES = 15.0, 2
_LOADING_S, _STAYS_LOADED_S = 180.0, 60.0  # A server nearby loads its model when it is asked, and unloads it when idle.
_KEEP_ALIVE_S = 90  # Long enough to last from one line of the player's to the next.
_SHORTEST_KEY = 12  # Shorter values in a header or query are settings, such as a version.


class HttpClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._timeout_s = endpoint.timeout_s or _TIMEOUT_S
        self._retries = _RETRIES if endpoint.retries is None else endpoint.retries
        self._not_before = 0.0
        """A Retry-After holds for every job, not only for the one that got it."""
        self._url = url = urlsplit(endpoint.url or "")
        self._may_load, self._loaded_until = not endpoint.timeout_s and is_nearby(url.hostname or ""), 0.0
        values = [*endpoint.headers.values(), *(value for _, value in parse_qsl(url.query))]
        self._secrets = [endpoint.api_key or "", *(value for value in values if len(value) >= _SHORTEST_KEY)]
        headers = httpx.Headers({"User-Agent": "engine-plugin", "Accept-Encoding": "identity"})
        if endpoint.api_key:
            headers["Authorization"] = f"Bearer {endpoint.api_key}"
        headers.update(endpoint.headers)
        try:
            self._http = httpx.AsyncClient(
                headers=headers,
                verify=_trust(endpoint),
                timeout=None,
                follow_redirects=False,
                limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_S),
                trust_env=url.scheme == "https" and not is_loopback(url.hostname),  # A proxy could read http.
            )
        except (ImportError, ValueError, httpx.InvalidURL):  # Their messages quote the proxy's password.
            raise CloudError("The proxy in HTTPS_PROXY or ALL_PROXY cannot be used. Give an http:// proxy.") from None

    async def post(
        self,
        route: str,
        read: Callable[[HttpReply], Awaitable[_Answer]],
        repeatable: Callable[[], bool] = lambda: True,
        **content: Any,
    ) -> _Answer:
        """Send `content`, and give the reply to `read`. It is sent again after a passing fault if `repeatable()`."""
        tries = 0
        while True:
            tries += 1
            try:
                if (left_s := self._not_before - time.monotonic()) > self._timeout_s:
                    raise RequestFailure("has asked not to be called", passing=False, retry_after_s=left_s)
                await asyncio.sleep(left_s)
                return await self._try(route, read, content)
            except RequestFailure as fault:
                if fault.retry_after_s:
                    self._not_before = time.monotonic() + fault.retry_after_s
                wait_s = faults.wait_s(fault, tries, self._retries, self._timeout_s, random.random())
                if wait_s is None or not repeatable():
                    raise self._error(fault, tries) from None
            await asyncio.sleep(wait_s)

    async def _try(
        self, route: str, read: Callable[[HttpReply], Awaitable[_Answer]], content: dict[str, Any]
    ) -> _Answer:
        url, response = self._url._replace(path=self._url.path + route).geturl(), None
        first_s = _LOADING_S if self._may_load and time.monotonic() > self._loaded_until else self._timeout_s
        reply = None
        try:
            request = self._http.build_request("POST", url, **content)
            async with asyncio.timeout(first_s):
                response = await self._http.send(request, stream=True)
            reply = HttpReply(response, first_s, self._timeout_s, self._endpoint.max_reply_mb)
            if not response.is_success:
                raise faults.refusal(response.status_code, response.headers, await reply.whole(), time.time())
            answer = await read(reply)
            self._loaded_until = time.monotonic() + _STAYS_LOADED_S
            return answer
        except TimeoutError:
            fix = "Check the network, or raise timeout_s."
            waited_s = reply.allowed_s if reply else first_s
            raise RequestFailure(f"sent nothing for {waited_s:g} s", fix, passing=waited_s == self._timeout_s) from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise _broken(error, answered=response is not None) from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            quote = f"{type(error).__name__}: {error}"
            raise RequestFailure("sent a reply of the wrong form", faults.CHECK_API, quote) from None
        finally:
            if response:
                await response.aclose()

    def _error(self, fault: RequestFailure, tries: int) -> CloudError:
        quote = faults.quoted(fault.quote, self._secrets)
        error = CloudError(
            f"The endpoint {address(self._endpoint)} {fault.what}"
            + (f" ({quote})" if quote else "")
            + (f" on the last of {tries} tries" if tries > 1 else "")
            + (f", and wants a wait of {fault.retry_after_s:.0f} s" if fault.retry_after_s else "")
            + f". {fault.fix}"
        )
        error.status, error.retry_after_s = fault.status, fault.retry_after_s
        return error


def _trust(endpoint: Endpoint) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=endpoint.ca_file) if endpoint.ca_file else httpx.create_ssl_context()
    except ssl.SSLError:
        raise CloudError(f"{endpoint.ca_file or 'SSL_CERT_FILE'} holds no certificate. Give a PEM file.") from None
    except OSError as error:
        raise CloudError(unreadable("certificate file", endpoint.ca_file or "in SSL_CERT_FILE", error)) from None


def _broken(error: Exception, *, answered: bool) -> RequestFailure:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = "Check the url and this machine's clock. For a private authority, give the endpoint a ca_file."
            return RequestFailure("has a certificate that cannot be trusted", fix, cause.verify_message, passing=False)
        cause = cause.__cause__ or cause.__context__
    if answered:
        return RequestFailure("broke off its reply", quote=str(error))
    return RequestFailure("could not be reached", "Check the url and the network.", quote=str(error))
