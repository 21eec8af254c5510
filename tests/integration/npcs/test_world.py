"""State, triggers, questions, groups and promises, on the smallest model that can judge."""

import pytest
from support import JUDGE, finish, pump, worker

import engine_plugin as ep


@pytest.fixture(scope="module")
def shared():
    with ep.Engine(asr=None, gpt=JUDGE) as ai:
        yield ai


@pytest.fixture(scope="module")
def mara(shared):
    return shared.npc("Mara", "A housekeeper.")


def test_a_changed_value_is_in_the_next_reply_and_the_persona_is_not_read_again(ai, mara, monkeypatch):
    results, runner = [], mara._context.services.gpt._runner
    start = runner.open
    monkeypatch.setattr(runner, "open", lambda got, *rest: start(lambda one: (results.append(one), got(one)), *rest))
    for colour in "green", "purple":
        mara.state["colour of the door"] = colour
        assert colour in finish(ai, mara.tell("What colour is the door now?")).reply.lower()
    del mara.state["colour of the door"]
    last = [one.outputs for one in results if one.outputs.get("tokens")][-1]
    assert last["prompt_tokens"] - last["cached_tokens"] < last["prompt_tokens"] / 3


def test_a_question_takes_a_choice_in_other_words_and_the_one_addressed_answers(ai, mara):
    hobb, answers = ai.npc("Hobb", "A cook."), []
    for npc in mara, hobb:
        npc.stages.replace("write", lambda text: "Hm.")
    parlour = ai.group([mara, hobb])
    mara.ask("Milk or whisky?", ["milk", "whisky"], answers.append)
    names = [finish(ai, parlour.tell(line)).npc.name for line in ("A strong drink for me.", "hobb come over here")]
    mara.stages.remove("write")
    hobb.close()
    assert (answers, names) == (["whisky"], ["Mara", "Hobb"])


def test_a_promise_is_noted_while_idle_and_recalled_200_turns_later(ai, mara):
    early = [["I'll bring you a kitten from the fair.", "Good."], *[["", "Hm."]] * 6]
    mara.load(mara.save() | {"exchanges": early})
    finish(ai, mara.say("Well."))
    pump(ai, lambda: mara.save().get("notes"))
    mara.load(mara.save() | {"exchanges": early + [["", f"Cart {n} is late."] for n in range(200)], "summarised": 207})
    mara.history_tokens = 64
    assert "kitten" in finish(ai, mara.tell("What did I promise?")).reply


def test_a_closed_character_frees_its_cache_and_its_voices_process():
    with ep.Engine(asr=None, gpt="smollm2-135m") as ai:
        npc = ai.npc("Edda", "A weaver.", voice="en_US-ljspeech-medium")
        ai.wait_ready()
        voice, prompts = worker(npc._context.channel.tts), npc._context.prompts

        def cached():
            results = []
            npc._context.services.gpt._runner.open(results.append, prompts.inputs("Hi."), prompts.options(), 0)
            pump(ai, lambda: results and results[-1].state.terminal)
            return results[-1].outputs["cached_tokens"]

        assert cached() > 100
        npc.close()
        pump(ai, lambda: not ai.stats.jobs)
        assert cached() == 0
        pump(ai, lambda: not voice.is_running())
