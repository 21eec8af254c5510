"""The server's pure parts: who may call it, and what a request means."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin.core.clip import HeardWord
from engine_plugin.serve import subtitles
from engine_plugin.serve.access import Access
from engine_plugin.serve.chat import read_chat
from engine_plugin.serve.errors import ApiError

TOKEN = "sixteen-letters!"


def admits(check, **headers):
    with contextlib.suppress(ApiError):
        return check(headers) is None
    return False


def said(*pairs):
    return {"messages": [{"role": role, "content": content} for role, content in pairs]}


def read_options(fields):
    return read_chat(said(("user", "Hi.")) | fields)[1]


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.7", "2001:db8::1", "studio-pc", "localhost.example"])
def test_any_address_but_loopback_needs_a_long_token(host):
    for token in (None, TOKEN[:-1]):
        with pytest.raises(ep.InputError, match="needs a token of at least 16"):
            Access(host, token)
    assert admits(Access(host, TOKEN).check_token, authorization=f"bearer {TOKEN}")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "LocalHost"])
def test_loopback_needs_no_token_unless_a_name_leads_to_it(host):
    assert admits(Access(host).check_token)
    with pytest.raises(ep.InputError, match=r"on proxy\.example, so it needs a token"):
        Access(host, names=["proxy.example"])


@pytest.mark.parametrize("header", ["", "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer ключ"])
def test_only_the_token_itself_is_accepted(header):
    assert not admits(Access("127.0.0.1", TOKEN).check_token, authorization=header)


@pytest.mark.parametrize(
    ("host", "on_loopback", "on_all"),
    [
        *[(host, True, True) for host in ("localhost", "LOCALHOST.:80", "127.0.0.1:8642", "[::1]:8642")],
        *[(host, False, True) for host in ("192.0.2.7:8642", "[2001:db8::1]", "Studio-PC:8642")],
        *[(host, False, False) for host in ("", "a.example", "127.0.0.1.a.example", "localhost:1@a.example", "[")],
    ],
)
def test_the_server_answers_only_to_its_own_names(host, on_loopback, on_all):
    assert admits(Access("127.0.0.1").check_caller, host=host) == on_loopback
    assert admits(Access("0.0.0.0", TOKEN, ["studio-pc"]).check_caller, host=host) == on_all


def test_only_listed_origins_are_accepted_however_they_were_spelt():
    check = Access("127.0.0.1", origins=["https://Game.example:443/"]).check_caller
    assert admits(check, host="localhost", origin="https://game.example")
    for origin in ("null", "", "http://game.example", "https://game.example:444", "http://localhost:3000"):
        assert not admits(check, host="localhost", origin=origin)


@pytest.mark.parametrize(
    "wrong", [{"origins": ["*"]}, {"origins": ["localhost:5173"]}, {"names": ["*"]}, {"token": "two words"}]
)
def test_a_setting_that_could_never_match_is_an_error(wrong):
    with pytest.raises(ep.InputError):
        Access("127.0.0.1", **{"token": TOKEN} | wrong)


def test_messages_fill_the_models_slots():
    parts = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
    talk = ("system", "A."), ("user", "Hi."), ("assistant", "Ho."), ("developer", "B."), ("user", parts)
    assert read_chat(said(*talk, ("assistant", "Well,")))[2] == {
        "system": "A.\n\nB.",
        "history": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Ho."}],
        "text": "One.\nTwo.",
        "assistant": "Well,",
    }


def test_parameters_become_options_and_files_stay_out_of_reach():
    same = {"temperature": 0, "top_p": 0.5, "top_k": 3, "frequency_penalty": 1, "presence_penalty": -1}
    other = {"max_completion_tokens": 5, "max_tokens": 9, "stop": "\n", "response_format": {"type": "json_object"}}
    ignored = {"user": "a", "n": 1, "tools": [], "logprobs": False, "min_p": None, "save_session": "file"}
    expected = ep.GptOptions(**same, max_tokens=5, stop=["\n"], json_schema={"type": "object"})
    assert read_options(same | other | ignored) == expected
    assert read_options({"seed": -(2**63)}).seed != read_options({"seed": 2**40}).seed


def test_null_counts_as_absent_except_inside_a_schema():
    nulls = dict.fromkeys(("model", "stream", "n", "max_tokens", "stop", "tools", "tool_choice", "top_p", "audio"))
    message = {"role": "user", "content": "Hi.", "tool_calls": None, "function_call": None, "name": None}
    form = {"type": "json_schema", "json_schema": {"schema": {"const": None}, "strict": None}}
    fields = {"messages": [message], "stream_options": {"include_usage": None}, "response_format": form}
    assert read_chat(nulls | fields)[1] == ep.GptOptions(max_tokens=2**20, json_schema={"const": None})


KEYS = "messages role content type text user seed stop max_tokens temperature response_format json_schema schema top_k"
NAMES = st.sampled_from(KEYS.split())
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(NAMES, JSON, max_size=3))
def test_any_json_is_understood_or_is_a_bad_request(body):
    try:
        assert read_options(body)
    except ep.Error as error:
        assert ApiError.of(error).status == 400


def test_subtitles_break_at_sentences_pauses_and_full_lines():
    timed = ("Go", 0, 0.4), (" home.", 0.4, 1), (" Now", 1, 1.5), (" please", 3661, 3661.9996)
    assert subtitles.srt(HeardWord(*word, 1) for word in timed) == (
        "1\n00:00:00,000 --> 00:00:01,000\nGo home.\n\n"
        "2\n00:00:01,000 --> 00:00:01,500\nNow\n\n"
        "3\n01:01:01,000 --> 01:01:02,000\nplease\n\n"
    )
    assert [len(one.text) for one in subtitles.segments([HeardWord(" word", 0, 0, 1)] * 20)] == [84, 14]
