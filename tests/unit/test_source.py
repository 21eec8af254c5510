"""The rules of CONTRIBUTING.md that no linter holds."""

import re
from collections import Counter

from support import ROOT

SOURCE = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "engine_plugin").rglob("*.py"))


def test_no_two_classes_share_a_name():
    names = Counter(re.findall(r"^class _?(\w+)", SOURCE, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_at_most_ten_private_accesses_are_excused():
    assert 0 < len(re.findall(r"noqa:.*SLF001", SOURCE)) <= 10
