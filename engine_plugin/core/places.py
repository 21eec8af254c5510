"""Where a model may run: a device of this machine, an endpoint, or several of those in order."""

import dataclasses
import ipaddress
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any
from urllib.parse import urlsplit

from engine_plugin.core import checks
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


@dataclass(frozen=True, repr=False)
class Endpoint:
    """A server that speaks the OpenAI protocol, to pass as `device`. docs/cloud.md describes each field."""

    url: str | None = None
    model: str | None = None
    api_key: str | None = None
    _: KW_ONLY
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict, hash=False)
    body: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    accepts: Collection[str] = ()
    voice: str | Mapping[str, str] | None = dataclasses.field(default=None, hash=False)
    same_as: str | None = None
    work_ahead: bool = False
    timeout_s: float | None = None
    retries: int | None = None
    connections: int = 8
    max_reply_mb: float = 16
    ca_file: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        clean: dict[str, object] = {
            "url": self.url if self.url is None else _url(self.url),
            "api_key": self.api_key if self.api_key is None else _secret("api_key", self.api_key) or None,
            "headers": _headers(self.headers),
            "body": checks.json_object("body", self.body),
            "accepts": frozenset(
                checks.choice("name in accepts", name, _ACCEPTABLE) for name in checks.texts("accepts", self.accepts)
            ),
            "voice": dict(self.voice) if isinstance(self.voice, Mapping) else self.voice,
            "ca_file": self.ca_file if self.ca_file is None else checks.name_or_path("ca_file", self.ca_file),
        }
        for name, value in clean.items():
            object.__setattr__(self, name, value)
        voices = self.voice.values() if isinstance(self.voice, Mapping) else [self.voice]
        for name, text in (("model", self.model), ("same_as", self.same_as), *(("voice", one) for one in voices)):
            if text is not None:
                checks.text(name, text, empty=False)
        if self.timeout_s is not None:
            checks.number("timeout_s", self.timeout_s, 0.05, 3600)
        if self.retries is not None:
            checks.integer("retries", self.retries, 0, 10)
        checks.switch("work_ahead", self.work_ahead)
        checks.integer("connections", self.connections, 1, 64)
        checks.number("max_reply_mb", self.max_reply_mb, 0.001, 1024)
        parts = urlsplit(self.url or "")
        if self.api_key and parts.scheme == "http" and not _is_nearby(parts.hostname or ""):
            raise InputError(f"{address(self)} is not encrypted, so anyone on the way could read the key. Use https.")

    def __repr__(self) -> str:
        return f"Endpoint({self.url and address(self)!r}, {self.model!r})"


@dataclass(frozen=True)
class Hybrid:
    """The places where a model may run, best first, to pass as `device`. docs/cloud.md says when it moves."""

    places: Sequence[str | Endpoint]
    _: KW_ONLY
    latency_ms: float | None = None
    same_model: bool = False
    standby: bool = True
    return_after_s: float = 30

    def __post_init__(self) -> None:
        places = self.places
        if not (isinstance(places, list | tuple) and places and all(isinstance(one, str | Endpoint) for one in places)):
            raise InputError("places must be a list of devices and endpoints, such as [Endpoint(url, model), 'cpu'].")
        if twice := [one for one in places if places.count(one) > 1]:
            raise InputError(f"places lists {twice[0]!r} twice. Leave one out.")
        object.__setattr__(self, "places", tuple(places))
        if self.latency_ms is not None:
            checks.number("latency_ms", self.latency_ms, 1, 600_000)
        checks.switch("same_model", self.same_model)
        checks.switch("standby", self.standby)
        checks.number("return_after_s", self.return_after_s, 0.1)


DeviceChoice = str | Endpoint | Hybrid | Sequence[str | Endpoint]


def address(endpoint: Endpoint) -> str:
    """The URL as it may be shown. Some services take their key in the query."""
    return urlsplit(endpoint.url or "")._replace(query="").geturl()


def is_loopback(host: str | None) -> bool:
    return number.is_loopback if (number := _ip(host)) else host == "localhost"


def _is_nearby(host: str) -> bool:
    """On this machine or a private network."""
    number = _ip(host)
    return not number.is_global if number else "." not in host or host.endswith((".local", ".lan", ".internal"))


def _url(value: object) -> str:
    """No message quotes the value, which may hold a key or be one."""
    text = checks.text("url", value).strip()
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


def _headers(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(re.fullmatch(r"[\w-]+", str(name), re.ASCII) for name in value):
        raise InputError("headers must be a dict of names and values, such as {'api-key': key}.")
    return {str(name): _secret(f"The header {name}", text) for name, text in value.items()}


def _ip(host: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host or "")
    except ValueError:
        return None
