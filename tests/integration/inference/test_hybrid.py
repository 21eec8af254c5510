"""Instances and characters that move between endpoints and this machine."""

import time

import numpy as np
import pytest
import soundfile
from endpoints import KEY, FaultServer, event, llama_server, raw, reply, says, status, stream, wait_for
from support import ASR, GPT, PATIENCE_S, STORY, VOICE, finish, gone, greedy, pump, pump_for, record, words, worker

import engine_plugin as ep
from benchmarks.room import play

COLOUR = 'root ::= "red" | "blue"'
COUNT = {"text": "Count from one to ten in words.", "assistant": "One, two,"}


@pytest.fixture(scope="module")
def server():
    with FaultServer() as server:
        yield server


def results_of(ai, start):
    results = []
    job = start(results.append)
    pump(ai, lambda: job.done)
    return results


def test_killing_the_endpoint_moves_a_character_to_the_local_model_with_its_history(weights, monkeypatch):
    with llama_server(weights[GPT]) as real, ep.Engine(asr=None, gpt=GPT) as ai:
        ai.device = [ep.Endpoint(real.url, "smol", KEY, timeout_s=PATIENCE_S, accepts=["grammar"]), "cpu"]
        moves, errors, brom = record(ai, "placement"), record(ai, "error"), ai.npc("Brom", "A gruff blacksmith.")
        gpt, sent = ai._npc_manager._services.gpt, []
        local = gpt._runner._workers[1]
        submit = local.submit
        monkeypatch.setattr(local, "submit", lambda job: sent.append(job.inputs) or submit(job))
        wait_for(real)
        assert ai.wait_ready(PATIENCE_S)

        early = results_of(ai, lambda to: gpt.submit(to, text="Name a colour.", options=greedy(9, grammar=COLOUR)))
        assert early[-1].outputs["text"] in ("red", "blue")
        *early, last = results_of(ai, lambda to: gpt.submit(to, text=STORY, options=greedy(5)))
        assert len(early) > 1
        assert "".join(one.outputs["text"] for one in early) == last.outputs["text"]
        assert last.outputs["finish_reason"] == "length"
        first = brom.tell("Hello, my name is Zelda.")
        pump(ai, lambda: len(first.reply.split()) > 2 or first.done)
        first.cancel()
        assert (finish(ai, first).error, gpt.placement.device, sent, moves) == (None, "cloud", [], [])

        real.kill()
        second = brom.tell("Good day to you.")
        pump(ai, lambda: second.reply or second.done)
    assert (second.error, errors, bool(first.reply), bool(second.reply)) == (None, [], True, True)
    assert [message["content"] for message in sent[0]["history"]] == ["Hello, my name is Zelda.", first.reply]
    (move,) = moves
    assert (move.feature, move.name, type(move.error)) == ("gpt", "cpu", ep.CloudError)
    assert f"from {real.url} to cpu" in move.text


def test_a_reply_that_is_cut_off_is_finished_locally_and_the_endpoint_is_gone_back_to(ai, server):
    moves, errors = record(ai, "placement"), record(ai, "error")
    endpoint = ep.Endpoint(server.url, "big", accepts=["assistant"], timeout_s=PATIENCE_S)
    with ai.create("gpt", device=ep.Hybrid(["cuda:7", endpoint, "cpu"], return_after_s=0.1)) as gpt:
        assert ai.wait_ready(PATIENCE_S)
        server.will(stream(event(" three"), event(", four"), event("é")[:-30]))
        *early, last = results_of(ai, lambda to: gpt.submit(to, **COUNT, options=greedy(6)))
        assert "".join(one.outputs["text"] for one in early) == last.outputs["text"] == " three, four, five, six"
        assert "broke off" in gpt.placement.reason

        pump_for(ai, 0.1)
        server.will(says("Back."))
        assert gpt.evaluate(text="Hi")["text"] == "Back."
        assert gpt.evaluate(text="Hi", options=greedy(9, grammar=COLOUR))["text"] in ("red", "blue")
        pump(ai, lambda: len(moves) == 3)
        assert (gpt.placement.device, gpt.model, len(server.requests)) == ("cloud", "big", 1)
    assert ([move.name for move in moves], errors) == (["cloud", "cpu", "cloud"], [])
    assert isinstance(moves[0].error, ep.GpuError)


