import json

import pytest
from support import STORY, greedy, pump, pump_for, spin

import engine_plugin as ep

FRANCE = "What is the capital of France?"
PERSONA = "You are a careful guide to the old city. " * 10


@pytest.fixture(scope="module")
def gpt(shared):
    return shared.create("gpt")


def slices(ai, tmp_path, action):
    """The slices that a profile saw during `action`."""
    with ai.profile(tmp_path / "profile.json") as profile:
        action()
    return json.loads(profile.path.read_text())["slices"]


def test_the_imported_model_makes_sense(gpt):
    assert "Paris" in gpt.evaluate(text=FRANCE, options=greedy(16))["text"]


def test_pieces_stream_and_add_up_to_the_whole(ai, gpt):
    results = []
    job = gpt.submit(results.append, text=STORY, options=greedy(12))
    pump(ai, lambda: job.done)
    assert [result.state for result in results] == [ep.State.PENDING] * 12 + [ep.State.DONE]
    assert "".join(result.outputs["text"] for result in results[:-1]) == results[-1].outputs["text"]


def test_slicing_inside_frames_does_not_change_the_reply(ai, gpt):
    free = gpt.evaluate(text=FRANCE, options=greedy(7, session="free"))["text"]
    ai.mode, results = "graphics", []
    pump_for(ai, 0.1)
    job = gpt.submit(results.append, text=FRANCE, options=greedy(7, session="sliced"))
    pump(ai, lambda: job.done, lambda: spin(0.005))
    assert results[-1].outputs["text"] == free


def test_prompts_and_tokens_are_cut_into_many_slices(ai, gpt, tmp_path):
    def one_batch_and_two_tokens():
        pump_for(ai, 0.1)
        job = gpt.submit(lambda _: None, system="Hi.", text=STORY, options=greedy(3, session="cut"))
        pump(ai, lambda: job.done)

    kinds = slices(ai, tmp_path, one_batch_and_two_tokens)["kind"]
    assert kinds.count("prompt") > 20
    assert kinds.count("token") > 10


def test_a_seed_repeats_and_another_differs(gpt):
    texts = [
        gpt.evaluate(text=STORY, options=ep.GptOptions(max_tokens=16, temperature=2, seed=n)) for n in (1, 1, 1, 2)
    ]
    assert texts[1] == texts[2] != texts[3]


def test_characters_that_span_tokens_arrive_whole(ai, gpt):
    text, results = "🦀뷁𝄞", []
    job = gpt.submit(results.append, text="Hi", options=greedy(30, grammar=f'root ::= "{text}"'))
    pump(ai, lambda: job.done)
    assert results[-1].outputs["tokens"] > len(text)
    assert "".join(result.outputs["text"] for result in results[:-1]) == text


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_a_reply_cut_inside_a_character_leaves_it_out(gpt, limit):
    assert gpt.evaluate(text="Hi", options=greedy(limit, grammar='root ::= "🦀🦀🦀"'))["text"] in ("", "🦀")


@pytest.mark.parametrize(
    ("grammar", "cause"),
    [
        ("root ::= colour", "colour"),
        ('root ::= ("a"', "expecting"),
        ('start ::= "a"', "root"),
        ('root ::= root "a"', "recursion"),
    ],
)
def test_an_invalid_grammar_is_named_and_the_model_runs_on(gpt, grammar, cause):
    pid = gpt.evaluate(text="Hi", options=greedy(1)) and gpt._runner.pid
    with pytest.raises(ep.InputError, match=f"(?s)grammar.*{cause}"):
        gpt.evaluate(text="Hi", options=greedy(4, grammar=grammar))
    assert gpt.evaluate(text="Hi", options=greedy(4, grammar='root ::= "yes"'))["text"] == "yes"
    assert gpt._runner.pid == pid


def test_a_prompt_too_long_for_the_context_is_refused(gpt):
    with pytest.raises(ep.InputError, match=r"takes \d+ tokens and the context holds 4096"):
        gpt.evaluate(text="word " * 5000)


def test_cancel_lands_inside_a_batch_and_leaves_the_cache_sound(ai, gpt, tmp_path):
    """At this budget a single batch would take minutes, so the next job shows that it was abandoned."""
    expected = gpt.evaluate(system=PERSONA, text=FRANCE, options=greedy(4, session="whole"))["text"]
    ai.fps, ai.budget_ms, results = 60, 0.1, []

    def cancel_early():
        pump_for(ai, 0.1)
        job = gpt.submit(results.append, system=PERSONA, text=FRANCE, options=greedy(4, session="cut short"))
        pump_for(ai, 0.5)
        job.cancel()
        pump_for(ai, 0.6)

    assert 0 < len(slices(ai, tmp_path, cancel_early)["kind"]) < 100
    assert [result.state for result in results] == [ep.State.CANCELLED]
    ai.budget_ms = None
    assert gpt.evaluate(system=PERSONA, text=FRANCE, options=greedy(4, session="cut short"))["text"] == expected


def test_an_urgent_job_overtakes_and_the_other_resumes_unharmed(ai, gpt):
    expected = gpt.evaluate(text=STORY, options=greedy(60, session="slow"))["text"]
    ends = []

    def note(result):
        if result.state.terminal:
            ends.append(result.outputs["text"])

    slow = gpt.submit(note, text=STORY, options=greedy(60, session="slow"), priority=-1)
    pump(ai, lambda: slow.state)
    gpt.submit(note, text=FRANCE, options=greedy(8, session="urgent"), priority=1)
    pump(ai, lambda: slow.done)
    assert "Paris" in ends[0]
    assert ends[1][:80] == expected[:80]
