"""The manual's code runs, its links lead somewhere, and its reference has all that is public."""

import re

import pytest
from manual_page import NEED_MODELS, PAGES, blocks, run
from support import ROOT

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine
from scripts import reference

SCRIPTED = [page for page in PAGES if blocks(page, "python") and page not in NEED_MODELS]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def sections():
    return reference.sections()


@pytest.mark.parametrize("page", SCRIPTED, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(page, ScriptedEngine) == []


def test_no_code_is_kept_from_the_tests():
    assert [page.name for page in PAGES if blocks(page, "py")] == []


def test_the_character_file_and_the_model_card_load(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "village.md").write_text("The mill burnt down.")
    for page, file in (("characters.md", "brom.toml"), ("models.md", "models/mine.toml")):
        (tmp_path / file).write_text(*blocks(ROOT / "docs" / page, "toml"))
    with ScriptedEngine(model_dirs=[tmp_path / "models"]) as ai:
        assert "The mill burnt down." in ai.load_npc(tmp_path / "brom.toml").facts
        assert {model.url for model in ai.models(model="my-model")} == {None, "https://host/v1"}


def test_the_text_uses_names_that_exist():
    with ScriptedEngine() as ai:
        owners = {"ep": ep, "ai": ai, **dict.fromkeys(("npc", "brom"), ai.npc("Brom", "")), **reference.MODULES}
        for page in PAGES:
            used = re.findall(rf"`@?({'|'.join(owners)})\.(\w+)", prose(page))
            assert [f"{owner}.{name}" for owner, name in used if not hasattr(owners[owner], name)] == [], page


def test_every_link_leads_to_a_file_and_heading():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_source_names_pages_that_exist():
    named = {(file, name) for file in ROOT.glob("engine_plugin/**/*.py") for name in pages_in(file)}
    assert named
    assert sorted(f"{file.name}: {name}" for file, name in named if not (ROOT / name).exists()) == []


def pages_in(file):
    return re.findall(r"docs/\w+\.md", file.read_text(encoding="utf-8"))


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_each_message_that_troubleshooting_quotes_is_in_the_source():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "engine_plugin").rglob("*.py"))
    symptoms = re.findall(r"^\| (.*?) \|", prose(ROOT / "docs/reliability.md"), re.MULTILINE)
    quoted = [text for one in symptoms for text in re.findall(r'"(.*?)"', one)]
    assert quoted
    assert [text for text in quoted if text not in source] == []


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "Run python scripts/reference.py."


def test_every_public_name_has_a_docstring(sections):
    bare = [f"{title}: {entry.name}" for title, entries in sections.items() for entry in entries if not entry.doc]
    assert bare == []


def test_the_reference_has_every_member_of_what_a_game_gets(sections):
    """The script reads the source and follows annotations. This looks at live objects."""
    with ScriptedEngine() as ai:
        npc, gpt = ai.npc("Brom", ""), ai.create("gpt")
        turn = ai.finish(npc.tell("Hello."))
        objects = [ai.microphone, ai.speaker, ai.gpu, ai.stats, ai.converse([npc, ai.npc("Mira", "")], "rain")]
        objects += [npc, npc.voice, npc.face, npc.facts, npc.stages, turn, turn.why, gpt, gpt.inputs[0], ep.Chat(gpt)]
        for one in objects:
            entries = [entry for kind in type(one).__mro__ for entry in sections.get(kind.__name__, [])[1:]]
            listed = {re.match(r"\w+", entry.name)[0] for entry in entries}
            assert {name for name in dir(one) if not name.startswith("_")} <= listed
    assert {"Device", "GpuArray", "Kernel", "Placement", "SharedResource"} <= sections.keys()
