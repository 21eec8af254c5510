"""The pure parts behind the options."""

import dataclasses
import itertools
import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin.backends.llama import schema
from engine_plugin.core.pace import RateLimiter
from engine_plugin.core.stops import StopSequences

KINDS = ep.AsrOptions, ep.GptOptions, ep.GptSettings, ep.TtsOptions


@pytest.mark.parametrize(("kind", "name"), [(kind, one.name) for kind in KINDS for one in dataclasses.fields(kind)])
def test_every_option_refuses_a_wrong_type_by_name(kind, name):
    for wrong in (object(), float("nan")):
        with pytest.raises(ep.InputError, match=name):
            kind(**{name: wrong})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ep.AsrOptions(beam_size=5, temperature=0.5), "not both"),
        (lambda: ep.AsrOptions(best_of=5), "Set a temperature"),
        (lambda: ep.GptOptions(grammar='root ::= "a"', json_schema={}), "not both"),
        (lambda: ep.GptOptions(json_schema={"enum": {1}}), "only JSON"),
        (lambda: ep.GptOptions(stop=["\n", ""]), "empty string"),
        (lambda: ep.GptSettings(kv_type="q8"), "Did you mean 'q8_0'"),
    ],
)
def test_options_that_cannot_work_say_why(make, cause):
    with pytest.raises(ep.InputError, match=cause):
        make()


def test_options_are_copies_that_can_be_sent_and_hashed():
    stop, shape = ["\n"], {"enum": [1]}
    options = ep.GptOptions(stop=stop, json_schema=shape)
    stop.clear()
    shape["enum"].clear()
    assert {pickle.loads(pickle.dumps(options))} == {ep.GptOptions(stop="\n", json_schema={"enum": [1]})}


@given(st.lists(st.text("abc", max_size=3)), st.text("abc", min_size=1, max_size=4))
def test_a_stop_string_is_found_however_the_text_is_split(pieces, stop):
    stops, whole = StopSequences([stop]), "".join(pieces)
    assert "".join(map(stops.feed, pieces)) + stops.flush() == whole.partition(stop)[0]
    assert stops.hit == (stop in whole)


@given(st.lists(st.floats(0, 0.09), min_size=50, max_size=50))
def test_a_pace_does_not_drift_however_late_each_token_is(delays):
    pace = RateLimiter(10)
    now = pace.due(0)
    for delay in delays:
        now = pace.due(now + delay)
    assert now == pytest.approx(5)


def test_a_stall_is_not_repaid_with_a_burst():
    pace = RateLimiter(10)
    assert [pace.due(now) for now in (0, 9, 9, 9, 9)] == pytest.approx([0, 8.9, 9, 9.1, 9.2])


def matcher(shape):
    """The grammar as a regular expression, which it can be for a schema that does not nest without end."""
    rules = dict(line.split(" ::= ") for line in schema.to_grammar(shape).splitlines() if line)

    def expand(match):
        literal, characters, name = match.groups()
        if literal is not None:
            return "(?:" + re.escape(re.sub(r"\\(.)", r"\1", literal)) + ")"
        return characters or (f"(?:{pattern(name)})" if name else "")

    def pattern(name):
        return re.sub(r'"((?:\\.|[^"\\])*)"|(\[(?:\\.|[^]\\])*])|([a-z]\w*)| ', expand, rules[name])

    return re.compile(pattern("root")).fullmatch


@given(st.integers(-1200, 1200), st.integers(0, 1200))
def test_bounds_allow_exactly_the_integers_between_them(low, span):
    matches = matcher({"type": "integer", "minimum": low, "maximum": low + span})
    assert [n for n in range(low - 120, low + span + 120) if matches(str(n))] == list(range(low, low + span + 1))


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ({"type": "number", "exclusiveMinimum": -0.1, "maximum": 1}, ["-0.099", "0.050", "1.000"], ["-0.100", "1.001"]),
        ({"type": "integer", "minimum": 0}, ["0", "987654321"], ["-1", "01", "1.5"]),
        ({"type": ["string", "null"], "maxLength": 2}, ['""', r'"a\n"', "null"], ['"abc"', '"\n"', r'"\x"']),
        ({"items": {"const": 1}, "minItems": 2, "maxItems": 3}, ["[1,1]", "[1, 1, 1]"], ["[1]", "[1,1,1,1]"]),
        ({"items": {"const": 1}, "maxItems": 1}, ["[]", "[1]"], ["[1,1]"]),
        ({"type": "array", "prefixItems": [{"const": 1}, {"const": "a"}]}, ['[1,"a"]'], ["[1]"]),
        ({"type": "object", "additionalProperties": {"type": "null"}}, ["{}", '{"a":null}'], ['{"a":1}']),
    ],
)
def test_a_schema_allows_only_what_is_valid(shape, good, bad):
    assert list(filter(matcher(shape), good + bad)) == good


@pytest.mark.parametrize("required", ["", "a", "ab"])
def test_any_optional_properties_may_be_left_out(required):
    matches = matcher({"properties": {name: {"const": 1} for name in "abc"}, "required": list(required)})
    for names in (names for count in range(4) for names in itertools.combinations("abc", count)):
        text = "{" + ",".join(f'"{name}":1' for name in names) + "}"
        assert bool(matches(text)) == (set(required) <= set(names))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"type": "str"}, "Unknown type"),
        ({"type": "string", "pattern": "a+"}, "'pattern' cannot be enforced"),
        ({"$ref": "other.json"}, "not in the schema"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "allows no value"),
        ({"properties": {"a": "string"}}, "where a schema"),
        ({"properties": 3}, "not a valid JSON Schema"),
    ],
)
def test_a_schema_that_cannot_be_kept_to_is_refused(shape, cause):
    with pytest.raises(ep.InputError, match=cause):
        schema.to_grammar(shape)
