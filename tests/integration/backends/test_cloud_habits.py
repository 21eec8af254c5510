"""Endpoints that keep to the protocol in their own ways."""

import asyncio
import io
import json
import threading
import time

import numpy as np
import pytest
import soundfile
from endpoints import FaultServer, event, raw, reply, says, status, stream
from support import GPT, PATIENCE_S, VOICE, finish

import engine_plugin as ep
from engine_plugin.backends.cloud import client

DONE = b"data: [DONE]\n\n"
THOUGHT = b'data: {"choices": [{"delta": {"reasoning_content": "Hm."}, "finish_reason": "length"}]}\n\n'


@pytest.fixture
def server():
    with FaultServer() as server:
        yield server


@pytest.fixture
def talk(ai, server):
    """Returns a character's reply at an endpoint that it has not used before."""
    ai.device = {"gpt": ep.Endpoint(server.url, "big")}
    brom = ai.npc("Brom", "A smith.", improvises=True)
    yield lambda *answers: server.will(*answers) or finish(ai, brom.tell("Good day."))
    brom.close()


@pytest.fixture(scope="module")
def shared():
    with ep.Engine(asr=None, gpt=GPT) as ai:
        yield ai


def test_a_thought_with_no_opening_tag_is_not_said(talk):
    assert talk(says("A greeting. Gruff, then. ", "Short.</th", "ink>\n\nDay.")).reply == "Day."

    def slowly(handler):
        stream(event("Another greeting. Even shorter. "))(handler)
        time.sleep(1.5)
        handler.wfile.write(event("</think>Hm, you again.", "stop") + DONE)

    assert talk(slowly).reply == "Hm, you again."


@pytest.mark.parametrize("thought", [THOUGHT, event("<think>He wants", "length")])
def test_a_model_that_thinks_gets_room_to_answer_or_else_the_error_says_so(talk, server, thought):
    assert talk(stream(thought, DONE), says("Day.")).reply == "Day."
    assert [one.json["max_tokens"] for one in server.requests] == [200, 4200]
    assert "think" in str(talk(stream(thought, DONE)).error)


def test_parts_null_chunks_and_half_a_sentence(talk):
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Day to you. "}]
    assert (
        talk(stream(b"data: null\n\n", event(parts), event("The forge is hot,", "length"), DONE)).reply == "Day to you."
    )


def test_a_refused_temperature_is_left_out_from_then_on(talk, server):
    refusal = status(400, "Unsupported value: 'temperature' does not support 0.7 with this model.")
    assert talk(refusal, status(400, "Unsupported parameter: 'top_p'"), says("Day.")).reply == "Day."
    assert talk(says("Evening.")).reply == "Evening."
    assert {"temperature", "top_p"}.isdisjoint(server.requests[0].json)


def test_the_users_body_wins_and_a_schema_is_strict_wherever_it_can_be(ai, server):
    schema = {"type": "object", "properties": {"gold": {"type": "integer"}}}
    server.will(status(400, "Invalid schema"), status(400, "Invalid schema"), says("{}"))
    with ai.create("gpt", device=ep.Endpoint(server.url, "big", body={"temperature": 1})) as gpt:
        gpt.evaluate(text="Hi", options=ep.GptOptions(temperature=0, json_schema=schema))
    forms = [one.json["response_format"]["json_schema"] for one in server.requests]
    closed = schema | {"additionalProperties": False}
    assert [(one["schema"], one.get("strict")) for one in forms] == [(schema, True), (closed, True), (schema, None)]
    assert (server.requests[0].json["temperature"], server.requests[0].json["top_p"]) == (1, ep.GptOptions().top_p)


def test_a_server_nearby_has_time_to_load_its_model(server, monkeypatch):
    monkeypatch.setattr(client, "_TIMEOUT_S", 0.1)
    server.will(*[lambda handler: time.sleep(0.5) or reply("loaded")(handler)] * 2)

    async def ask():
        http = client.HttpClient(ep.Endpoint(server.url, "big", retries=0))
        assert await http.post("/", lambda answer: answer.json(), json={}) == "loaded"
        with pytest.raises(ep.CloudError, match=r"sent nothing for 0\.1 s"):
            await http.post("/", lambda answer: answer.json(), json={})

    asyncio.run(ask())


@pytest.mark.parametrize("length", [0, 2, 10**9, 2**32 - 1])
def test_a_streamed_wav_is_played_whatever_length_its_header_gives(ai, server, length):
    soundfile.write(wav := io.BytesIO(), np.sin(np.arange(16_000) / 9) / 2, 16_000, "PCM_16", format="WAV")
    data, stated = wav.getvalue(), length.to_bytes(4, "little")
    server.will(raw(data[:4] + stated + data[8:40] + stated + data[44:], "audio/wav"))
    with ai.create("tts", device=ep.Endpoint(server.url, "voice")) as tts:
        assert tts.evaluate(text="Hello.")["audio"].seconds == 1


def test_a_transcription_model_that_refuses_verbose_json_is_asked_for_json(ai, server, speak):
    server.will(status(400, "response_format 'verbose_json' is not compatible"), *[reply({"text": "Thanks."})] * 2)
    with ai.create("asr", device=ep.Endpoint(server.url, "ears")) as asr:
        for _ in range(2):
            assert asr.evaluate(audio=speak("Thank you."), options=ep.AsrOptions(language=None))["text"] == "Thanks."
    assert [b"verbose_json" in one.data for one in server.requests] == [True, False, False]


@pytest.mark.parametrize(("rest", "whole"), [(" sit down.", "Well now, sit down."), (" I am an AI.", "Well now, Sit.")])
def test_the_voice_begins_on_a_clause_that_passes_the_checks(ai, server, tmp_path, rest, whole):
    ai.device = {"gpt": ep.Endpoint(server.url, "big")}
    brom, sounded = ai.npc("Brom", "A smith.", voice=VOICE), threading.Event()
    brom.voice.plays = False
    brom.on("speech", lambda _: sounded.set())

    def wait_for_the_voice(handler):
        stream(event("Well now,"))(handler)
        handler.wfile.write(event(rest if sounded.wait(PATIENCE_S / 2) else " it was mute.", "stop") + DONE)

    server.will(wait_for_the_voice, says("Sit."))
    with ai.profile(tmp_path):
        assert finish(ai, brom.tell("Good day.")).reply == whole
    brom.close()
    (turn,) = json.loads((tmp_path / "profile.json").read_bytes())["turns"]
    assert [one["name"] for one in turn["work"]][:3] == ["recall", "write", "speak"]
    assert ">speak</text>" in next(tmp_path.glob("*.html")).read_text("utf-8")
