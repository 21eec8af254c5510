"""What a schema's grammar allows, with a tokenizer that has a token for each byte."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llguidance import LLMatcher, LLTokenizer

import engine_plugin as ep
from engine_plugin.backends.llama import schema

BYTES = LLTokenizer("byte")


def matcher(shape):
    grammar = LLMatcher(BYTES, schema.to_grammar(shape), log_level=0)
    return lambda text: grammar.validate_tokens([*text.encode(), BYTES.eos_token]) > len(text.encode())


@settings(max_examples=25)
@given(st.integers(-1200, 1200), st.integers(0, 300))
def test_bounds_allow_exactly_the_integers_between_them(low, span):
    matches = matcher({"type": "integer", "exclusiveMinimum": low - 1, "maximum": low + span})
    assert [n for n in range(low - 120, low + span + 120) if matches(str(n))] == list(range(low, low + span + 1))


def test_no_number_on_or_past_an_exclusive_bound_is_allowed():
    for low, high in itertools.combinations([-12.5, -1.05, -1, -0.1, 0, 0.05, 0.5, 1, 10], 2):
        matches = matcher({"type": "number", "exclusiveMinimum": low, "exclusiveMaximum": high})
        near = {round(bound + step, 3) for bound in (low, high) for step in (-1, -0.001, 0, 0.001, 1)}
        assert {n for n in near if matches(f"{n:g}") or matches(f"{n:.3f}")} == {n for n in near if low < n < high}


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ({"type": "number", "minimum": 0, "maximum": 1}, ["0.5", "0.125", "1"], ["0.1255", "0.5000", "1.001"]),
        ({"type": "number"}, ["-2.5", "3.14159", "7"], ["1e999", "0." + "3" * 16, "1" * 17]),
        ({"type": "integer", "minimum": 0}, ["0", "987654321"], ["-1", "01", "1.5", "1" * 17]),
        ({"type": "number", "anyOf": [{"maximum": -1}, {"const": 0.5}]}, ["-1.5", "0.5"], ["0", '"a"']),
        ({"type": ["string", "null"], "maxLength": 2}, ['""', r'"a\n"', "null"], ['"abc"', '"\n"', r'"\x"']),
        ({"type": "string", "format": "anything"}, ['"é"'], ["1"]),
        ({"items": {"const": 1}, "minItems": 2, "maxItems": 3}, ["[1,1]", "[1, 1, 1]"], ["[1]", "[1,1,1,1]", "1"]),
        ({"items": {"const": 1}, "maxItems": 1, "uniqueItems": False}, ["[]", "[1]"], ["[1,1]", "[  1]"]),
        ({"type": "array", "prefixItems": [{"const": 1}, {"const": "a"}]}, ['[1,"a"]'], ["[1]", '[1,"a",2]']),
        ({"type": "object", "additionalProperties": {"type": "null"}}, ["{}", '{"a":null}'], ['{"a":1}']),
        ({"properties": {"format": {"const": 1}, "not": True}}, ['{"format": 1, "not": []}'], ['{"b":1}', "3"]),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, ["1", "1.5"], ["null"]),
        ({"required": ["a"], "anyOf": [{"properties": {"a": True, "b": True}}]}, ['{"a":1,"b":2}'], ['{"b":2}']),
        ({"properties": {"a": {"type": "null", "required": True}}, "$schema": "?"}, ['{"a":null}'], ['{"a":1}']),
        ({"type": "string", "minimum": 2, "maximum": 1, "enum": None}, ['"a"'], ["1"]),
        ({"description": "Anything."}, ['"a"', "12", "[]"], ["1" * 17]),
        ({"properties": {"next": {"$ref": "#"}}}, ['{"next":{"next":{}}}'], ['{"next":1}']),
    ],
)
def test_a_schema_allows_only_what_is_valid_and_meant(shape, good, bad):
    assert list(filter(matcher(shape), good + bad)) == good


@pytest.mark.parametrize("required", ["", "b", "ac"])
def test_required_properties_come_first_and_any_others_may_be_left_out(required):
    matches = matcher({"properties": {name: {"const": 1} for name in "abc"}, "required": list(required)})
    order = sorted("abc", key=lambda name: name not in required)
    for names in (names for count in range(4) for names in itertools.combinations(order, count)):
        assert matches(json.dumps(dict.fromkeys(names, 1))) == (set(required) <= set(names))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"type": "str"}, "Invalid type: str"),
        ({"items": {"type": "string", "pattern": "a+"}}, "'pattern' cannot be enforced"),
        ({"unevaluatedItems": False, "x-guidance": {"lenient": True}}, "cannot be enforced .*unevaluatedItems"),
        ({"$ref": "other.json"}, "other.json"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "minimum .* is greater than maximum"),
        ({"properties": {"a": "string"}}, "schema must be an object"),
        ({"properties": 3}, "not a valid JSON Schema"),
    ],
)
def test_a_schema_that_cannot_be_kept_to_is_refused(shape, cause):
    with pytest.raises(ep.InputError, match=cause):
        schema.to_grammar(shape)
