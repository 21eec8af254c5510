"""The manual's code runs, its links lead somewhere, and it names all that is exported."""

import ast
import inspect
import os
import re
import shutil

import pytest
from manual_page import blocks
from support import HELPERS, ROOT, python

import engine_plugin as ep
from engine_plugin import graph, hosts, testing
from engine_plugin.core.slots import Slot
from engine_plugin.gpu.array import GpuArray
from engine_plugin.gpu.kernel import Kernel
from engine_plugin.gpu.sharing import SharedResource
from engine_plugin.inference.gpu import Device
from engine_plugin.inference.vram import Placement
from engine_plugin.npcs.conversation import Conversation

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, room, speak, tmp_path):
    shutil.copy(speak("How much is a sword?"), tmp_path / "line.wav")
    done = python(HELPERS / "manual_page.py", page, cwd=tmp_path, env={**os.environ, "SDL_VIDEODRIVER": "dummy"})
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


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def members(kind):
    """Those that our own source gives it, without an underscore."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("engine_plugin")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    names |= {name for base in ours for name in re.findall(r"\bself\.(\w+)", inspect.getsource(base))}
    return {name for name in names if not name.startswith("_")}


def test_the_manual_gives_every_name_that_looks_public():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    given = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`.*?`", manual))))
    exported = {name: getattr(module, name) for module in (ep, graph, hosts, testing) for name in module.__all__}
    with testing.ScriptedEngine() as ai:
        npc = ai.npc("Brom", "")
        reached = [type(one) for one in (ai.speaker, ai.gpu, npc.voice, npc.face, npc.facts, npc.stages)]
    returned = [Conversation, Device, GpuArray, Kernel, Placement, SharedResource, Slot]
    classes = [*filter(inspect.isclass, exported.values()), *reached, *returned]
    missing = [f"{kind.__name__}.{name}" for kind in classes for name in sorted(members(kind) - given)]
    assert [*sorted(exported.keys() - given), *missing] == []


def test_each_message_that_troubleshooting_quotes_is_in_the_source():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "engine_plugin").rglob("*.py"))
    symptoms = re.findall(r"^\| (.*?) \|", prose(ROOT / "docs/troubleshooting.md"), re.MULTILINE)
    quoted = [part.strip() for one in symptoms for text in re.findall(r'"(.*?)"', one) for part in text.split("...")]
    assert len(quoted) > 10
    assert [part for part in quoted if part not in source] == []
