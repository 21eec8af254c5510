import pytest
from samples import FILE, LORE
from support import GPT, command

import engine_plugin as ep
from engine_plugin.characters.character import read_character
from engine_plugin.characters.facts import passages


@pytest.fixture
def write(tmp_path):
    def write(text=FILE, encoding="utf-8", newline="\n"):
        (tmp_path / "лор.md").write_text(LORE, "utf-8" if encoding == "cp1252" else encoding, newline=newline)
        (tmp_path / "zoë.toml").write_text(text, encoding, "replace", newline)
        return tmp_path / "zoë.toml"

    return write


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_and_its_lore_are_read_however_they_were_saved(write, encoding, newline):
    character = read_character(write(FILE, encoding, newline))
    assert character.name == "Zoë"
    assert character.knows == [
        "A loaf costs 3 coins.",
        "The river is called the Senn. It floods in spring.",
        "Mr. Holt keeps the bridge.",
        "Market is on Monday",
        "Wolves are rare",
    ]
    assert character.secrets == [("The key is under the oven.", "trusted"), ("The miller cheats.", "drunk")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("persona =", "personna =", r"line 3, key 'personna'.*Did you mean 'persona'"),
        ('persona = "A cheerful baker."\n', "", r"line 1, key 'persona': It is missing"),
        ('"A loaf costs 3 coins."', "3", r"line 4, key 'knows'.*must be a str"),
        ('"A cheerful baker."', "“A cheerful baker.”", r"line 3, key 'persona'.*straight"),
        ("лор.md", "missing.md", r"line 7, key 'lore'.*missing.md does not exist"),
        ('when = "drunk"', "when = 2", r"line 15, key 'when'"),
        ('when = "drunk"', "", r"line 13, key 'when': It is missing"),
        ('when = "drunk"', 'when = "drunk"\nspeed = 1.1', r"line 16, key 'speed'.*above the first"),
        ('["bake me a cake"]', "5", r"line 18, key 'bake'"),
        ("format = 1", "format = 2\nmood = 1", r"line 1, key 'format'.*newer release"),
        ("format = 1", 'language = "english"', r"line 1, key 'language'"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_key(write, old, new, message):
    with pytest.raises(ep.InputError, match=rf"zoë.toml, {message}"):
        read_character(write(FILE.replace(old, new)))


def test_a_legacy_encoding_is_named(write):
    with pytest.raises(ep.InputError, match="Save it as UTF-8"):
        read_character(write(encoding="cp1252"))


def test_one_fact_a_line_needs_no_full_stops():
    assert list(passages("The well is dry\nThe inn is full\n")) == ["The well is dry", "The inn is full"]


def test_chat_answers_each_line_and_shows_actions(write):
    done = command("chat", write(), "--gpt", GPT, input="Who are you?\n/flag trusted\nPlease bake me a cake.\n")
    assert done.returncode == 0, done.stderr
    first, second = done.stdout.splitlines()
    assert first.startswith("Zoë: I am Zoë,")
    assert second.startswith("Zoë: [bake] ")
    assert "Flags: trusted" in done.stderr
