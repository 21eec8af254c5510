"""The pure parts behind the options."""

import dataclasses
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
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
