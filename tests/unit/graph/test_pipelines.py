"""Pipelines of functions: how their slots are joined, and how they stream."""

import functools
import threading
from collections.abc import Iterator
from typing import TypedDict

import pytest
from support import pump

import engine_plugin as ep
from engine_plugin import graph as g
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def scripted():
    with ScriptedEngine() as ai:
        yield ai


def run(ai, instance, **inputs):
    results = []
    job = instance.submit(results.append, **inputs)
    pump(ai, lambda: job.done)
    return results


def test_a_mismatch_is_reported_when_it_is_built_and_names_both_stages(scripted):
    ai, (asr, gpt, tts) = scripted, map(scripted.create, ("asr", "gpt", "tts"))

    def count(text: int) -> int:
        return text

    with pytest.raises(ep.InputError, match=r"tts cannot be joined to gpt: it gives audio \(Audio\).*text \(str\)"):
        ai.pipeline(tts, gpt)
    with pytest.raises(
        ep.InputError, match="asr cannot be joined to count: it gives 'text' as str, and count takes int"
    ):
        ai.pipeline(asr, count)
    with pytest.raises(ep.InputError, match="options must be GptOptions"):
        g.step(gpt, options=ep.AsrOptions())
    with pytest.raises(ep.InputError, match="No stage here takes AsrOptions"):
        ai.pipeline(gpt, tts).evaluate(text="Hi", options=ep.AsrOptions())
    with pytest.raises(ep.InputError, match="takes its input whole"):
        ai.pipeline(gpt, tts).stream(print)


def test_functions_are_joined_by_name_by_type_or_by_what_they_return(ai):
    def measure(line: str) -> int:
        return len(line)

    def greet(text: str, name: str, mark: str = ".") -> str:
        return f"{text}, {name}{mark}"

    assert ai.pipeline(str.strip, measure, lambda n: n + 1).evaluate(text=" abc ")["output"] == 4
    assert ai.pipeline(str.title, greet).evaluate(text="hi", name="Bo", mark="!") == {"text": "Hi, Bo!"}
    split = ai.pipeline(lambda line: dict(zip(("text", "name"), line.split(), strict=True)), g.step(greet, mark="?"))
    assert split.evaluate(line="Ho Al") == {"text": "Ho, Al?"}
    assert ai.pipeline(*[lambda x: x + 1] * 200).evaluate(x=0) == {"output": 200}


def test_a_function_that_yields_streams_and_a_class_is_made_once(ai):
    def spell(text: str) -> Iterator[str]:
        yield from text

    class Tally:
        total = 0

        def __call__(self, text: str) -> int:
            self.total += len(text)
            return self.total

    assert [one.outputs["text"] for one in run(ai, ai.pipeline(spell, spell), text="ay")] == ["a", "y", "ay"]
    counted = ai.pipeline(spell, Tally)
    assert [counted.evaluate(text="ay")["output"] for _ in range(2)] == [2, 4]


def count_out(text):
    yield from (f"{word}. " for word in text.split())


class Counter:
    def __call__(self, text):
        yield from count_out(text)


def annotated(text) -> Iterator[str]:
    return count_out(text)


@pytest.mark.parametrize(
    "source",
    [count_out, Counter, Counter(), annotated, functools.wraps(count_out)(lambda text: count_out(text))],
    ids=["function", "class", "object", "annotated", "decorated"],
)
def test_whatever_yields_streams_to_the_caller(ai, source):
    results = run(ai, ai.pipeline(str.title, source), text="one two")
    assert [one.outputs["text"] for one in results] == ["One. ", "Two. ", "One. Two. "]


def test_a_generator_with_no_annotation_reaches_the_next_stage_before_it_ends(ai):
    go_on, results = threading.Event(), []

    def write(text):
        yield f"{text}. Then"
        go_on.wait(60)
        yield " more."

    job = ai.pipeline(write, g.by_sentence(str.upper)).submit(results.append, text="First")
    pump(ai, lambda: results)
    assert not job.done
    go_on.set()
    pump(ai, lambda: job.done)
    assert [one.outputs["text"] for one in results] == ["FIRST.", " THEN MORE.", "FIRST. THEN MORE."]


def test_the_text_of_a_pipeline_is_the_latest_and_none_gets_past_a_filter(ai, capsys):
    def polite(text):
        yield from (word for word in text.split() if word != "fool")

    assert ai.pipeline(annotated, str.upper, len).evaluate(text="a") == {"text": "A. ", "output": 3}
    assert ai.pipeline(str.lower, polite, str.upper).evaluate(text="Fool") == {"text": ""}
    assert ai.pipeline(str.upper, print).evaluate(text="hi") == {"text": "HI"}
    assert capsys.readouterr().out == "HI\n"
    gathered = functools.wraps(count_out)(lambda text: "".join(count_out(text)))
    assert ai.pipeline(gathered).evaluate(text="a b") == {"text": "a. b. "}


def test_an_optional_output_that_is_absent_reaches_a_later_stage_as_none(ai):
    class Heard(TypedDict, total=False):
        text: str
        mood: str

    def hear(text: str) -> Heard:
        return {"text": text}

    line = ai.pipeline(hear, str.upper, lambda text, mood: f"{text} {mood}")
    assert line.evaluate(text="a") == {"text": "A None"}


def test_a_function_that_cannot_be_a_stage_says_why(ai):
    async def later(text):
        yield text

    with pytest.raises(ep.InputError, match="later is async"):
        ai.pipeline(later)
    for make in (ai.pipeline, functools.partial(ai.stage, where="thread")):
        with pytest.raises(ep.StageError, match=r"returned a generator\. To stream it, write `yield from`"):
            make(lambda text: count_out(text.strip())).evaluate(text="a")
    with pytest.raises(ep.InputError, match="Nothing gave lambda its input 'c': the stages before gave a, b"):
        ai.pipeline(lambda text: {"a": 1, "b": 2}, lambda a, c: a).evaluate(text="")


def test_each_stage_gets_its_own_options(ai):
    first, second = (ai.stage(lambda text, options="-": text + options, where="thread") for _ in range(2))
    line = ai.pipeline(g.step(first, options="a"), second)
    assert line.evaluate(text="") == {"text": "a-"}
    assert line.evaluate(text="", options={first: "b", second: "c"}) == {"text": "bc"}
    assert ai.pipeline(g.step(line, options={second: "d"}), str.upper).evaluate(text="") == {"text": "AD"}


def test_pieces_stream_through_the_chosen_branch_and_a_dropped_sentence_leaves_no_gap(ai):
    go_on = threading.Event()

    def write() -> Iterator[str]:
        yield "One. Secret. Two. Th"
        go_on.wait(60)
        yield "ree."

    censor = ai.pipeline(g.by_sentence(lambda line: None if line == "Secret." else line))
    writer = ai.stage(write, where="thread")
    text = g.if_(g.input("talks"), lambda: writer()["text"], lambda: "No.")
    results = []
    job = ai.graph(said=censor(line=text)["text"]).submit(results.append, talks=True)
    pump(ai, lambda: len(results) == 3)
    go_on.set()
    pump(ai, lambda: job.done)
    assert [result.outputs["said"] for result in results] == ["One.", "", " Two.", " Three.", "One. Two. Three."]


def test_a_callback_for_one_stage_can_cancel_the_whole_job(ai):
    go_on = threading.Event()
    line = ai.pipeline(g.step(str.upper, on_result=lambda _: ep.State.CANCELLED), lambda text: go_on.wait(60))
    assert [result.state for result in run(ai, line, text="a")] == [ep.State.CANCELLED]
    go_on.set()
