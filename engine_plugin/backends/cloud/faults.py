"""What an endpoint's failure means: whether to try again, when, and what to tell the developer. Pure."""

import contextlib
import email.utils
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_FIRST_WAIT_S = 0.25
_LONGEST_RETRY_AFTER_S = 3600
_QUOTED_CHARACTERS = 300
_SECRET_RUN = 8
_FIXES = {
    400: "Check the job's options and the endpoint's body.",
    401: "Check api_key.",
    402: "Check the account's credit.",
    403: "Check api_key, and that it may use this model.",
    404: "Check the model's name, and the url, which often ends in /v1.",
    413: "Send less at a time.",
    429: "Send fewer requests, or check the account's limits.",
}
_LATER = "Try again later."
CHECK_API = "Check that url is an OpenAI-compatible API."


@dataclass(eq=False)
class RequestFailure(Exception):
    """One failed request. `what` follows "The endpoint"."""

    what: str
    fix: str = _LATER
    quote: str = ""
    passing: bool = True
    status: int | None = None
    retry_after_s: float | None = None


def refusal(status: int, headers: Mapping[str, str], body: bytes, now: float) -> RequestFailure:
    if 300 <= status < 400:
        fix = "Redirects are not followed, as they could take the key elsewhere. Set url to the final address."
        target = headers.get("location", "").partition("?")[0]
        return RequestFailure(f"redirects ({status})", fix, target, passing=False, status=status)
    passing = status in (408, 409, 429) or (status >= 500 and status != 501)
    fix = _FIXES.get(status, _LATER if passing else _FIXES[400])
    wait = retry_after_s(headers.get("retry-after", ""), now)
    return RequestFailure(f"answered {status}", fix, explanation(body), passing, status, wait)


def explanation(body: bytes) -> str:
    """Servers wrap their message in several ways."""
    found = text = body.decode(errors="replace")
    with contextlib.suppress(ValueError, RecursionError):
        found = json.loads(text)
    for key in ("error", "detail", "message"):
        found = found.get(key, found) if isinstance(found, dict) else found
    return str(found)


def retry_after_s(header: str, now: float) -> float | None:
    """The header holds seconds or a date."""
    try:
        in_seconds = re.fullmatch(r"\d+(\.\d+)?", header.strip())
        seconds = float(header) if in_seconds else email.utils.parsedate_to_datetime(header).timestamp() - now
    except (ValueError, OverflowError):
        return None
    return min(max(0.0, seconds), _LONGEST_RETRY_AFTER_S)


def wait_s(fault: RequestFailure, tries: int, retries: int, patience_s: float, chance: float) -> float | None:
    """How long to wait before another try, or None to give up. `chance`, from 0 to 1, keeps players out of step."""
    if not fault.passing or tries > retries or (fault.retry_after_s or 0) > patience_s:
        return None
    return max(fault.retry_after_s or 0, min(patience_s, _FIRST_WAIT_S * 2.0 ** (tries - 1) * (1 + chance)))


def quoted(text: str, secrets: Iterable[str]) -> str:
    """A server's or a library's words, on one short line, without any secret or recognisable part of one."""
    text = "".join(letter for letter in " ".join(text[: 8 * _QUOTED_CHARACTERS].split()) if letter.isprintable())
    letters = list(text)
    for secret in filter(None, secrets):
        run = min(_SECRET_RUN, len(secret))
        parts = {secret[start : start + run] for start in range(len(secret) - run + 1)}
        for start in range(len(text)):
            if text[start : start + run] in parts:
                letters[start : start + run] = "\0" * run
    return re.sub("\0+", "[hidden]", "".join(letters))[:_QUOTED_CHARACTERS].rstrip(". ")
