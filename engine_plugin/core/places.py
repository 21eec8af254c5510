"""Where a model may run: a device of this machine, an endpoint, or several of those in order."""

import ipaddress
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any
from urllib.parse import urlsplit

from engine_plugin.core import checks
from engine_plugin.core.checks import OptionalText, Switch, integer, number
from engine_plugin.core.errors import InputError

CLOUD = "cloud"
EXTENSIONS = {
    "asr": ("beam_size", "best_of", "no_speech_threshold", "log_prob_threshold", "compression_threshold"),
    "gpt": ("grammar", "top_k", "min_p", "repeat_penalty", "penalty_tokens"),
    "tts": ("speaker", "variation"),
}
"""The options that the OpenAI protocol has no field for, though some servers do."""

_ACCEPTABLE = ("assistant", *(name for names in EXTENSIONS.values() for name in names))
_ROUTE = re.compile(r"(/(chat/completions|audio/(transcriptions|speech)|embeddings))?/*$")


def _url(name: str, value: object) -> str:
    """No message quotes the value, which may hold a key or be one."""
    text = checks.text(name, value).strip()
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or not text.isprintable() or " " in parts.netloc:
        raise InputError("url must be a web address, such as 'https://host/v1'.")
    if "@" in parts.netloc:
        raise InputError("url holds a user name or password. Pass api_key or headers instead.")
    return parts._replace(path=_ROUTE.sub("", parts.path), fragment="").geturl()


def _secret(name: str, value: object) -> str:
    text = checks.text(name, value).strip()  # A key that was read from a file ends in a newline.
    if not (text.isascii() and text.isprintable()):
        raise InputError(f"{name} holds a character that cannot be sent in a header. Copy it again.")
    return text


def _headers(_: str, value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(re.fullmatch(r"[\w-]+", str(name), re.ASCII) for name in value):
        raise InputError("headers must be a dict of names and values, such as {'api-key': key}.")
    return {str(name): _secret(f"The header {name}", text) for name, text in value.items()}


def _accepted(name: str, value: object) -> frozenset[str]:
    return frozenset(checks.choice("name in accepts", one, _ACCEPTABLE) for one in checks.texts(name, value))


def _voices(name: str, value: object) -> str | dict[str, str]:
    if isinstance(value, Mapping):
        return {ours: checks.text(name, theirs, empty=False) for ours, theirs in value.items() if theirs is not None}
    return checks.text(name, value, empty=False)


@dataclass(frozen=True, repr=False)
class Endpoint:
    """A server that speaks OpenAI's protocol. Pass it as `device` to run a model there instead of on this machine."""

    url: Annotated[str | None, _url] = None
    """The base URL, such as "https://host/v1". With None, `model` must name a card that has one."""
    model: OptionalText = None
    """The server's name for the model. With None, it is the instance's."""
    api_key: Annotated[str | None, _secret] = None
    """Sent as a bearer token. It never appears in a log, an error or a `repr`."""
    _: KW_ONLY
    headers: Annotated[Mapping[str, str], _headers] = field(default_factory=dict, hash=False)
    """More HTTP headers for each request."""
    body: Annotated[Mapping[str, Any], checks.json_object] = field(default_factory=dict, hash=False)
    """More JSON fields for each request, which win over a job's options. One that is set to None is left out."""
    accepts: Annotated[Collection[str], _accepted] = ()
    """The options that this server takes beyond the protocol, such as "grammar"."""
    voice: Annotated[str | Mapping[str, str] | None, _voices] = field(default=None, hash=False)
    """For speech: one of the server's voices, or `{character's voice: server's voice}`. By default the character's is
    sent as it is, and "auto" is "alloy".
    """
    same_as: OptionalText = None
    """The local name of the same model, for `Hybrid(same_model=True)`."""
    work_ahead: Switch = False
    """Start on an answer at each pause in the player's speech. Answers come sooner, and unused ones are paid for."""
    timeout_s: Annotated[float | None, number, 0.05, 3600] = None
    """The longest wait for a reply to begin, and then for each part of it. 15 by default, but a server on this machine
    or a private network gets 180 for a reply that it may have to load its model for.
    """
    retries: Annotated[int | None, integer, 0, 10] = None
    """Further tries after a fault that may pass, such as a lost connection. 2 by default."""
    connections: Annotated[int, integer, 1, 64] = 8
    """How many jobs are sent at once. The rest wait, by priority."""
    max_reply_mb: Annotated[float, number, 0.001, 1024] = 16
    """A larger reply is an error."""
    ca_file: Annotated[str | os.PathLike[str] | None, checks.name_or_path] = None
    """A PEM file of certificate authorities to trust in place of the usual ones."""

    def __post_init__(self) -> None:
        checks.fields(self)
        object.__setattr__(self, "api_key", self.api_key or None)
        parts = urlsplit(self.url or "")
        if self.api_key and parts.scheme == "http" and not is_nearby(parts.hostname or ""):
            raise InputError(f"{address(self)} is not encrypted, so anyone on the way could read the key. Use https.")

    def __repr__(self) -> str:
        return f"Endpoint({self.url and address(self)!r}, {self.model!r})"


@dataclass(frozen=True)
class Hybrid:
    """Several places for one model, to pass as `device`. It moves to the next when one fails or is too slow."""

    places: Sequence[str | Endpoint]
    """Local devices and endpoints, best first. No other place is ever used."""
    _: KW_ONLY
    latency_ms: Annotated[float | None, number, 1, 600_000] = None
    """The target from a job's start to its first output, background jobs aside. With None, slowness never moves the
    model.
    """
    same_model: Switch = False
    """Refuse places that name different models, as an "embed" instance always does."""
    standby: Switch = True
    """Load every place's model at the start. False saves the memory, and the first job after a move waits."""
    return_after_s: Annotated[float, number, 0.1] = 30
    """How long a place that was left rests before it is tried again. Each further rest doubles, up to 20 times this."""

    def __post_init__(self) -> None:
        places = self.places
        if not (isinstance(places, list | tuple) and places and all(isinstance(one, str | Endpoint) for one in places)):
            raise InputError("places must be a list of devices and endpoints, such as [Endpoint(url, model), 'cpu'].")
        if twice := [one for one in places if places.count(one) > 1]:
            raise InputError(f"places lists {twice[0]!r} twice. Leave one out.")
        object.__setattr__(self, "places", tuple(places))
        checks.fields(self)


DeviceChoice = str | Endpoint | Hybrid | Sequence[str | Endpoint]


def address(endpoint: Endpoint) -> str:
    """The URL as it may be shown. Some services take their key in the query."""
    return urlsplit(endpoint.url or "")._replace(query="").geturl()


def is_loopback(host: str | None) -> bool:
    return ip.is_loopback if (ip := _ip(host)) else host == "localhost"


def is_nearby(host: str) -> bool:
    """On this machine or a private network."""
    ip = _ip(host)
    return not ip.is_global if ip else "." not in host or host.endswith((".local", ".lan", ".internal"))


def _ip(host: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host or "")
    except ValueError:
        return None
