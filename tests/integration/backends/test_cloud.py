"""Cloud backends against a server that fails to order. test_contract.py and test_hybrid.py use real ones."""

import io
import json
import logging
import ssl
import time

import numpy as np
import psutil
import pytest
import soundfile
import trustme
from endpoints import KEY, FaultServer, event, free_port, raw, reply, says, stall, status, stream
from support import PATIENCE_S, eventually, finish, pump, record

import engine_plugin as ep

CUT_IN_A_CHARACTER = event("안녕").partition("녕".encode())[0] + "녕".encode()[:1]


@pytest.fixture(scope="module")
def server():
    with FaultServer() as server:
        yield server


@pytest.fixture(scope="module")
def gpt(shared, server):
    endpoint = ep.Endpoint(server.url, "maker/big", KEY, retries=1, max_reply_mb=0.1, connections=2)
    return shared.create("gpt", device=endpoint)


def pieces(ai, instance, **inputs):
    results = []
    job = instance.submit(results.append, **inputs)
    pump(ai, lambda: job.done)
    return [result.outputs["text"] for result in results[:-1]], results[-1]


def test_a_job_becomes_one_streamed_request(ai, gpt, server):
    server.will(says("Forty", " gold.", " STOP", " More."))
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hm."}]
    options = ep.GptOptions(max_tokens=9, seed=3, top_p=0.5, stop=" STOP", json_schema={"type": "string"})
    early, last = pieces(ai, gpt, system="Be Brom.", history=history, text="Price?", options=options)
    assert (early, last.outputs["text"], last.outputs["finish_reason"]) == (["Forty", " gold."], "Forty gold.", "stop")
    (request,) = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert request.json == {
        "model": "maker/big",
        "messages": [{"role": "system", "content": "Be Brom."}, *history, {"role": "user", "content": "Price?"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": 9,
        "temperature": 0.7,
        "top_p": 0.5,
        "seed": 3,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": {"type": "string"}, "strict": True},
        },
    }
    assert (gpt.model, gpt.placement.device) == ("maker/big", "cloud")


def test_a_warm_up_and_an_option_that_cannot_be_honoured_send_nothing(gpt, server):
    server.will()
    assert gpt.evaluate(text="Hi", options=ep.GptOptions(max_tokens=0))["text"] == ""
    with pytest.raises(ep.InputError, match=r"no grammar.*accepts=\['grammar'\]"):
        gpt.evaluate(text="Hi", options=ep.GptOptions(grammar='root ::= "a"'))
    assert not server.requests


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (status(429, "Slow down."), r"429 \(Slow down\)"),
        (status(500), "answered 500"),
        (raw(b""), "empty reply"),
        (says(), "empty reply"),
        (raw(b"<html>Log in to the hotel's network"), "bad JSON .*hotel"),
        (stream(b"data: {oops\n\n"), "bad JSON"),
        (reply({"choices": [{"message": {"content": 3}}]}), "wrong form"),
        (stream(CUT_IN_A_CHARACTER), "broke off"),
    ],
    ids=["429", "500", "no body", "no text", "html", "bad event", "bad form", "cut"],
)
def test_a_passing_fault_is_tried_again_and_then_named(ai, gpt, server, fault, cause):
    server.will(fault, fault)
    early, last = pieces(ai, gpt, text="Hi")
    assert (early, len(server.requests), type(last.error)) == ([], 2, ep.CloudError)
    with pytest.raises(ep.CloudError, match=f"{server.url} .*{cause}.* 2 tries"):
        raise last.error


def test_a_fast_endpoint_is_slowed_to_the_rate_asked_for(gpt, server):
    server.will(says(*"abcd"))
    began = time.monotonic()
    assert gpt.evaluate(text="Hi", options=ep.GptOptions(tokens_per_s=10))["text"] == "abcd"
    assert time.monotonic() - began >= 0.29


def test_a_retry_waits_as_long_as_the_server_asks(gpt, server):
    times = []
    answers = status(429, Retry_After="0.7"), says("Hello.")
    server.will(*(lambda handler, one=one: times.append(time.monotonic()) or one(handler) for one in answers))
    assert gpt.evaluate(text="Hi")["text"] == "Hello."
    assert times[1] - times[0] >= 0.7


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (status(401, f"The key {KEY[:-4]}... is wrong."), r"401 \(The key \[hidden\].*Check api_key"),
        (status(404), "often ends in /v1"),
        (stream(event("a" * 200_000)), "more than 0.1 MB"),
        (stream(event(finish="length")), "Raise max_tokens"),
    ],
    ids=["401", "404", "too large", "only thought"],
)
def test_a_lasting_fault_is_not_tried_again(gpt, server, fault, cause):
    server.will(fault)
    with pytest.raises(ep.CloudError, match=cause):
        gpt.evaluate(text="Hi")
    assert len(server.requests) == 1


