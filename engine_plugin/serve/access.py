"""Who may call the server, as pure policy.

Any page open in the user's browser can send requests to loopback. The browser names that page in Origin. A page
that points its own name at loopback passes for the same origin, but then that name is in Host.
"""

import hmac
import ipaddress
import re
from collections.abc import Iterable, Mapping

from engine_plugin.core.errors import InputError
from engine_plugin.serve.errors import ApiError

TOKEN_VARIABLE = "ENGINE_PLUGIN_TOKEN"
MIN_TOKEN_LENGTH = 16

_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[\w.-]+?)\.?)(?::\d*)?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/\s*?#@]+")


class Access:
    """For a server that listens on `host`, and is also reached under `names`."""

    def __init__(
        self, host: str, token: str | None = None, names: Iterable[str] = (), origins: Iterable[str] = ()
    ) -> None:
        self.origins = [_origin(origin) for origin in origins]
        self._names = {_allowed_name(name) for name in names}
        self._token = token
        self._local = _is_loopback(host.lower())
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise InputError("The token must be ASCII letters, digits or punctuation, with no spaces.")
        if (self._names or not self._local) and len(token or "") < MIN_TOKEN_LENGTH:
            where = min(self._names) if self._local else host or "every address"
            raise InputError(
                f"Other machines could reach a server on {where}, so it needs a token of at least {MIN_TOKEN_LENGTH} "
                f'characters. Set {TOKEN_VARIABLE} to what this prints: python -c "import secrets; '
                'print(secrets.token_urlsafe())"'
            )
        self._names.add(host.lower())

    def check_caller(self, headers: Mapping[str, str]) -> None:
        name = _name(headers.get("host", ""))
        if not name or not (name in self._names or _is_loopback(name) or (_address(name) and not self._local)):
            message = f"This server does not answer to the name {name!r}. Use its address, or start it with"
            raise ApiError(403, f"{message} --allow-host NAME.", "host_not_allowed")
        origin = headers.get("origin")
        if origin is not None and origin not in self.origins:
            message = f"Pages from {origin!r} may not call this server. Start it with --allow-origin ORIGIN."
            raise ApiError(403, message, "origin_not_allowed")

    def check_token(self, headers: Mapping[str, str]) -> None:
        if self._token is None:
            return
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
            message = "The token is missing or wrong. Give it as the client's API key (Authorization: Bearer TOKEN)."
            raise ApiError(401, message, "invalid_api_key")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


def _name(host: str) -> str:
    """Without its port and brackets. Empty if it is malformed."""
    match = _HOST.fullmatch(host.lower())
    return match["six"] or match["name"] if match else ""


def _allowed_name(given: str) -> str:
    if name := _name(given):
        return name
    raise InputError(f"{given!r} is not a host name. Give one name, such as studio-pc.local.")


def _origin(given: str) -> str:
    """As a browser spells it."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", given.lower().removesuffix("/"))
    if not _ORIGIN.fullmatch(origin):
        raise InputError(f"{given!r} is not a web origin. Give a scheme and a host, such as http://localhost:5173.")
    return origin
