"""Damaged forms of good files. Each parser either reads one or raises an ep.Error. FUZZ_ROUNDS=50000 digs deeper."""

import io
import json
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from test_character_files import FILE, LORE
from test_profiler import stored

import engine_plugin as ep
from engine_plugin.audio import decode
from engine_plugin.core.audio import AudioFile
from engine_plugin.core.clauses import MAX_SENTENCE, Clauses
from engine_plugin.dialogue import saves
from engine_plugin.dialogue.character import read_character
from engine_plugin.dialogue.facts import Facts
from engine_plugin.dialogue.speech import Speech
from engine_plugin.models import manifest, nvigi
from engine_plugin.models.card import read_card
from engine_plugin.profiler import analysis, recording, text

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
CARD = (Path(__file__).parents[1] / "models" / "smollm2-360m.toml").read_text()
GUID = "{D5E8DEB3-28C2-4B9E-9412-B9A012B23584}"

VALUE = re.compile(rb'(?<=[=:\[,] )(?:"[^"\n]*"|\[[^\[\]]*\]|\{[^{}]*\}|[\w.-]+)|(?<=\[)(?:"[^"\n]*"|[\w.-]+)')
ODD_VALUES = [
    *["0", "-1", "1.5", "1e999", "nan", "NaN", "-Infinity", "9" * 400, "0x" + "f" * 5000, "true", "null", "1979-05-27"],
    *["[]", "[[]]", "[{}]", "[1]", '[""]', "{}", '{"a": 1}', "{a = 1}", "[" * 2000 + "]" * 2000],
    *['""', '" "', '"."', '"../x"', '"/etc/hostname"', r'"..\\x"', r'"\u0000"', r'"\ud800"', '"~x/y"', '"C:x"'],
    '"' + "é" * 300 + '"',
]
MARKS = [
    *"\n \t.!?,\"'*#<>|()[]{}=:-…。\u0301\u2028🙂",
    "<think>",
    "</think>",
    "<!--",
    "-->",
    "Player",
    "Mr",
    "a",
    "B",
    "3",
]


def damaged(data, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, values = chance.randrange(len(data) + 1), list(VALUE.finditer(data))
        end = at + chance.choice([0, 1, 4, 40, len(data)])
        if values and chance.random() < 0.75:
            (at, end), new = chance.choice(values).span(), chance.choice(ODD_VALUES).encode()
        else:
            new = chance.choice([b"", chance.choice(MARKS).encode(), chance.randbytes(2), data[at:end] * 2])
        data = data[:at] + new + data[end:]
    return data


def inside(folder, *paths):
    assert all(Path(os.path.normpath(path)).is_relative_to(folder) for path in paths if path)


def card(file):
    found = read_card(file)
    inside(file.parent, found.weights, file.parent / found.name)
    inside(file.parent, *(file.parent / name for source in found.sources for name in source.files))


def model_manifest(file):
    if not (found := manifest.read(file.parent)):
        raise ep.ModelError("It counts as not downloaded.")
    inside(file.parent, found.entry, *found.sizes, *found.sha256)
    found.own_card()


def nvigi_card(file):
    for found in nvigi.scan(file.parents[2]):
        inside(file.parent, found.weights)


def character(file):
    found = read_character(file)
    assert all(isinstance(one, str) for one in (found.name, found.persona, *found.knows, *found.terms))


def lore(file):
    (facts := Facts()).read(file)
    assert all(fact == fact.strip() != "" for fact in facts)


def save(file):
    try:
        state = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        state = None  # The game parses its own save file.
    exchanges, changes = saves.read_character(state, "Brom")
    (facts := Facts(["Old."])).load(changes)
    json.dumps(saves.character("Brom", exchanges, facts.save()), ensure_ascii=False).encode()


def profile(file):
    text.render(analysis.summarise(recording.load(file)))


TURN = {"npc": "Brom", "heard": "Hi", "reply": "Aye", "start_ms": 0, "timings": {"first_word_ms": 90}}
FILES = {
    card: ("a.toml", CARD),
    model_manifest: (
        "manifest.json",
        {"format": 1, "guid": GUID, "entry": "m", "sizes": {"m": 1}, "sha256": {"m": "0"}, "pin": "a", "card": {}},
    ),
    nvigi_card: (
        f"nvigi.plugin.gpt.ggml/{GUID}/nvigi.model.config.json",
        {"name": "a", "vram": 900, "context_size": 2048, "weights": "m.gguf", "prompt_template": ["<u>", "$user"]},
    ),
    character: ("a.toml", f'voice = "a.onnx"\nspeed = 1.0\nimprovises = true\nlanguage = "en"\n{FILE}'),
    lore: ("a.md", LORE),
    save: ("a.json", saves.character("Brom", [("Hi.", "Aye.")], {"format": 1, "set": {"a": "B."}, "removed": ["C"]})),
    profile: ("a.json", stored([10, 30], turns=[TURN])),
}


def outcomes(read, mutants):
    """Whether each was read. Any other exception fails the test, and shows the input."""
    for data in mutants:
        try:
            read(data)
        except ep.Error:
            yield False
        except Exception as error:
            error.add_note(repr(re.sub(rb"(.)\1{20,}", rb"\1...", data)[:2000]))
            raise
        else:
            yield True


@pytest.mark.parametrize("parser", FILES)
def test_a_damaged_file_is_read_or_refused(parser, tmp_path):
    name, content = FILES[parser]
    good, chance = (content if isinstance(content, str) else json.dumps(content)).encode(), random.Random(0)
    (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "лор.md").write_text(LORE)
    mutants = [good, *(damaged(good, chance) for _ in range(ROUNDS))]
    first, *rest = outcomes(lambda data: (file.write_bytes(data), parser(file)), mutants)
    assert (first, set(rest)) == (True, {True, False})


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "FLAC", "OGG", "MP3"])
def test_a_damaged_audio_header_is_read_or_refused(kind):
    soundfile.write(file := io.BytesIO(), np.sin(np.arange(2000) / 5) / 2, 16_000, format=kind)
    good, chance = file.getvalue(), random.Random(0)

    def mutant():
        at, new = (
            chance.randrange(110),
            chance.choice([chance.randbytes(1), bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f"]),
        )
        return (good[:at] + new + good[at + len(new) :])[: chance.choice([None, None, None, chance.randrange(200)])]

    def read(data):
        assert np.isfinite(decode.whole(AudioFile("a", data)).samples).all()

    assert set(outcomes(read, [good, *(mutant() for _ in range(ROUNDS // 3))])) == {True, False}


def test_odd_text_loses_nothing_in_the_splitter_and_passes_the_filter_the_same_however_it_is_cut():
    chance = random.Random(0)
    for _ in range(ROUNDS):
        pieces = chance.choices(MARKS, k=chance.choice([5, 30, 300]))
        written, clauses, whole, cut = "".join(pieces), Clauses(), Speech("B"), Speech("B")
        sentences = [one for piece in pieces for one in clauses.sentences(piece)]
        assert "".join(sentences) + clauses.held == written
        assert all(len(one) <= MAX_SENTENCE + 1 for one in sentences)
        said = whole.feed(written, last=True)
        assert "".join(map(cut.feed, pieces)) + cut.feed("", last=True) == said, written
