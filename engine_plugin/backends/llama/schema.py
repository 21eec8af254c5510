"""From JSON Schemas to grammars for llguidance. Pure.

llguidance allows all that a schema does. A small model would use that room to invent properties, or to write
digits until its tokens run out. So each schema is first narrowed to what its author most likely meant.
"""

import json
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError

_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?", "coerce_one_of": True}
_REFUSED = (
    *("pattern", "patternProperties", "propertyNames", "multipleOf", "uniqueItems", "contains", "not", "if"),
    *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"),
)
_IGNORED = "format", "$schema", "unevaluatedProperties"
_COMBINING = "$ref", "anyOf", "oneOf", "allOf"
_ANY_NUMBER = {"minimum": -(10**15), "maximum": 10**15, "multipleOf": 1e-9}
_LARGEST = 10**12  # Of a number that has bounds. Its decimals must still fit a float.
_STEP = Fraction(1, 1000)


def to_grammar(schema: Mapping[str, Any]) -> str:
    """Raises `InputError` for a schema that cannot be kept to."""
    return f"start: {_rule(schema)}"


def arguments_rule(tool: str, schema: Mapping[str, Any]) -> str:
    """In a reply's schema, no properties means that any will do. For a tool it means that there are none."""
    closed = {"additionalProperties": False} if schema.get("properties") == {} and not schema.get("required") else {}
    try:
        return _rule({"type": "object", **closed, **schema})
    except InputError as error:
        raise InputError(f"The parameters of the tool {tool!r} must do as a json_schema. {error}") from None


def call_grammar(opening: Sequence[str], special: Mapping[str, int], rules: Mapping[str, str], key: str) -> str:
    """For one call to any of some tools, given the `arguments_rule` of each by its name, and the arguments' `key`.

    `opening` is what comes before the name, with white space allowed between its texts. The token with the call's
    closing brace may hold more, such as a line break, but not the next call's start.
    """
    start = r" /[ \n]{1,2}/? ".join(map(json.dumps, opening))
    for spelling, token in special.items():  # To llguidance a special token is not its text, so it goes by its number.
        start = start.replace(json.dumps(spelling)[1:-1], f'" <[{token}]> "')
    calls = " | ".join(rf'"\"{name}\"," " "? "\"{key}\":" " "? {rule}' for name, rule in rules.items())
    return f'start: {start} " "? ({calls}) "}}" /[^{{]+/?'


def _rule(schema: Mapping[str, Any]) -> str:
    from llguidance import LLMatcher  # Only a job with a schema or tools pays for the import.

    try:
        source = json.dumps({**_narrowed(schema, 0), "x-guidance": _OPTIONS})
    except (TypeError, AttributeError) as error:
        raise InputError(f"json_schema is not a valid JSON Schema ({error}). Check its keywords' values.") from None
    if fault := LLMatcher.validate_grammar(LLMatcher.grammar_from_json_schema(source)):
        raise InputError(f"json_schema cannot be enforced ({fault.splitlines()[0]}). Correct it, or write a grammar.")
    return f"%json {source}"


def _narrowed(given: Any, depth: int) -> Any:
    limits.NESTING.check("json_schema", depth)
    if not isinstance(given, Mapping):
        return given
    for keyword in filter(given.get, _REFUSED):
        raise InputError(f"json_schema's {keyword!r} cannot be enforced. Leave it out, or write a grammar.")
    schema = {
        keyword: value
        for keyword, value in given.items()
        if keyword not in (*_REFUSED, *_IGNORED) and (value is not None or keyword == "const")
    }
    if isinstance(schema.get("required"), bool):  # Draft 3 marked the property itself, and people still do.
        del schema["required"]
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions"):
            schema[keyword] = {name: _narrowed(one, depth + 1) for name, one in value.items()}
        elif keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
            schema[keyword] = [_narrowed(one, depth + 1) for one in value]
        elif keyword in ("items", "additionalProperties"):
            schema[keyword] = _narrowed(value, depth + 1)
    if "const" in schema or "enum" in schema:
        return schema
    if "properties" in schema or "items" in schema:
        schema.setdefault("type", "object" if "properties" in schema else "array")
    if "prefixItems" in schema:
        schema = dict.fromkeys(("minItems", "maxItems"), len(schema["prefixItems"])) | schema
    numeric = {"integer", "number"} & {*checks.texts("type", schema.get("type", "number"))}
    if numeric and any("imum" in keyword for keyword in schema):
        schema = _with_inclusive_bounds(schema)
    if not schema.keys().isdisjoint(_COMBINING):  # Its parts have been narrowed, and may name more properties.
        return schema
    if schema.get("properties") or schema.get("required"):
        schema |= _only_named(schema)
    return _ANY_NUMBER | schema if numeric else schema


def _only_named(schema: Mapping[str, Any]) -> dict[str, Any]:
    """They are written in this order, the required ones first."""
    required, named = checks.texts("required in json_schema", schema.get("required", ())), schema.get("properties", {})
    named = named | {name: schema.get("additionalProperties", True) for name in required if name not in named}
    ordered = sorted(named.items(), key=lambda pair: pair[0] not in required)
    return {"properties": dict(ordered), "required": required, "additionalProperties": False}


def _with_inclusive_bounds(schema: dict[str, Any]) -> dict[str, Any]:
    """And three decimals. llguidance lets some exclusive bounds through, such as 0 for a number above 0 up to 0.5."""

    def steps(keyword: str, default: int) -> Fraction:
        bound = checks.number(f"{keyword} in json_schema", schema.pop(keyword, default), -math.inf)
        return Fraction(str(bound)) / _STEP

    low = max(math.ceil(steps("minimum", -_LARGEST)), math.floor(steps("exclusiveMinimum", -_LARGEST)) + 1)
    high = min(math.floor(steps("maximum", _LARGEST)), math.ceil(steps("exclusiveMaximum", _LARGEST)) - 1)
    return schema | {"minimum": float(low * _STEP), "maximum": float(high * _STEP), "multipleOf": float(_STEP)}
