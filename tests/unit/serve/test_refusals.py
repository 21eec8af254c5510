"""What the server refuses before any model has work."""

import json
import socket
import sys

import pytest
from starlette.testclient import TestClient
from support import ASR, GPT, VOICE

from engine_plugin import cli
from engine_plugin.serve import app, server
from engine_plugin.serve.access import TOKEN_VARIABLE, Access
from engine_plugin.serve.catalogue import Catalogue
from engine_plugin.testing import ScriptedEngine

TOKEN, PAGE = "a-token-for-the-tests", "http://localhost:5173"
USER = {"role": "user", "content": "Hi."}
VALID = {"chat/completions": {"messages": [USER]}, "embeddings": {"input": "a"}, "audio/speech": {"input": "a"}}


@pytest.fixture(scope="module")
def http():
    with ScriptedEngine() as ai:
        instances = [ai.create(*pair) for pair in (("gpt", GPT), ("asr", ASR), ("tts", VOICE), ("embed", "minilm"))]
        built = app.build(ai, Catalogue(instances, {}), Access("127.0.0.1", TOKEN, origins=[PAGE]), 2)
        yield TestClient(built, "http://localhost/v1", headers={"Authorization": f"Bearer {TOKEN}"})


def refusal(reply):
    error = reply.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return reply.status_code, error["code"], error["param"]


@pytest.mark.parametrize("name", ["smollm2-360m", ASR, __file__], ids=["unserved", "other feature", "path"])
def test_a_request_cannot_load_another_model(http, name):
    reply = http.post("chat/completions", json={"model": name, "messages": [USER]})
    assert refusal(reply) == (404, "model_not_found", "model")
    assert f"Choose from: {GPT}" in reply.text


@pytest.mark.parametrize(
    ("path", "fields", "param", "words"),
    [
        ("embeddings", {"input": []}, "input", "1 to 2048"),
        ("embeddings", {"input": ["a"] * 2049}, "input", "1 to 2048"),
        ("embeddings", {"input": [[1, 2]]}, "input[0]", "must be text"),
        ("audio/speech", {"input": " "}, "input", "1 to 4096"),
        ("audio/speech", {"input": "a" * 4097}, "input", "1 to 4096"),
        ("audio/speech", {"voice": "en_US-john-medium"}, "voice", VOICE),
        ("audio/speech", {"speed": 10**400}, "speed", "a number"),
        ("audio/speech", {"response_format": "aac"}, "response_format", "opus"),
        ("audio/speech", {"stream_format": "sse"}, "stream_format", "audio"),
        *[
            ("chat/completions", {"messages": messages}, param, words)
            for messages, param, words in (
                (None, "messages", "missing"),
                ([USER | {"role": "system"}], "messages", "must end"),
                ([USER | {"role": "assistant"}], "messages", "must end"),
                ([None], "messages[0]", "not None"),
                ([USER, USER | {"role": "king"}], "messages[1].role", "assistant"),
                ([USER, USER | {"role": "tool"}], "messages[1].tool_call_id", "missing"),
                ([USER | {"content": None}], "messages[0].content", "missing"),
                ([USER | {"content": [{"type": "image_url"}]}], "messages[0].content[0].type", "text"),
                ([USER | {"function_call": {"name": "a"}}], "messages[0].function_call", "not supported"),
                ([USER | {"tool_calls": [{}]}], "messages[0].tool_calls", "assistant"),
                ([USER | {"role": "\ud83d"}], None, "Unicode"),
            )
        ],
        *[
            ("chat/completions", fields, param, words)
            for fields, param, words in (
                ({"n": 2}, "n", "each reply"),
                ({"functions": [{}]}, "functions", "not supported"),
                ({"logit_bias": {"1": 5}}, "logit_bias", "not supported"),
                ({"max_tokens": 0}, "max_tokens", "at least 1"),
                ({"top_k": True}, "top_k", "whole number"),
                ({"tool_choice": {"type": "allowed_tools"}}, "tool_choice.type", "function"),
                (
                    {"tool_choice": {"type": "function", "function": {"name": "auto"}}},
                    "tool_choice.function.name",
                    "other",
                ),
                ({"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema", "JSON Schema"),
            )
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_field_is_named_with_its_fix(http, path, fields, param, words):
    reply = http.post(path, content=json.dumps(VALID[path] | fields))
    assert refusal(reply) == (400, "invalid_value", param)
    assert reply.json()["error"]["type"] == "invalid_request_error" and words in reply.json()["error"]["message"]


@pytest.mark.parametrize("body", [b"[]", b"{", b"\xff", b"[" * 100_000], ids=["list", "cut", "bytes", "deep"])
def test_a_body_must_be_a_json_object(http, body):
    assert refusal(http.post("chat/completions", content=body)) == (400, "invalid_json", None)


def test_an_unknown_path_or_method_lists_the_known_ones(http):
    for reply, status in ((http.post("responses"), 404), (http.get("embeddings"), 405)):
        assert reply.status_code == status and "/v1/chat/completions" in reply.json()["error"]["message"]


def test_the_guards_stand_before_every_route(http):
    assert refusal(http.get("models", headers={"Authorization": "Bearer another"})) == (401, "invalid_api_key", None)
    for header, code in (("Host", "host_not_allowed"), ("Origin", "origin_not_allowed")):
        reply = http.post("embeddings", json={"input": "a"}, headers={header: "elsewhere.example"})
        assert refusal(reply) == (403, code, None)


def test_an_allowed_page_may_ask_for_leave_and_read_a_refusal(http):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    tokenless = {"Origin": PAGE, "Authorization": ""}
    replies = http.options("embeddings", headers=tokenless | asking), http.post("embeddings", headers=tokenless)
    assert [(one.status_code, one.headers["Access-Control-Allow-Origin"]) for one in replies] == [
        (200, PAGE),
        (401, PAGE),
    ]


def test_another_address_without_a_token_is_refused_before_any_socket_is_made(monkeypatch, capsys):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    monkeypatch.setattr(server, "listen", lambda *_: pytest.fail("It went on to listen."))
    assert cli.main(["serve", "--host", "0.0.0.0"]) == 2
    assert TOKEN_VARIABLE in capsys.readouterr().err


def test_a_port_in_use_is_reported_before_any_model_is_looked_for(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli.main(["serve", "--port", str(taken.getsockname()[1]), "--gpt", "no-such-model"]) == 2
    assert "Choose another --port" in capsys.readouterr().err


def test_a_missing_extra_prints_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert cli.main(["serve"]) == 2
    assert 'pip install "engine-plugin[serve]"' in capsys.readouterr().err