def test_a_missed_target_moves_it_and_when_all_places_fail_the_first_cause_is_given(ai, server):
    moves = record(ai, "placement")
    places = [ep.Endpoint(server.url, name, retries=0) for name in ("slow", "quick")]
    with ai.create("gpt", device=ep.Hybrid(places, latency_ms=20, standby=False)) as gpt:
        assert ai.wait_ready(PATIENCE_S)
        server.will(*[lambda handler: time.sleep(0.03) or says("Hm.")(handler)] * 3, status(500), status(401))
        for _ in range(3):
            gpt.evaluate(text="Hi")
        with pytest.raises(ep.CloudError, match="500"):
            gpt.evaluate(text="Hi")
        pump(ai, lambda: moves)
    assert [request.json["model"] for request in server.requests] == ["slow"] * 3 + ["quick", "slow"]
    assert "the target is 20 ms" in moves[0].text


def test_a_stream_of_speech_is_taken_over_between_phrases(ai, server, speak):
    lines = [soundfile.read(speak(text))[0] for text in ("How much is a sword?", "Thank you very much.")]
    sound = np.concatenate([lines[0], np.zeros(33_000), lines[1]])
    server.will(reply({"text": "First."}), status(503))

    def start(to):
        talk = asr.stream(to)
        for at in range(0, len(sound), 10_000):
            talk.push(ep.Audio(sound[at : at + 10_000], 22_050))
        talk.stop()
        return talk

    with ai.create("asr", device=["cloud", "cpu"], url=server.url, model="maker/ears") as asr:
        *early, last = results_of(ai, start)
        assert asr.model == ASR
    assert words(last.outputs["text"]) == "first thank you very much"
    assert "".join(one.outputs["text"] for one in early if one.state is ep.State.PENDING) == last.outputs["text"]
    assert last.outputs["speech_end_s"] == pytest.approx(len(sound) / 22_050, abs=0.5)


def test_a_character_moved_to_the_cloud_hears_and_speaks_there_and_pays_for_no_guess(room, server, speak):
    ears = ep.Endpoint(server.url, "ears", work_ahead=True)
    mouth = ep.Endpoint(server.url, "mouth", voice={VOICE: "onyx"})
    room.plug()
    with ep.Engine(gpt=GPT, device={"asr": ears, "tts": mouth}) as ai:
        brom = ai.npc("Brom", "A smith.", voice=VOICE)
        heard, speech, local = record(brom, "heard"), record(brom, "speech"), worker(ai._npc_manager._services.gpt)
        with pytest.raises(ep.InputError, match="no endpoint"):
            ai.device = {"gpt": ep.Endpoint(server.url, "big"), "embed": "cloud"}
        assert (ai.device["gpt"], ai._npc_manager._services.gpt.model) == ("auto", GPT)
        ai.device = ep.Endpoint(server.url, "big")
        assert ai.wait_ready(PATIENCE_S)

        answer = raw(speak("Good day.").read_bytes(), "audio/wav")
        server.will(reply({"text": "Hello."}), says("Good day."), answer)
        turn = brom.listen()
        pump(ai, lambda: ai.microphone.device)
        with play(speak("Hello.")):
            pump(ai, lambda: heard)
        pump_for(ai, 0.3)
        assert [request.path for request in server.requests] == ["/v1/audio/transcriptions"]
        brom.stop_listening()
        pump(ai, lambda: speech or turn.done)
        assert (turn.heard, turn.error, gone(local)) == ("Hello.", None, True)
    assert server.requests[2].json == {
        "model": "mouth",
        "voice": "onyx",
        "input": "Good day.",
        "response_format": "wav",
    }
    assert len({viseme.name for viseme in speech[0].visemes}) > 3
