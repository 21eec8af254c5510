"""What is past a limit is refused at once, in words that give the limit, and nothing is lost."""

import io
import itertools
import os
import re

import numpy as np
import pytest
import soundfile
from support import ROOT

import engine_plugin as ep
from engine_plugin.audio.signal import decode
from engine_plugin.characters.facts import Facts, FactStore
from engine_plugin.characters.lore_files import Note, facts_in
from engine_plugin.core import checks, limits
from engine_plugin.core.audio import AudioFile
from engine_plugin.core.text_files import parse_toml, read_text
from engine_plugin.testing import ScriptedEngine


def refused(limit):
    return pytest.raises(ep.InputError, match=f"limit of {limit.most:,} {limit.unit}. {re.escape(limit.fix)}")


def test_a_text_is_taken_up_to_its_limit():
    text = "a" * limits.TEXT_CHARACTERS.most
    assert checks.text("text", text) == text
    with refused(limits.TEXT_CHARACTERS):
        checks.text("text", text + "a")


def test_a_list_that_never_ends_is_refused():
    with refused(limits.LIST_ITEMS):
        checks.texts("knows", itertools.repeat("A fact."))


@pytest.mark.parametrize(
    ("read", "limit"),
    [(AudioFile.read, limits.AUDIO_FILE_MB), (lambda file: read_text("lore file", file), limits.TEXT_FILE_MB)],
)
def test_a_large_file_or_a_device_is_refused_unread(tmp_path, read, limit):
    (file := tmp_path / "large").touch()
    os.truncate(file, limit.most * limits.MB + 1)
    with refused(limit):
        read(file)
    with pytest.raises(ep.InputError, match="is a device"):
        read("/dev/zero")


def test_a_long_recording_is_refused_by_its_shape_or_its_header():
    frames = limits.RECORDING_S.most * 8000 + 1
    with refused(limits.RECORDING_S):
        ep.Audio(np.broadcast_to(np.int16(0), frames), 8000)
    soundfile.write(file := io.BytesIO(), np.zeros(80_000), 8000, format="FLAC")
    data = file.getvalue()
    with refused(limits.RECORDING_S):
        next(decode.blocks(AudioFile("a.flac", data[:22] + frames.to_bytes(4, "big") + data[26:])))
    with refused(limits.PLAYED_LINE_S):
        decode.whole(ep.Audio(np.zeros(limits.PLAYED_LINE_S.most * 4000 + 1), 4000))


def test_deep_nesting_is_refused():
    assert parse_toml("It", "a." * 60 + "b = 1")
    with refused(limits.NESTING):
        parse_toml("It", "a." * 500_000 + "b = 1")
    with pytest.raises(ep.InputError, match="nested too deeply"):
        parse_toml("It", "a = " + "[" * 500_000)


def test_too_many_facts_are_refused_and_the_others_kept():
    facts = Facts(store := FactStore(bool, list), print)
    store._add_lore({str(number): "A fact." for number in range(limits.FACTS.most)}, None)
    with refused(limits.FACTS):
        facts.add("One more.")
    assert len(facts) == limits.FACTS.most


def test_too_much_lore_is_refused():
    with refused(limits.FACTS):
        facts_in([Note("\n".join(f"{number},x" for number in range(limits.FACTS.most + 2)), ".csv")])
    with refused(limits.LIST_ITEMS):
        facts_in([Note("- a\n" * (limits.LIST_ITEMS.most + 2), ".md")])


def test_a_full_queue_refuses_more_and_ends_all_that_it_took():
    results, options = [], ep.AsrOptions()
    with ScriptedEngine() as ai:
        npc, asr = ai.npc("Brom", "A blacksmith."), ai.create("asr")
        turns = [npc.tell("Hello.") for _ in range(limits.QUEUED_TURNS.most)]
        with refused(limits.QUEUED_TURNS):
            npc.tell("Hello.")
        for _ in range(limits.QUEUED_JOBS.most):
            asr.stream(results.append, options=options)
        with refused(limits.QUEUED_JOBS):
            asr.stream(results.append)
    assert all(turn.done for turn in turns)
    assert [result.state for result in results] == [ep.State.CANCELLED] * limits.QUEUED_JOBS.most


def test_the_manual_gives_every_limit():
    manual = (ROOT / "docs" / "reliability.md").read_text()
    every = [one for one in vars(limits).values() if isinstance(one, limits.Limit)]
    assert every
    assert [one for one in every if f"{one.most:,} {one.unit}" not in manual] == []
