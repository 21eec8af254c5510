"""Real parts for the tests: the smallest models, a synthesised voice, a sound server and a display."""

import dataclasses
import functools
import os
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import settings
from support import ASR, GPT, VOICE, pump

import engine_plugin as ep
from benchmarks.room import Room
from engine_plugin.backends.piper.voice import VoiceModel
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.models import download
from engine_plugin.models.repository import Repository
from engine_plugin.turn import output, prompt

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl+C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--need-card", action="store_true", help="fail, and do not skip, if llama.cpp finds no card")


@pytest.fixture(scope="session", autouse=True)
def repeatable():
    """A character's words and voice are drawn at random. An unlucky draw must not fail a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prompt, "LOCAL", dataclasses.replace(prompt.LOCAL, seed=1))
        patch.setattr(output, "TtsOptions", functools.partial(ep.TtsOptions, variation=0))
        yield


@pytest.fixture(scope="session")
def weights():
    """A model's path by its name. It is fetched only when asked for, so the tests for a card run with no network."""

    class OnDemand:
        def __getitem__(self, name):
            return download.pull(Repository(), Repository().find(name), lambda *_: None)

    return OnDemand()


@pytest.fixture(scope="session")
def speak(tmp_path_factory, weights):
    """Turns text into a WAV file. The voice's noise is off, so every run hears the same sound."""
    voice = VoiceModel(weights[VOICE], 1)
    folder, made = tmp_path_factory.mktemp("speech"), {}

    def speak(text):
        if text not in made:
            options = ep.TtsOptions(variation=0, speed=0.9)
            sentences = SentenceSplitter().sentences(text, last=True)
            samples = np.concatenate([voice.speak(voice.phonemes(one), options)[0] for one in sentences])
            made[text] = folder / f"{len(made)}.wav"
            soundfile.write(made[text], 0.7 * samples / np.abs(samples).max(), voice.rate)
        return made[text]

    return speak


@pytest.fixture(scope="module")
def shared():
    with ep.Engine(asr=ASR, gpt=GPT) as ai:
        yield ai


@pytest.fixture
def ai(shared):
    """One engine serves a whole file, as its models take seconds to load. It is left with no work."""
    yield shared
    shared.fps, shared.mode, shared.budget_ms = 60, "balance", None
    pump(shared, lambda: not shared.stats.jobs)


@pytest.fixture
def prompts(ai, monkeypatch):
    """The (inputs, options) of every job sent to the characters' language model."""
    supervisor, sent = ai._npc_manager._share().gpt._runner, []
    submit = supervisor.submit
    monkeypatch.setattr(supervisor, "submit", lambda job: sent.append((job.inputs, job.options)) or submit(job))
    return sent


@pytest.fixture
def own():
    """An engine for a test that breaks or closes it."""
    with ep.Engine(asr=ASR, gpt=GPT) as ai:
        yield ai


@pytest.fixture
def room(monkeypatch):
    with Room() as room:
        for name, value in room.environment.items():
            monkeypatch.setenv(name, value)
        yield room


@pytest.fixture
def display(monkeypatch):
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "1024x640x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL) as server, os.fdopen(read) as number:
        os.close(write)
        monkeypatch.setenv("DISPLAY", f":{number.readline().strip()}")
        yield
        server.terminate()