def test_a_stream_cut_inside_a_character_shows_whole_ones_once(ai, gpt, server):
    server.will(stream(event("Hi \ud83d"), event("\ude00"), CUT_IN_A_CHARACTER), says("Again"))
    early, last = pieces(ai, gpt, text="Hi")
    assert (early, last.state, len(server.requests)) == (["Hi ", "😀"], ep.State.FAILED, 1)


def test_a_redirect_takes_the_key_nowhere(gpt, server):
    with FaultServer() as other:
        server.will(status(307, Location=f"{other.url}/chat/completions"))
        with pytest.raises(ep.CloudError, match=f"redirects .*{other.url}"):
            gpt.evaluate(text="Hi")
        assert not other.requests


def test_frames_go_on_through_a_stall_and_a_cancel_closes_the_connection(ai, gpt, server):
    server.will(stall(), stall(stream(event("Well"))))
    results = []
    silent = gpt.submit(print, text="Hi")
    pump(ai, lambda: server.requests)
    begun = gpt.submit(results.append, text="Hi")
    pump(ai, lambda: results)
    assert server.hung_up.empty()
    for job in (silent, begun):
        job.cancel()
        assert server.hung_up.get(timeout=5)  # Well before the endpoint's time-out would close it.


def test_jobs_wait_for_a_connection_and_the_most_urgent_goes_first(ai, gpt, server):
    server.will(stall(), stall(), says("a"), says("b"))
    busy = [gpt.submit(lambda _: None, text="Busy") for _ in range(2)]
    eventually(lambda: len(server.requests) == 2)
    waiting = [gpt.submit(lambda _: None, text=text, priority=rank) for rank, text in enumerate(["Low", "High"])]
    busy[0].cancel()
    pump(ai, lambda: all(job.done for job in waiting))
    busy[1].cancel()
    assert [request.json["messages"][0]["content"] for request in server.requests[2:]] == ["High", "Low"]


def test_a_server_that_does_not_stream_or_has_renamed_the_limit_still_answers(ai, gpt, server):
    whole = {"choices": [{"message": {"content": "Hello."}}], "usage": {"completion_tokens": 2}}
    server.will(status(400, "Use 'max_completion_tokens' instead."), reply(whole))
    early, last = pieces(ai, gpt, text="Hi")
    assert (early, last.outputs["tokens"], server.requests[1].json["max_completion_tokens"]) == (["Hello."], 2, 256)


def test_a_stall_times_out_and_a_long_retry_after_holds_for_later_jobs(ai, server):
    with ai.create("gpt", device=ep.Endpoint(server.url, "big", timeout_s=1, retries=0)) as gpt:
        server.will(stall(stream(b": keep-alive\n\n")), status(429, Retry_After="120"))
        with pytest.raises(ep.CloudError, match="sent nothing for 1 s"):
            gpt.evaluate(text="Hi")
        assert server.hung_up.get(timeout=PATIENCE_S)
        for _ in range(2):
            with pytest.raises(ep.CloudError, match="wants a wait of 1") as caught:
                gpt.evaluate(text="Hi")
        assert (len(server.requests), caught.value.retry_after_s > 60) == (2, True)


