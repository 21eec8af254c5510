"""Users' own stages on the game's threads, and outputs into the caller's buffers."""

import numpy as np
import pytest
from support import eventually, pump

import engine_plugin as ep
from engine_plugin import graph as g
from engine_plugin.testing import ScriptedEngine


class Counter:
    def __init__(self, start=0):
        self.count = start

    def __call__(self, by: int = 1) -> int:
        self.count += by
        return self.count


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda ai: ai.stage(5), "a function, or a class with a __call__"),
        (lambda ai: ai.stage("nothing"), "No stage is named 'nothing'"),
        (lambda ai: ai.stage(Counter, strat=1), "unexpected keyword argument 'strat'"),
        (lambda ai: ai.stage(lambda priority: 0), "Rename it"),
        (lambda ai: ai.stage(lambda prompt: "", feature="gpt"), "'prompt'.*Choose from: text"),
        (lambda ai: ai.stage(Counter).evaluate(by="two"), "by must be a.* int, not str"),
        (lambda ai: ai.stage(Counter).evaluate(2), "by name, as in by="),
        (lambda ai: ai.stage(Counter).evaluate(options=1), "takes no options"),
        (lambda ai: ai.stage(lambda: {"a": 1}, outputs=["a", "b"]).evaluate(), "dictionary of 'a', 'b', and gave 'a'"),
        (lambda ai: ai.stage(lambda text: text, inputs=["line"]), r"inputs names \['line'\].*are \['text'\]"),
        (lambda ai: ai.stage(ai.pipeline(str.upper)), "an instance already"),
        (lambda ai: ai.register("lost", lambda: 1, where="gpu"), "Unknown where"),
        (
            lambda ai: ai.register("mute", lambda text: "", feature="gpt") or ai.create("gpt", "mute", threads=2),
            "mute is a registered stage, so device, threads",
        ),
        (lambda ai: ai.register("odd", lambda: 1, feature="llm"), "Unknown feature 'llm'"),
        (
            lambda ai: ai.stage(lambda text: np.zeros(9), feature="tts", where="thread").evaluate(text="a"),
            "must give audio as Audio, and gave ndarray",
        ),
    ],
)
def test_a_misused_stage_says_how(use, message):
    with ScriptedEngine() as ai, pytest.raises(ep.Error, match=message):
        use(ai)


def test_a_lazy_class_is_made_by_load_and_once_for_all_its_graphs(ai):
    made = []

    class Noted(Counter):
        def __init__(self):
            super().__init__()
            made.append(self)

    stage = ai.stage(Noted, where="game", lazy=True)
    first, second = (ai.graph(count=stage()["output"]) for _ in range(2))
    assert not made
    stage.load()
    assert (len(made), stage.ready) == (1, True)
    assert [first.evaluate(), second.evaluate(), len(made)] == [{"count": 1}, {"count": 2}, 1]


def test_an_embedder_that_gives_only_vectors_answers_queries_and_serves_a_character():
    def letters(texts):
        return np.array([[text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for text in texts])

    with ep.Engine(asr=None, gpt="echo", embed="letters") as ai:
        ai.register("letters", letters, feature="embed", where="thread")
        ai.register("echo", lambda text: "Aye.", feature="gpt", where="thread")
        embed = ai.create("embed")
        assert embed.evaluate(texts=["aab"])["vectors"][0, :3].tolist() == [2, 1, 0]
        scores = embed.evaluate(texts=["aa", "b", "?"], queries=["a", "ab"])["scores"]
        assert scores == pytest.approx(np.array([[1, 0, 0], [0.5**0.5, 0.5**0.5, 0]]))
        turn = ai.npc("Brom", "A smith.", knows=["A sword costs 40 gold."]).tell("What does a sword cost?")
        pump(ai, lambda: turn.done)
        assert turn.error is None
        assert turn.reply


def test_outputs_go_into_the_callers_buffers(ai):
    def make():
        return {"grid": np.ones((2, 3), np.float32), "audio": ep.Audio([0.5, 0.25], 8000), "text": "é!"}

    stage = ai.stage(make, outputs=["grid", "audio", "text"], where="thread")
    grid, samples, text = np.zeros((4, 3), np.float32), np.zeros(9, np.float32), bytearray(8)
    outputs = stage.evaluate(into={"grid": grid, "audio": samples, "text": text})
    assert (grid.sum(axis=1).tolist(), samples[:3].tolist(), text[:4].decode()) == (
        [3, 3, 0, 0],
        [0.5, 0.25, 0],
        "é!\0",
    )
    assert outputs["grid"].base is grid and outputs["audio"].samples.base is samples
    assert bytes(outputs["text"]).decode() == "é!"
    stage.evaluate(into={"grid": (raw := bytearray(25))})
    assert np.frombuffer(raw[:24], np.float32).tolist() == [1] * 6
    for into, message in [
        ({"gird": grid}, "Did you mean"),
        ({"text": b"1234"}, "read-only"),
        ({"text": []}, "an array"),
    ]:
        with pytest.raises(ep.InputError, match=message):
            stage.evaluate(into=into)


def test_a_buffer_changes_only_inside_a_frame_and_one_too_small_fails_the_job(ai):
    grown = g.fold(lambda row, x: g.apply(np.append, row, x), [1, 2, 3], np.zeros(0), partial=lambda row: {"row": row})
    buffer, seen = np.zeros(2), []
    job = ai.graph(row=grown).submit(lambda result: seen.append((result, buffer.tolist())), into={"row": buffer})
    eventually(lambda: job._request.last)
    assert not buffer.any()
    pump(ai, lambda: job.done)
    assert [(one.state.value, row) for one, row in seen] == [
        ("partial", [1, 0]),
        ("partial", [1, 2]),
        ("failed", [1, 2]),
    ]
    assert "shaped (3,), which does not fit" in str(seen[-1][0].error)
