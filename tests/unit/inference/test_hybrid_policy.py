"""The pure parts of cloud and hybrid placement."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin.audio.signal import clips, lipsync
from engine_plugin.backends.cloud import faults
from engine_plugin.backends.cloud.messages import PrefillStripper, conversation
from engine_plugin.inference.hybrid.policy import FailoverPolicy
from engine_plugin.inference.hybrid.resume import progress

PENDING, DONE = ep.State.PENDING, ep.State.DONE


def play(policy, outcome, seconds, every_s=2):
    """Send a job now and then. `outcome(place, now)` is its latency, or None if it fails. Returns (time, move)s."""
    moves = []
    for now in range(0, seconds, every_s):
        index, tried = policy.route(now, range(3)), set()
        trial = index != policy.current
        while index is not None and (latency_s := outcome(index, now)) is None:
            moves.append((now, policy.failed(index, now, "down")))
            tried.add(index)
            index, trial = policy.fallback(now, tried), False
        if index is not None:
            moves.append((now, policy.answered(index, now, latency_s, trial=trial)))
    return [(now, move) for now, move in moves if move]


def targets(moves):
    return [(now, move.target) for now, move in moves]


def test_it_leaves_at_a_failure_and_returns_after_a_good_trial():
    moves = play(FailoverPolicy(2, None, 30), lambda place, now: None if place == 0 and 10 <= now < 60 else 0.1, 600)
    assert targets(moves) == [(10, 1), (100, 0)]  # The trial at 40 s fails, and tells nobody.
    assert moves[0][1].reason == "down"


def test_only_three_slow_answers_in_a_row_move_it():
    slow = {2, 4, 8, 20, 22, 24}
    moves = play(FailoverPolicy(2, 0.5, 30), lambda place, now: 0.9 if place == 0 and now in slow else 0.3, 50)
    assert targets(moves) == [(24, 1)]
    assert moves[0][1].reason == "it took 900 ms to answer, and the target is 500 ms"


def test_a_place_that_hovers_at_the_target_is_not_gone_back_to():
    moves = play(FailoverPolicy(2, 0.5, 30), lambda place, now: 0.2 if place else 0.52 if now < 10 else 0.48, 3600)
    assert targets(moves) == [(4, 1)]


def test_when_every_place_is_slow_it_settles_on_the_quickest():
    assert targets(play(FailoverPolicy(2, 0.5, 30), lambda place, now: (1.0, 3.0)[place], 3600)) == [(4, 1), (34, 0)]


def test_a_retry_after_lengthens_the_rest():
    policy = FailoverPolicy(2, None, 30)
    policy.failed(0, 0, "429", wait_s=100)
    assert (policy.due(99), policy.due(100)) == ([], [0])


def test_a_resting_place_is_used_when_nothing_else_is_left():
    moves = play(FailoverPolicy(2, None, 30), lambda place, now: None if (now < 4) == (place == 0) else 0.1, 20)
    assert targets(moves) == [(0, 1), (4, 0)]


def test_a_failure_does_not_send_it_to_a_place_that_has_not_worked_since_its_own():
    moves = play(
        FailoverPolicy(3, None, 30), lambda place, now: None if place == 0 or (place == 1 and now > 50) else 0.1, 99
    )
    assert targets(moves) == [(0, 1), (52, 2)]


@given(st.lists(st.sampled_from([None, 0.1, 0.45, 0.55, 3.0]), min_size=1, max_size=12))
def test_however_a_place_behaves_each_absence_is_twice_as_long_as_the_last(pattern):
    outcomes = itertools.cycle(pattern)
    moves = play(FailoverPolicy(2, 0.5, 30), lambda place, now: 0.2 if place else next(outcomes), 600, every_s=5)
    absences = [back - left for (left, _), (back, _) in zip(moves[::2], moves[1::2], strict=False)]
    assert all(absence >= 30 * 2**count for count, absence in enumerate(absences))


def passed(progress, state, **outputs):
    return [result.outputs for result in progress.passed(ep.Result(state, outputs))]


def test_a_reply_goes_on_from_what_was_written():
    writing = progress("gpt", {"text": "Price?", "assistant": "It"}, ep.GptOptions(max_tokens=9))
    writing.start()
    passed(writing, PENDING, text=" costs")
    inputs, options, _ = writing.start()
    assert (inputs, options.max_tokens) == ({"text": "Price?", "assistant": "It costs"}, 8)
    assert passed(writing, DONE, text=" 40.", tokens=3) == [{"text": " costs 40.", "tokens": 4}]


def test_a_reply_with_a_grammar_is_shown_only_whole_so_that_it_can_start_again():
    writing = progress("gpt", {"text": "Hi"}, ep.GptOptions(json_schema={}))
    assert passed(writing, PENDING, text='{"a') == []
    assert writing.start()[0] == {"text": "Hi"}
    assert passed(writing, DONE, text="{}") == [{"text": "{}"}] * 2


def test_a_second_voice_takes_the_sentences_that_are_left():
    def clip(text, rate):
        return clips.outputs(lipsync.analyse(ep.Audio(np.sin(np.arange(rate) / 9), rate), text))

    speaking = progress("tts", {"text": "  Go  on. Go on!"}, ep.TtsOptions())
    passed(speaking, PENDING, **clip("  Go  on.", 24_000))
    assert speaking.start()[0] == {"text": " Go on!"}
    (whole,) = passed(speaking, DONE, **clip(" Go on!", 16_000))
    assert "".join(word.text for word in whole["words"]) == "  Go  on. Go on!"
    assert (whole["audio"].seconds, whole["words"][2].start_s, len(whole["mouth"])) == (2, 1, 201)


@pytest.mark.parametrize("source", ["microphone", "chunks", "file"])
def test_a_second_listener_hears_from_the_end_of_the_last_phrase(source):
    hearing = progress("asr", {}, ep.AsrOptions())
    second = ("push", ep.Audio(np.zeros(8000), 8000))
    for packet in {"microphone": [("follow", 100)], "chunks": [second] * 4, "file": [("push", "a file")]}[source]:
        hearing.sent(packet)
    passed(hearing, PENDING, text="One.", speech_end_s=1.5)
    packets = hearing.start()[2]
    if source == "file":
        assert passed(hearing, PENDING, text="Won.", speech_end_s=1.53) == []
    elif source == "chunks":
        assert [chunk.seconds for _, chunk in packets] == [0.5, 1, 1]
    else:
        assert packets == [("follow", 24_100)]
    end_s = 3.5 if source == "file" else 2.0
    assert passed(hearing, PENDING, text="Two.", speech_end_s=end_s) == [{"text": " Two.", "speech_end_s": 3.5}]
    assert passed(hearing, DONE, text="Two.", speech_end_s=end_s) == [{"text": "One. Two.", "speech_end_s": 3.5}]


SEQUELS = [
    ("A sword costs", "A sword costs 40 gold.", False, " 40 gold."),
    ("A sword costs", '"Aye, a sword costs 40 gold."', False, ' 40 gold."'),
    ("A sword co", "A sword costs 40.", False, "sts 40."),
    ("Well, ", "well. Go away.", False, "Go away."),
    ("No.", "No. Never.", False, " Never."),
    ("No.", "No.", False, ""),
    ("A sword costs", "40 gold.", False, " 40 gold."),
    (
        "A sword costs",
        "That is forty gold, and cheap at the price.",
        False,
        "… That is forty gold, and cheap at the price.",
    ),
    ("A sword costs", "40 gold, A", False, " 40 gold, A"),
    ("검은", "검은 40골드다.", False, " 40골드다."),
    ("A sword costs", " 40 gold.", True, " 40 gold."),
    ("A sword costs", "A sword costs 40 gold.", True, " 40 gold."),
]


@given(st.sampled_from(SEQUELS), st.sets(st.integers(1, 40)))
def test_an_opening_is_never_repeated_however_the_reply_is_cut(case, cuts):
    opening, reply, continues, rest = case
    sequel = PrefillStripper(opening, continues=continues)
    shown = [sequel.feed(reply[start:end]) for start, end in itertools.pairwise([0, *sorted(cuts), 99])]
    assert "".join(shown) + sequel.feed("", last=True) == rest


def test_a_long_talk_loses_its_oldest_exchanges_and_a_long_line_its_middle():
    history = [{"role": role, "content": f"{turn:02} " * 10} for turn in range(50) for role in ("user", "assistant")]
    messages, dropped = conversation({"system": "S", "history": history, "text": "Hi"}, 100, continues=False)
    assert messages[1:-1] == history[dropped:] == history[-8:]
    (message,), _ = conversation({"text": "start" + "한" * 999 + "end"}, 100, continues=False)
    assert (message["content"][:5], message["content"][-3:], len(message["content"]) < 110) == ("start", "end", True)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), (" 0.5", 0.5), ("Thu, 01 Jan 1970 00:01:00 GMT", 50), ("9" * 400, 3600), ("-1", None), ("nan", None)],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert faults.retry_after_s(header, now=10) == seconds
