"""Pipelines of real models."""

import numpy as np
import pytest
import soundfile
from support import ASR, GPT, STORY, VOICE, greedy, pump, words

import engine_plugin as ep
from engine_plugin import graph as g

LINE = "Where can I buy a good horse?"


@pytest.fixture(scope="module")
def models(shared):
    return [shared.create(*one) for one in (("asr", ASR), ("gpt", GPT), ("tts", VOICE))]


def test_speech_goes_through_three_models_and_the_callers_inputs_reach_the_middle_one(ai, models, speak):
    asr, gpt, tts = models
    heard = []
    talk = ai.pipeline(g.step(asr, on_result=heard.append), str.strip, gpt, tts)
    assert [slot.name for slot in talk.inputs if not slot.optional] == ["audio"]
    system, options = "Answer in French.", greedy(12)
    outputs = talk.evaluate(audio=speak(LINE), system=system, options=options)
    assert (heard[-1].state, words(heard[-1].outputs["text"])) == (ep.State.DONE, words(LINE))
    direct = gpt.evaluate(text=heard[-1].outputs["text"].strip(), system=system, options=options)["text"]
    assert outputs["text"] == direct == "".join(word.text for word in outputs["words"])
    assert outputs["audio"].seconds == pytest.approx(outputs["visemes"][-1].end_s, abs=0.01)
    assert len(outputs["mouth"]) == pytest.approx(100 * outputs["audio"].seconds, abs=2)


def test_the_voice_starts_before_the_writer_ends_and_cancelling_stops_both(ai, models):
    _, gpt, tts = models
    written, results = [], []
    grammar = 'root ::= "Once upon a time. Then" " it rained again."{100}'
    writer = g.step(gpt, options=greedy(3000, grammar=grammar), on_result=written.append)
    job = ai.pipeline(writer, ai.pipeline(g.by_sentence(str.upper), tts)).submit(results.append, text=STORY)
    pump(ai, lambda: results)
    assert (results[0].state, results[0].outputs["text"]) == (ep.State.PENDING, "ONCE UPON A TIME.")
    assert results[0].outputs["audio"].seconds > 0.5
    assert {result.state for result in written} == {ep.State.PENDING}
    job.cancel()
    pump(ai, lambda: job.done and not ai.stats.jobs)
    assert job.state is ep.State.CANCELLED
    assert len(written) < 400


def test_a_pipeline_that_begins_with_speech_recognition_takes_a_stream(ai, models, speak):
    samples, rate = soundfile.read(speak(LINE))
    results = []
    stream = ai.pipeline(models[0], str.upper).stream(results.append)
    for chunk in np.array_split(samples, 5):
        stream.push(ep.Audio(chunk, rate))
    stream.stop()
    pump(ai, lambda: stream.done)
    assert results[-1].outputs["text"].strip() == LINE.upper()
