"""From a JSON Schema to GBNF. Pure.

llama-cpp-python's converter ignores numeric bounds, lets raw line breaks into strings and garbles backslashes.
Here whatever the grammar matches is valid, and a keyword that cannot be kept to is refused.
"""

import json
import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError

_BASICS = r"""
space ::= " "?
comma ::= "," space
char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-cA-C] [0-9a-fA-F]{3})
string ::= "\"" char* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,14})
number ::= integer ("." [0-9]{1,15})?
boolean ::= "true" | "false"
null ::= "null"
value ::= string | number | boolean | null | "[" (value (comma value)*)? "]" | "{" space (pair (comma pair)*)? "}"
pair ::= string ":" space value
"""
_TYPES = "object", "array", "string", "integer", "number", "boolean", "null"
_REFUSED = (
    "pattern patternProperties propertyNames multipleOf uniqueItems contains not if minProperties maxProperties "
    "dependentRequired dependentSchemas dependencies"
)
_LARGEST = 10**12  # Stands for a bound that is not given.
_DECIMALS = 3  # Of a number that has bounds.
_MOST_REPEATS = 1000  # llama.cpp refuses counts much above this.


def to_grammar(schema: Mapping[str, Any]) -> str:
    grammar = _Grammar()
    return grammar.source(grammar.document(schema))


class CallGrammar:
    """GBNF for one call to any of some tools, given the schema of each one's arguments by its name."""

    def __init__(self, schemas: Mapping[str, Mapping[str, Any]], arguments_key: str) -> None:
        self._grammar = _Grammar()
        key = _literal(arguments_key)
        calls = (f'{_literal(name)} comma {key} ":" space {self._arguments(name, schemas[name])}' for name in schemas)
        self._calls = " | ".join(calls)

    def after(self, opening: Sequence[str]) -> str:
        """`opening` is what comes before the tool's name, with white space allowed between its texts.

        The token with the call's closing brace may hold more, such as a line break, but not the next call's start.
        """
        start = r" [ \n]{0,2} ".join(json.dumps(text, ensure_ascii=False) for text in opening)
        return self._grammar.source(rf'{start} space ({self._calls}) "}}" [^{{]*')

    def _arguments(self, name: str, schema: Mapping[str, Any]) -> str:
        """In a reply's schema, no properties means that any will do. For a tool it means that there are none."""
        closed = (
            {"additionalProperties": False} if schema.get("properties") == {} and not schema.get("required") else {}
        )
        try:
            return self._grammar.document({"type": "object", **closed, **schema})
        except InputError as error:
            raise InputError(f"The parameters of the tool {name!r} must do as a json_schema. {error}") from None


