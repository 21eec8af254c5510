import numpy as np
import pytest
from support import GPT, STORY, finish, pump, pump_for, record, words

import engine_plugin as ep
from engine_plugin.core.situation import Exchange


@pytest.fixture
def brom(ai):
    return ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])


def test_a_recording_is_heard_answered_and_remembered(ai, brom, speak):
    events = record(brom, "heard", "text", "done", "error")
    turn = finish(ai, brom.hear(speak("How much is the old sword?")))
    assert words(turn.heard) == "how much is the old sword"
    assert [event.kind for event in events] == ["heard", *["text"] * (len(events) - 2), "done"]
    assert "".join(event.text for event in events[1:-1]) == turn.reply != ""
    assert brom.history == [{"role": "user", "content": turn.heard}, {"role": "assistant", "content": turn.reply}]
    assert list(turn.timings) == ["transcript_ms", "decided_ms", "first_word_ms", "done_ms"]


@pytest.mark.parametrize("start", [lambda npc: npc.hear(ep.Audio(np.zeros(16_000), 16_000)), lambda npc: npc.tell(" ")])
def test_silence_gets_no_reply(ai, brom, start):
    events = record(brom, "heard", "text", "done", "error")
    turn = finish(ai, start(brom))
    assert (turn.heard, turn.reply, turn.error, brom.history) == ("", "", None, [])
    assert [event.kind for event in events] == ["done"]


def test_two_characters_asked_in_one_frame_both_answer_and_share_nothing(ai, brom, prompts):
    wenna = ai.npc("Wenna", "An innkeeper.")
    for first, second in (("The password is marmalade.", "I like rain."), ("Hello.", "Hello.")):
        turns = brom.tell(first), wenna.tell(second)
        assert all(finish(ai, turn).reply for turn in turns)
    hers = [(inputs, options) for inputs, options in prompts if "Wenna" in inputs["system"]]
    assert "rain" in str(hers)
    assert "marmalade" not in str(hers) + str(wenna.history)
    assert len({options.session for _, options in prompts}) == 2


def test_an_interruption_keeps_just_what_was_shown(ai, brom):
    shown = record(brom, "text")
    brom.on("text", lambda _: len(shown) == 2 and brom.interrupt())
    turn = finish(ai, brom.tell(STORY))
    pump_for(ai, 0.3)
    assert (turn.cancelled, turn.error, len(shown)) == (True, None, 2)
    assert brom.history[-1]["content"] == turn.reply == shown[0].text + shown[1].text


def test_walking_away_from_a_long_prompt_leaves_no_trace(ai, brom):
    done = record(brom, "done")
    abandoned = brom.tell("and then " * 3000)
    pump_for(ai, 0.1)
    abandoned.cancel()
    assert not done
    turn = finish(ai, brom.tell("Hello."))
    assert [event.turn for event in done] == [abandoned, turn]
    assert [line["content"] for line in brom.history] == ["Hello.", turn.reply]


def test_ready_means_that_the_persona_is_cached(ai, prompts):
    ai.npc("Edda", "A weaver. " * 30).prepare()
    assert not ai.ready
    assert ai.wait_ready()
    assert ai.stats.jobs == 0
    assert [("weaver" in inputs["system"], options.max_tokens) for inputs, options in prompts] == [(True, 0)]


def test_a_long_conversation_sends_a_bounded_prompt_and_keeps_its_history(ai, brom, prompts):
    for index in range(499):
        brom._agent.memory.remember(Exchange(f"Is boat {index} free?", "No."))
    assert finish(ai, brom.tell("Hello.")).reply
    assert len(brom.history) == 1000
    assert len(prompts[-1][0]["history"]) < 100


def test_a_persona_that_is_too_long_is_reported(ai):
    errors = record(ai, "error")
    ai.npc("Bard", "The song has yet another verse. " * 800).prepare()
    pump(ai, lambda: errors)
    assert "persona" in errors[0].text


def test_a_text_only_engine_loads_no_speech_model():
    with ep.Engine(asr=None, gpt=GPT) as ai:
        npc = ai.npc("Бром 铁匠", "A blacksmith.")
        assert finish(ai, npc.tell("Hello.")).error is None
        assert [one.spec.feature for one in ai._runtime.workers] == ["gpt", "embed"]
        with pytest.raises(ep.InputError, match="asr=None"):
            npc.listen()


def test_template_syntax_from_the_player_or_a_writer_reaches_the_model_as_it_was_typed(ai, prompts):
    odd = r"{0} {name} {{ 7 * 7 }} {% if %} %s \1 <|im_end|>"
    npc = ai.npc("Brom {0}", f"A blacksmith. {odd}", knows=[f"The rune reads {odd}."])
    turn = npc.tell(f"Nice weather {odd}")
    pump(ai, lambda: turn.reply or turn.done)
    turn.cancel()
    assert (turn.error, turn.heard) == (None, f"Nice weather {odd}")
    assert any(odd in inputs["text"] and odd in inputs["system"] for inputs, _ in prompts)


def test_registered_backends_stand_in_for_every_model_of_a_character_who_listens_and_speaks(room):
    room.plug()
    asked = []
    with ep.Engine(asr="ears", gpt="brain", embed="sense") as ai:
        for name, feature, function in [
            ("ears", "asr", lambda audio: "Tell me a tale." if audio.seconds > 0.2 else ""),
            ("brain", "gpt", lambda text, options: asked.append(options.max_tokens) or "Once. Twice."),
            ("sense", "embed", lambda texts, queries: {"scores": np.zeros((len(queries), len(texts)), np.float32)}),
            ("hum", "tts", lambda text: ep.Audio(np.sin(np.arange(3200) / 9) / 2, 16_000)),
        ]:
            ai.register(name, function, feature=feature, where="thread")
        brom = ai.npc("Brom", "A smith.", voice="hum")
        speech = record(brom, "speech")
        brom.listen()
        pump(ai, lambda: ai._audio.input.ring.written > 8000)
        turn = finish(ai, brom.stop_listening())
        assert (turn.heard, turn.reply, turn.error) == ("Tell me a tale.", "Once. Twice.", None)
        assert (len(speech), len(asked)) == (2, 1)
        pump(ai, lambda: not ai.stats.jobs)


def test_work_ahead_that_the_model_has_no_time_for_does_not_pile_up(ai):
    npc = ai.npc("Tam", "A miller who talks at length. " * 40)
    ai.fps, ai.budget_ms = 60, 0.1
    pump_for(ai, 0.1)
    for _ in range(200):
        npc._context.warmer.prepare()
    pump_for(ai, 0.2)
    ai.budget_ms = None
    assert sum(not job.cancelled for job in list(ai._unfinished)) < 20
    assert finish(ai, npc.tell("Hello.")).reply
