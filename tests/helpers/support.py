"""Helpers that several test files use."""

import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

import engine_plugin as ep

HELPERS = Path(__file__).parent
ROOT = HELPERS.parents[1]
STORED = ROOT / "tests" / "stored"
"""Files that the first release wrote."""

ASR, GPT, VOICE = "whisper-tiny", "smollm2-135m", "en_US-ljspeech-medium"
JUDGE = "smollm2-1.7b-q4"
"""The smallest that is trusted to act unasked."""
STORY = "Tell me a very long story about a dragon."
PATIENCE_S = 120
"""Only there to end a hang. No test is about speed."""


def pump(ai, until, work=None):
    """Run frames until `until()` holds."""
    deadline = time.monotonic() + PATIENCE_S
    while not until():
        assert time.monotonic() < deadline, "It never happened."
        ai.begin_frame()
        if work:
            work()
        ai.end_frame()
        time.sleep(0.01)


def pump_for(ai, seconds, work=None):
    end = time.monotonic() + seconds
    pump(ai, lambda: time.monotonic() > end, work)


def finish(ai, turn):
    pump(ai, lambda: turn.done)
    return turn


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def record(source, *kinds):
    events = []
    for kind in kinds:
        source.on(kind, events.append)
    return events


def words(text):
    return " ".join(re.findall(r"[\w']+", text.lower()))


def greedy(max_tokens, **more):
    return ep.GptOptions(max_tokens=max_tokens, temperature=0, **more)


def worker(instance):
    return psutil.Process(eventually(lambda: instance._runner.process.pid))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S * 2, **options)


def command(*arguments, **options):
    return python("-m", "engine_plugin.cli", *arguments, **options)
