"""The fields of a request, read with their types checked."""

import json
import reprlib
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from engine_plugin.core import checks
from engine_plugin.serve.refusal import ApiError

_T = TypeVar("_T")
_KINDS = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Fields:
    """A field that is null counts as absent. One that nothing asks for is ignored, as clients send many."""

    def __init__(self, values: Mapping[str, Any], prefix: str = "") -> None:
        self.values = {name: value for name, value in values.items() if value is not None}
        self._prefix = prefix

    @classmethod
    def parse(cls, body: bytes) -> "Fields":
        try:
            values = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise ApiError(400, f"The request's body is not valid JSON: {error}.", "invalid_json") from None
        if not isinstance(values, dict):
            raise ApiError(400, "The request's body must be a JSON object.", "invalid_json")
        return cls(values)

    def get(self, name: str, kind: type[_T]) -> _T | None:
        value: _T | None = self.values.get(name)
        if value is None or type(value) is kind or (kind is float and type(value) is int):
            return value
        raise self.wrong(name, f"must be {_KINDS[kind]}, not {reprlib.repr(value)}.")

    def need(self, name: str, kind: type[_T]) -> _T:
        if (value := self.get(name, kind)) is None:
            raise self.wrong(name, f"is missing. Give {_KINDS[kind]}.")
        return value

    def choice(self, name: str, allowed: Collection[str], default: str | None = None) -> str:
        value = self.get(name, str) or default or self.need(name, str)
        if value not in allowed:
            raise self.wrong(name, f"cannot be {reprlib.repr(value)} here. {checks.suggest(value[:100], allowed)}")
        return value

    def texts(self, name: str) -> list[str]:
        """A string, or a list of them."""
        value = self.values.get(name, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self.wrong(name, f"must be a string or a list of strings, not {reprlib.repr(value)}.")
        return items

    def object(self, name: str) -> "Fields":
        return Fields(self.get(name, dict) or {}, f"{self._prefix}{name}.")

    def objects(self, name: str) -> list["Fields"]:
        listed = {f"{name}[{index}]": item for index, item in enumerate(self.need(name, list))}
        items = Fields(listed, self._prefix)
        return [items.object(key) for key in listed]

    def given(self, **kinds: type) -> dict[str, Any]:
        """Those of these fields that are there."""
        return {name: self.get(name, kind) for name, kind in kinds.items() if name in self.values}

    def lacks(self, *names: str) -> None:
        """Refuse fields that would change the answer, rather than answer as if they were not there."""
        for name in names:
            if self.values.get(name):
                raise self.wrong(name, "is not supported by this server. Leave it out.")

    def wrong(self, name: str, complaint: str) -> ApiError:
        return ApiError(400, f"{self._prefix}{name} {complaint}", "invalid_value", self._prefix + name)
