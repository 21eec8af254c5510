"""Workers that are killed, that hang, and that never stop crashing."""

import contextlib
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator

import psutil

import engine_plugin as ep
from benchmarks.stress.harness import ASR, GPT, QUESTIONS, STORY, Books, Size, Usage, play, require, tally
from benchmarks.stress.turns import Talk


def kills(size: Size, chance: random.Random) -> Iterator[str]:
    books, victims, before = Books(), Counter[str](), None
    with ep.Engine(mode="compute", asr=ASR, gpt=GPT) as ai:
        talk = Talk(ai, books, chance)
        while size.goes_on(victims.total(), size.kills):
            feature = chance.choice(["gpt", "gpt", "asr", "tts", "embed"])
            uses = {"spoken": float(feature == "asr"), "voiced": float(feature == "tts")}
            talk.begin(**uses)
            play(ai, at_most_s=chance.uniform(0, 0.4))
            victims[feature] += send_signal(ai, feature, signal.SIGKILL)
            if chance.random() < 0.25 and victims.total() < size.kills:  # Again, while it is starting.
                play(ai, at_most_s=chance.uniform(0.05, 0.8))
                victims[feature] += send_signal(ai, feature, signal.SIGKILL)
            talk.settle()
            _, turn = talk.begin(**uses)
            talk.settle()
            require(turn.reply and not turn.error, f"No answer came after {feature} was killed: {turn.error}")
            if not before and size.kills // 5 <= victims.total() < size.kills // 2:
                before = victims.total(), _warm_usage(talk)
        require(all(isinstance(error, ep.WorkerError) for error in books.errors), f"Odd errors: {books.errors}")
        require(len(books.errors) == victims.total(), f"{len(books.errors)} errors told of {victims.total()} deaths.")
        yield f"{victims.total()} kills ({tally(victims)}), each reported once; turns: {tally(books.turns)}"
        if before:
            yield f"from kill {before[0]} to the end: {before[1].growth(_warm_usage(talk))}"


def hang(_: Size, chance: random.Random) -> Iterator[str]:
    books = Books()
    with books.watch(ep.Engine(asr=None, gpt=GPT)) as ai:
        npc = books.npc(ai, "Brom")
        books.turn(npc.tell(QUESTIONS[0]))
        books.settle(ai, npc)
        ai.budget_ms = 2  # So that it is still writing when it is stopped.
        stuck = books.turn(npc.tell(STORY))
        play(ai, lambda: stuck.reply)
        send_signal(ai, "gpt", signal.SIGSTOP)
        ai.budget_ms, began = None, time.monotonic()
        books.settle(ai, npc)
        noticed = time.monotonic() - began
        require("hung" in str(stuck.error), f"The turn ended with {stuck.error!r}.")
        turn = books.turn(npc.tell(chance.choice(QUESTIONS)))
        books.settle(ai, npc)
        require(turn.reply, f"No answer came afterwards: {turn.error}")
        yield f"noticed after {noticed:.0f} s, and the next line was answered"


def crashes(_: Size, chance: random.Random) -> Iterator[str]:
    books, deaths = Books(), 0
    with books.watch(ep.Engine(asr=None, gpt=GPT)) as ai:
        npc = books.npc(ai, "Brom")
        turn = books.turn(npc.tell(STORY))
        while not turn.done:
            deaths += send_signal(ai, "gpt", signal.SIGABRT)
            play(ai, at_most_s=chance.uniform(0.02, 0.1))
        later = books.turn(npc.tell(STORY))
        books.settle(ai, npc)
        for error in (turn.error, later.error):
            require("keeps dying" in str(error) and "Abort" in str(error), f"The reason given was {error!r}.")
        require(not send_signal(ai, "gpt", signal.SIGABRT), "It was started again.")
        yield f"given up on after {deaths} deaths: {later.error}"


def send_signal(ai: ep.Engine, feature: str, number: signal.Signals) -> bool:
    """Whether there was such a worker. Returns once a deadly signal has taken effect."""
    for pid in [one.process.pid for one in ai._runtime.workers if one.spec.feature == feature and one.process.pid]:
        with contextlib.suppress(psutil.NoSuchProcess):
            (process := psutil.Process(pid)).send_signal(number)
            play(ai, lambda process=process: number == signal.SIGSTOP or not process.is_running())  # type: ignore[misc]
            return True
    return False


def _warm_usage(talk: Talk) -> Usage:
    """A worker that has just started is smaller than one that has worked, so each gets some work first."""
    for voiced in (0, 1):
        talk.begin(spoken=1, voiced=voiced)
        talk.settle()
    return Usage.of(talk.ai)
