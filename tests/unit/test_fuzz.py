"""Damaged forms of good files. Each parser either reads one or raises an ep.Error. FUZZ_ROUNDS=50000 digs deeper."""

import asyncio
import io
import json
import os
import random
import re
from pathlib import Path
from typing import Literal

import httpx
import numpy as np
import pytest
import soundfile
from onnx import TensorProto, helper
from samples import FILE, LORE, stored
from support import ROOT

import engine_plugin as ep
from engine_plugin.audio.signal import decode
from engine_plugin.backends import onnx_slots
from engine_plugin.backends.cloud.faults import RequestFailure
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.backends.llama import schema, session_file
from engine_plugin.characters.character import read_character
from engine_plugin.characters.facts import Facts, FactStore
from engine_plugin.cli.scenarios.file import read_scenario
from engine_plugin.core.audio import AudioFile
from engine_plugin.core.clauses import MAX_SENTENCE, SentenceSplitter
from engine_plugin.models import manifest, nvigi
from engine_plugin.models.card import read_card
from engine_plugin.profiler import recording, text
from engine_plugin.testing import ScriptedEngine
from engine_plugin.turn.speech_filter import SpeechFilter

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
CARD = (ROOT / "models" / "smollm2-360m.toml").read_text()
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
    assert all(Path(os.path.normpath(folder / path)).is_relative_to(folder) for path in paths if path)


def card(file):
    found = read_card(file)
    inside(file.parent, found.weights, found.name)
    inside(file.parent, *(name for source in found.sources for name in source.files))


def model_manifest(file):
    if not (found := manifest.read(file.parent)):
        raise ep.ModelError("It counts as not downloaded.")
    inside(file.parent, found.entry, *found.sizes, *found.sha256)


def nvigi_card(file):
    for found in nvigi.scan(file.parents[2]):
        inside(file.parent, found.weights)


def character(file):
    found = read_character(file)
    assert all(isinstance(one, str) for one in (found.name, found.persona, *found.facts, *found.terms))


def lore(file):
    (facts := Facts(FactStore(bool, lambda _: None), print)).read(file)
    assert all(fact == fact.strip() != "" for fact in facts)


def parsed(file):
    """As the game parses its own file."""
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        raise ep.InputError("It is not JSON.") from None


def save(file):
    with ScriptedEngine() as ai:
        brom = ai.npc("Brom", "A smith.", ["Old."])
        brom.action("wave", name="wave")(lambda n=1: None)
        ai.load(parsed(file))
        json.dumps(ai.save(), ensure_ascii=False).encode()
        assert ai.finish(brom.tell("Yes.")).error is None


def scenario(file):
    read_scenario(file)


def chat(file):
    with ScriptedEngine() as ai:
        (talk := ep.Chat(ai.create("gpt"))).load(parsed(file))
        talk.evaluate("Hi.")
        json.dumps(talk.save())


def json_schema(file):
    if (shape := ep.GptOptions(json_schema=parsed(file)).json_schema) is not None:
        assert schema.to_grammar(shape).startswith("start: ")


def profile(file):
    text.render(recording.load(file))


TURN = {"npc": "Brom", "heard": "Hi", "reply": "Aye", "start_ms": 0, "timings": {"first_word_ms": 90}}
HISTORY = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Aye."}]
SHAPE = {
    "type": "object",
    "required": ["a"],
    "properties": {
        "a": {"type": "number", "minimum": -1, "exclusiveMaximum": 20},
        "b": {"type": "array", "items": {"$ref": "#/$defs/c"}, "minItems": 1, "maxItems": 3},
    },
    "$defs": {"c": {"anyOf": [{"enum": ["x", 1]}, {"type": ["string", "null"], "maxLength": 5}]}},
}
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
    save: ("a.json", json.loads((ROOT / "tests" / "helpers" / "saved_game.json").read_bytes())),
    scenario: ("a.toml", (ROOT / "examples" / "detective" / "scenario.toml").read_text("utf-8")),
    chat: ("a.json", {"format": 1, "system": "Be brief.", "history": HISTORY, "dropped": 0}),
    json_schema: ("a.json", SHAPE),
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


