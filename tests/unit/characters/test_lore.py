import pytest

from engine_plugin.characters.facts import Facts, FactStore
from engine_plugin.characters.lore import passages

BRANN = "## Brann\n\nHe owes the guild money.\n\nThe guild is patient.\n"


@pytest.mark.parametrize(
    ("source", "facts"),
    [
        ("The well is dry\nThe inn is full\n", ["The well is dry", "The inn is full"]),
        ("- A sword costs\n40.\n•\tA rope is free", ["A sword costs 40.", "A rope is free"]),
        ("---\ntitle: The town\ntags: [a]\n---\nThe well is dry.", ["The well is dry."]),
        ("---\nThe well is dry.\n---\nThe inn is full.", ["The well is dry.", "The inn is full."]),
        ("The well <!-- or\n\nis it? --> is dry.\n\n[//]: # (Ask Sam)", ["The well is dry."]),
        ("Ask at [[Old Mill|the mill]] or the [[Inn]].", ["Ask at the mill or the Inn."]),
        ("See [the inn](inn.md)![A sign](a.png) or [the well][1].\n\n[1]: well.md", ["See the inn or the well."]),
        ("> The _well_ is ~~full~~ <b>dry</b> &amp; deep\\!", ["The well is dry & deep!"]),
        (BRANN, ["Brann: He owes the guild money.", "The guild is patient."]),
        ("# Ada\nShe is old.\n# **Bea**\nShe is old.", ["Ada: She is old.", "Bea: She is old."]),
        (
            "| Item | Price |\n|---|--:|\n| Sword | 40 gold |\n| [[Hemp|Rope]] | |\n\n| | Age |\n|-|-|\n| Ada | 9 |",
            ["Item: Sword, Price: 40 gold", "Item: Rope", "Ada, Age: 9"],
        ),
    ],
)
def test_the_facts_are_what_a_reader_sees(source, facts):
    assert list(passages(source).values()) == facts


def test_a_fact_under_a_heading_is_still_known_by_its_own_words(tmp_path):
    (file := tmp_path / "brann.md").write_text(BRANN)
    (facts := Facts(FactStore(bool, list))).read(file)
    facts.load({"format": 1, "set": {}, "removed": ["He owes the guild money."]})
    assert list(facts) == ["The guild is patient."]


@pytest.mark.parametrize("filler", [" ", "\n", "<!--", "-"])
def test_a_lore_file_of_filler_is_read(filler):
    """A pattern that went back over it would never end."""
    assert list(passages(f"The well is dry.\n\n{filler * 50_000}x"))[:1] == ["The well is dry."]