class _Grammar:
    def __init__(self) -> None:
        self.rules: list[str] = []

    def document(self, schema: Mapping[str, Any]) -> str:
        """The rule for a whole schema, which is what its references start from."""
        self._root, self._references = schema, dict[str, int]()
        try:
            return self.rule(schema, 0)
        except (TypeError, AttributeError, KeyError, RecursionError) as error:
            raise InputError(f"json_schema is not a valid JSON Schema ({error}). Check its keywords' values.") from None

    def source(self, root: str) -> str:
        return f"root ::= {root}\n" + "".join(f"r{at} ::= {body}\n" for at, body in enumerate(self.rules)) + _BASICS

    def rule(self, schema: Any, depth: int) -> str:
        limits.NESTING.check("json_schema", depth)
        return self._add(self._body({} if schema is True else schema, depth + 1))

    def _add(self, body: str) -> str:
        self.rules.append(body)
        return f"r{len(self.rules) - 1}"

    def _body(self, schema: Any, depth: int) -> str:
        if not isinstance(schema, Mapping):
            raise InputError(f"json_schema has {reprlib.repr(schema)} where a schema, which is a dict, should be.")
        for keyword in _REFUSED.split():
            if schema.get(keyword):
                raise InputError(f"json_schema's {keyword!r} cannot be enforced. Leave it out, or write a grammar.")
        if "$ref" in schema:
            return self._reference(schema["$ref"], depth)
        if "const" in schema or "enum" in schema:
            return _either(map(_literal, [schema["const"]] if "const" in schema else schema["enum"]))
        for keyword in ("anyOf", "oneOf", "allOf"):
            if keyword in schema:
                rest = {key: value for key, value in schema.items() if key != keyword}
                if (keyword == "allOf" and len(schema[keyword]) > 1) or "properties" in rest:
                    raise InputError(f"json_schema's {keyword!r} cannot combine schemas. Write each choice in full.")
                return _either(self.rule({**rest, **choice}, depth) for choice in schema[keyword])
        kinds = schema.get("type", "object" if "properties" in schema else "array" if "items" in schema else None)
        if kinds is None:
            return "value"
        return _either(self._typed(kind, schema, depth) for kind in checks.texts("type in json_schema", kinds))

    def _typed(self, kind: str, schema: Mapping[str, Any], depth: int) -> str:
        checks.choice("type in json_schema", kind, _TYPES)
        if kind == "object":
            return f'"{{" space {self._members(schema, depth)} "}}"'
        if kind == "array":
            return f'"[" {self._items(schema, depth)} "]"'
        if kind == "string":
            return rf'"\"" char{_repeat(*_counts(schema, "Length"))} "\""'
        if kind in ("integer", "number") and any("imum" in keyword for keyword in schema):
            return _bounded(schema, _DECIMALS if kind == "number" else 0)
        return kind

    def _members(self, schema: Mapping[str, Any], depth: int) -> str:
        """Only the properties that are named, the required ones first."""
        required = checks.texts("required in json_schema", schema.get("required", ()))
        other = schema.get("additionalProperties", True)
        named = {**schema.get("properties", {})}
        named |= {name: other for name in required if name not in named}
        if not named and other is not False:
            pair = self._add(f'string ":" space {self.rule(other, depth)}')
            return f"({pair} (comma {pair})*)?"
        pairs = {name: self._add(f'{_literal(name)} ":" space {self.rule(one, depth)}') for name, one in named.items()}
        needed = " comma ".join(pair for name, pair in pairs.items() if name in required)
        optional = [pair for name, pair in pairs.items() if name not in required]
        rest, starts = "", []
        for pair in reversed(optional):
            starts.append(f"{pair} {rest}")
            rest = self._add(f"(comma {pair})? {rest}")
        return f"{needed} {rest}" if needed or not starts else f"({' | '.join(starts)})?"

    def _items(self, schema: Mapping[str, Any], depth: int) -> str:
        if "prefixItems" in schema:
            return " comma ".join(self.rule(item, depth) for item in schema["prefixItems"])
        least, most = _counts(schema, "Items")
        if most == 0:
            return ""
        item = self.rule(schema.get("items", True), depth)
        items = f"{item} (comma {item}){_repeat(max(0, least - 1), most and most - 1)}"
        return items if least else f"({items})?"

    def _reference(self, pointer: str, depth: int) -> str:
        if pointer not in self._references:
            target: Any = self._root if pointer.split("/")[0] == "#" else None
            for key in pointer.split("/")[1:]:
                target = target.get(key.replace("~1", "/").replace("~0", "~")) if target else None
            if target is None:
                raise InputError(f"json_schema's $ref {pointer!r} is not in the schema. Put it under $defs.")
            index = self._references[pointer] = len(self.rules)  # Named first, as it may refer to itself.
            self._add("")
            self.rules[index] = self.rule(target, depth)
        return f"r{self._references[pointer]}"


def _either(choices: Iterator[str]) -> str:
    if body := " | ".join(choices):
        return body
    raise InputError("A part of json_schema allows no value at all. Check its enums and bounds.")


def _literal(value: object) -> str:
    """JSON's escapes for a quote and a backslash are also GBNF's."""
    return json.dumps(json.dumps(value, ensure_ascii=False), ensure_ascii=False)


def _counts(schema: Mapping[str, Any], unit: str) -> tuple[int, int | None]:
    least = checks.integer(f"min{unit} in json_schema", schema.get(f"min{unit}", 0), 0, _MOST_REPEATS)
    most = schema.get(f"max{unit}")
    return least, most if most is None else min(_MOST_REPEATS, checks.integer(f"max{unit} in json_schema", most, least))


def _repeat(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"


def _bounded(schema: Mapping[str, Any], decimals: int) -> str:
    def scaled(keyword: str, default: int) -> Fraction:
        bound = checks.number(f"{keyword} in json_schema", schema.get(keyword, default), -math.inf)
        return Fraction(str(max(-_LARGEST, min(_LARGEST, bound)))) * int(10**decimals)

    low = max(math.ceil(scaled("minimum", -_LARGEST)), math.floor(scaled("exclusiveMinimum", -_LARGEST)) + 1)
    high = min(math.floor(scaled("maximum", _LARGEST)), math.ceil(scaled("exclusiveMaximum", _LARGEST)) - 1)
    below = (f'"-" {digits}' for digits in _blocks(max(1, -high), -low, decimals))
    return _either(iter([*below, *_blocks(max(0, low), high, decimals)]))


def _blocks(low: int, high: int, decimals: int) -> Iterator[str]:
    """Cover a range with patterns in which the last digits are free: 8, 9, 1x, 20, 21 for 8 to 21."""
    while low <= high:
        free = 0
        while low and low % 10 ** (free + 1) == 0 and low + 10 ** (free + 1) - 1 <= high:
            free += 1
        digits = [f'"{digit}"' for digit in str(low).zfill(decimals + 1)]
        digits[len(digits) - free :] = ["[0-9]"] * free
        if decimals:
            digits.insert(-decimals, '"."')
        yield " ".join(digits)
        low += 10**free