def with_a_bad_header(good, chance):
    at, new = chance.randrange(110), chance.choice([chance.randbytes(1), bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f"])
    return (good[:at] + new + good[at + len(new) :])[: chance.choice([None, None, None, chance.randrange(200)])]


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "FLAC", "OGG", "MP3"])
def test_a_damaged_audio_header_is_read_or_refused(kind):
    soundfile.write(file := io.BytesIO(), np.sin(np.arange(2000) / 5) / 2, 16_000, format=kind)
    good, chance = file.getvalue(), random.Random(0)

    def read(data):
        assert np.isfinite(decode.whole(AudioFile("a", data)).samples).all()

    assert set(outcomes(read, [good, *(with_a_bad_header(good, chance) for _ in range(ROUNDS // 3))])) == {True, False}


def onnx_model(file):
    given, made = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3]) for name in "xy")
    weights = helper.make_tensor("w", TensorProto.FLOAT, [1], [2.0])
    graph = helper.make_graph([helper.make_node("Mul", ["x", "w"], ["y"])], "g", [given], [made], [weights])
    file.write_bytes(helper.make_model(graph).SerializeToString())
    return lambda: onnx_slots.slots(file)


def session(file):
    session_file.write(file, bytes(32), ([1, 2, 3], bytes(range(80))))
    return lambda: session_file.read(file, bytes(32))


@pytest.mark.parametrize("write", [onnx_model, session])
def test_a_damaged_binary_file_is_read_or_refused(write, tmp_path):
    read, chance = write(file := tmp_path / "a"), random.Random(0)
    good = file.read_bytes()
    mutants = [good, *(with_a_bad_header(good, chance) for _ in range(ROUNDS))]
    first, *rest = outcomes(lambda data: (file.write_bytes(data), read()), mutants)
    assert (first, set(rest)) == (True, {True, False})


def test_a_damaged_event_stream_gives_the_same_events_or_fault_however_it_is_cut():
    async def read(data, size):
        async def chunks():
            for at in range(0, len(data), size):
                yield data[at : at + size]

        events = []
        try:
            async for event in HttpReply(httpx.Response(200, content=chunks()), 60, 60, 1).events():
                events.append(repr(event))
        except RequestFailure as fault:
            events.append(fault.what)
        return events

    good = ': hi\r\n\r\ndata: {"a": "é🙂", "b": [1]}\r\n\r\ndata: {"a":\ndata: 2}\n\ndata: [DONE]\n\n'.encode()
    chance = random.Random(0)
    assert asyncio.run(read(good, 1)) == ["{'a': 'é🙂', 'b': [1]}", "{'a': 2}"]
    for data in (damaged(good, chance) for _ in range(ROUNDS // 3)):
        assert asyncio.run(read(data, chance.randint(1, 9))) == asyncio.run(read(data, len(data) + 1)), data


@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "ja"])
def test_any_line_from_the_player_gets_a_turn_that_ends_well(language):
    said = "sell me buy call the horse sword shield two thousand and a half minus 1e9 ½ ² not it what is dos zwei deux"
    chance, vocabulary = random.Random(0), [*MARKS, *(f" {word}" for word in said.split() * 3), "9" * 5000]
    with ScriptedEngine(fps=2, language=language) as ai:
        brom, errors = ai.npc("Brom", "A smith.", knows=["A sword costs 40 gold."]), []
        ai.on("error", errors.append)

        @brom.action("sell me two swords")
        def sell(item: Literal["sword", "shield"], count: int, price: float = 1, now: bool = False):
            assert (item in ("sword", "shield"), count >= 0, price >= 0) == (True, True, True)

        @brom.action("call the horse {name}")
        def call(name: str):
            assert name.strip()

        for _ in range(ROUNDS // 6):
            line = "".join(chance.choices(vocabulary, k=chance.choice([1, 3, 6, 40])))
            assert (ai.finish(brom.tell(line)).error, errors) == (None, []), line


def test_odd_text_loses_nothing_in_the_splitter_and_passes_the_filter_the_same_however_it_is_cut():
    chance = random.Random(0)
    for _ in range(ROUNDS):
        pieces = chance.choices(MARKS, k=chance.choice([5, 30, 300]))
        written, clauses, whole, cut = "".join(pieces), SentenceSplitter(), SpeechFilter("B"), SpeechFilter("B")
        sentences = [one for piece in pieces for one in clauses.sentences(piece)]
        assert "".join(sentences) + clauses.held == written
        assert all(len(one) <= MAX_SENTENCE + 1 for one in sentences)
        said = whole.feed(written, last=True)
        assert [*(one for piece in pieces for one in cut.feed(piece)), *cut.feed("", last=True)] == said, written