def test_a_certificate_must_be_trusted(ai, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with FaultServer(tls) as server:
        server.will(says("Hello."))
        with (
            ai.create("gpt", device="cloud", url=server.url, model="big", api_key=KEY) as wary,
            ai.create("gpt", device=ep.Endpoint(server.url, "big", ca_file=tmp_path / "ca.pem")) as told,
        ):
            with pytest.raises(ep.CloudError, match="certificate that cannot be trusted"):
                wary.evaluate(text="Hi")
            assert not server.requests
            assert told.evaluate(text="Hi")["text"] == "Hello."


def test_a_cloud_card_is_all_that_a_character_needs_and_its_key_shows_nowhere(server, tmp_path, caplog):
    body = {"model": "maker/big", "messages": [{"content": "$user"}], "stream": False, "user": "the game"}
    folder = tmp_path / "nvigi.plugin.gpt.cloud" / "{01F43B70-CE23-42CA-9606-74E80C5ED0B6}"
    folder.mkdir(parents=True)
    card = {"name": "big", "url": f"{server.url}/chat/completions", "request_body": body}
    (folder / "nvigi.model.config.json").write_text(json.dumps(card))
    caplog.set_level(logging.DEBUG)
    server.will(says("Aye, a sword", " costs 40 gold."), status(401, f"Bad key: {KEY}"))
    with ep.Engine(asr=None, gpt="big", model_dirs=tmp_path, device=ep.Endpoint(api_key=KEY)) as ai:
        events = record(ai, "progress", "error")
        with ai.profile(tmp_path / "profile"):
            brom = ai.npc("Brom", "A smith.", knows=["A sword costs 40 gold."])
            assert ai.wait_ready(PATIENCE_S)
            assert not server.requests
            assert finish(ai, brom.tell("How much is a sword?")).reply == "Aye, a sword costs 40 gold."
            refused = finish(ai, brom.tell("Hello."))
        children = [(child.cmdline(), child.environ()) for child in psutil.Process().children()]
        shown = [ai.device, ai.gpu.placements, events, refused.error, brom.save(), children, caplog.text]
    sent = server.requests[0]
    assert (sent.json["model"], sent.json["user"], sent.headers["Authorization"][7:]) == ("maker/big", "the game", KEY)
    assert refused.error.status == 401
    files = [file.read_text(encoding="utf-8") for file in (tmp_path / "profile").iterdir()]
    assert files
    assert KEY[8:20] not in repr([shown, files])


def test_only_speech_is_sent_and_a_pause_is_asked_about_once(ai, server, speak):
    samples, rate = soundfile.read(speak("How much is a sword?"))
    silence, results = ep.Audio(np.zeros(rate // 2), rate), []
    with ai.create("asr", device=ep.Endpoint(server.url, "ears", work_ahead=True)) as asr:
        server.will(reply({"text": " How much?", "words": [{"word": "How", "start": 0.5, "end": 0.75}]}))
        assert asr.evaluate(audio=silence)["text"] == ""
        assert not server.requests
        talk = asr.stream(results.append, options=ep.AsrOptions(hotwords="Brom.", word_times=True))
        talk.push(ep.Audio(np.concatenate([np.zeros(3 * rate), samples, silence.samples]), rate))
        pump(ai, lambda: results)
        talk.stop()
        pump(ai, lambda: talk.done)
    assert [result.state.value for result in results] == ["partial", "pending", "done"]
    assert {result.outputs["text"] for result in results} == {"How much?"}
    assert results[0].outputs["paused"]
    assert results[-1].outputs["words"][0].start_s == pytest.approx(3.1, abs=0.25)
    (request,) = server.requests
    assert b"Brom." in request.data
    assert soundfile.info(io.BytesIO(request.data[request.data.index(b"RIFF") :])).duration < len(samples) / rate + 1


def test_a_guess_is_dropped_when_the_speech_goes_on_and_a_file_is_asked_about_once(ai, server, speak):
    line, results = ep.Audio(*soundfile.read(speak("How much is a sword?"))), []
    with ai.create("asr", device=ep.Endpoint(server.url, "ears", work_ahead=True)) as asr:
        server.will(*(reply({"text": text, "language": "english"}) for text in ("One", "One two.", "Three.")))
        talk = asr.stream(results.append)
        talk.push(ep.Audio(np.pad(line.samples, (0, line.rate // 3)), line.rate))
        pump(ai, lambda: results)
        talk.push(ep.Audio(line.samples[: line.rate], line.rate))
        pump(ai, lambda: len(results) == 2)
        talk.stop()
        pump(ai, lambda: talk.done)
        whole = asr.evaluate(audio=line, options=ep.AsrOptions(language=None))
    shown = [(result.outputs["text"], result.outputs.get("paused")) for result in results]
    assert shown == [("One", True), ("One", False), ("One two.", True), ("One two.", None)]
    assert (whole["text"], whole["language"], len(server.requests)) == ("Three.", "english", 3)


def test_embeddings_are_paid_for_once_and_checked(ai, server):
    def rows(*vectors):
        return reply({"data": [{"index": index, "embedding": one} for index, one in enumerate(vectors)][::-1]})

    with ai.create("embed", device=ep.Endpoint(server.url, "vectors", retries=0)) as embed:
        server.will(rows([3, 4], [0, 2]), rows([1, 0]), rows([1, 2, 3]))
        assert np.allclose(embed.evaluate(texts=["a", "b", "a"])["vectors"], [[0.6, 0.8], [0, 1], [0.6, 0.8]])
        assert np.allclose(embed.evaluate(texts=["a", "b"], queries=["c"])["scores"], [[0.6, 0]])
        with pytest.raises(ep.CloudError, match="wrong form"):
            embed.evaluate(texts=["d"])
    assert [request.json["input"] for request in server.requests] == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda ai, url: ai.create("gpt", device={"url": url, "api_key": KEY}), "not dict"),
        (lambda ai, url: ai.create("gpt", device="cloud"), "no endpoint"),
        (lambda ai, url: ai.create("gpt", api_key=KEY), "no endpoint"),
        (lambda ai, url: ai.create("gpt", device="cloud", url=url), "Name the model"),
        (lambda ai, url: ai.create("gpt", device="cpu", url=url), "are for device='cloud'"),
        (lambda ai, url: ai.create("tts", device=["cuda", "cpu"]), "runs on the CPU"),
        (lambda ai, url: ai.create("gpt", device=ep.Hybrid([ep.Endpoint(url, "big"), "cpu"], same_model=True)), "same"),
        (lambda ai, url: ai.create("embed", "minilm", device=[ep.Endpoint(url, "big"), "cpu"]), "same_as='minilm'"),
    ],
)
def test_a_bad_setting_names_the_cause_and_never_the_key(ai, call, cause):
    with pytest.raises(ep.InputError, match=cause) as caught:
        call(ai, f"http://127.0.0.1:{free_port()}/v1")
    assert KEY not in str(caught.value)
