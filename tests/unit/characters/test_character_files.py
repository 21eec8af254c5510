import dataclasses
import json
import os

import pytest
from samples import FILE, LORE
from support import STORED

import engine_plugin as ep
from engine_plugin.characters.character import read_character
from engine_plugin.cli import main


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
    assert list(character.facts) == [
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
        ('"A loaf costs 3 coins."', "3", r"line 4, key 'knows'.*must be text"),
        ('"A cheerful baker."', "“A cheerful baker.”", r"line 3, key 'persona'.*straight"),
        ("лор.md", "missing.md", r"line 7, key 'lore'.*missing.md does not exist"),
        ('when = "drunk"', "when = 2", r"line 15, key 'when'"),
        ('when = "drunk"', "", r"line 13, key 'when': It is missing"),
        ('when = "drunk"', 'when = "drunk"\nspeed = 1.1', r"line 16, key 'speed'.*above the first"),
        ('["bake me a cake"]', "5", r"line 18, key 'bake'"),
        ("format = 1", "format = 2\nmood = 1", r"line 1, key 'format'.*newer release"),
        ("format = 1", "speed = 9", r"line 1, key 'speed'.*at most 4"),
        ("format = 1", 'improvises = "yes"', r"line 1, key 'improvises'.*without quotes"),
        ("format = 1", 'examples = ["Hi"]', r"line 1, key 'examples'"),
        ('when = "trusted"', "", r"line 9, key 'when': It is missing"),
        ("format = 1", 'language = "english"', r"line 1, key 'language'"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_key(write, old, new, message):
    with pytest.raises(ep.InputError, match=rf"zoë.toml, {message}"):
        read_character(write(FILE.replace(old, new)))


def test_a_legacy_encoding_is_named(write):
    with pytest.raises(ep.InputError, match="Save it as UTF-8"):
        read_character(write(encoding="cp1252"))


@pytest.mark.parametrize("lore", ["../diary.txt", r"..\diary.txt", "{folder}/diary.txt", "link.txt"])
def test_a_character_file_cannot_read_outside_its_folder(tmp_path, lore):
    (tmp_path / "diary.txt").write_text("A secret.")
    (mod := tmp_path / "mod").mkdir()
    (mod / "link.txt").symlink_to(tmp_path / "diary.txt")
    (mod / "a.toml").write_text(f"name = 'A'\npersona = 'B'\nlore = ['{lore.format(folder=tmp_path)}']")
    with pytest.raises(ep.InputError, match=r"line 3, key 'lore'.*is outside"):
        read_character(mod / "a.toml")


def test_a_character_file_cannot_name_a_server_or_wait_on_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe.md")
    for line, cause in (("lore = ['pipe.md']", "is a device or a pipe"), (r"voice = '\\a\b.onnx'", "on this computer")):
        (tmp_path / "a.toml").write_text(f"name = 'A'\npersona = 'B'\n{line}")
        with pytest.raises(ep.InputError, match=cause):
            read_character(tmp_path / "a.toml")


def test_check_prints_what_the_file_holds(write, capsys):
    assert main(["chat", str(write()), "--check"]) == 0
    assert "'Market is on Monday', 'Wolves are rare'" in capsys.readouterr().out


def test_a_file_from_the_first_release_gives_what_it_gave_then():
    """The JSON is what that release read from it. The keys of the facts are what its saves refer to."""
    character = read_character(STORED / "character-1.toml")
    fields = dataclasses.asdict(character) | {"knows": list(character.facts)}
    fields["actions"] = {name: action.examples for name, action in character.actions.items()}
    del fields["lore"]
    assert not any(fields.pop(name) for name in ("manner", "private", "state", "triggers"))
    assert json.loads(json.dumps(fields)) == json.loads((STORED / "character-1.json").read_bytes())
