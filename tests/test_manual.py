"""The manual's code runs, its links lead somewhere, and it names all that is exported."""

import ast
import os
import re
import shutil
from pathlib import Path

import pytest
from manual_page import blocks
from support import python

import engine_plugin as ep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, room, speak, tmp_path):
    shutil.copy(speak("How much is a sword?"), tmp_path / "line.wav")
    done = python(ROOT / "tests/manual_page.py", page, cwd=tmp_path, env={**os.environ, "SDL_VIDEODRIVER": "dummy"})
    assert done.returncode == 0, done.stderr


def test_fragments_parse_and_use_names_that_exist():
    for page in PAGES:
        for block in blocks(page, "py"):
            ast.parse(block, page)
        assert set(re.findall(r"\bep\.(\w+)", page.read_text(encoding="utf-8"))) <= set(ep.__all__), page


def test_every_link_leads_to_a_file_and_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page_and_the_manual_every_public_name():
    readme, manual = PAGES[0].read_text(encoding="utf-8"), "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [name for name in ep.__all__ if not re.search(rf"[`.]{name}\b", manual)] == []
