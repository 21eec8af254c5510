import pytest

import engine_plugin as ep
from engine_plugin.characters.facts import Facts, FactStore
from engine_plugin.characters.lore_files import Note, facts_in, read_notes

BRANN = "## Brann\n\nHe owes the guild money.\n\nThe guild is patient.\n"


def passages(source):
    return facts_in([Note(source, ".md")])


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
        (BRANN, ["Brann: He owes the guild money.", "Brann: The guild is patient."]),
        (
            "# Brann\nBrann is old.\n## Debts\n- Ten gold\n# Ada\nRich.",
            ["Brann is old.", "Brann, Debts: Ten gold", "Ada: Rich."],
        ),
        ("Brann\n=====\nOld.\n\nDebts\n---\nMany.", ["Brann: Old.", "Brann, Debts: Many."]),
        ("\n---\n# A note\ndraft: yes\n...\nThe well is dry. <!-- Or not.\n\nAsk Sam.", ["The well is dry."]),
        ("> [!note] Well\n> It is ==dry==[^1] %%fix%% now. #todo\n\n![[map.png]]", ["It is dry now."]),
        ("◦ One\n▪Two\n- [x] Three\n\n```text\nFour.\n```", ["One", "Two", "Three", "Four."]),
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
    (facts := Facts(FactStore(bool, list), print)).read(file)
    facts.load({"format": 1, "set": {}, "removed": ["He owes the guild money."]})
    assert list(facts) == ["Brann: The guild is patient."]


@pytest.mark.parametrize(
    "table", ['Item,Price\r\n"Rope, long",3\r\n,\r\n', "sep=;\nItem;Price\nRope, long;3", "Item\tPrice\nRope, long\t3"]
)
def test_a_spreadsheet_gives_a_fact_for_each_row(tmp_path, table):
    (tmp_path / "stock.csv").write_text(table, "utf-8-sig", newline="")
    assert list(facts_in(read_notes(tmp_path / "stock.csv"))) == ["Item: Rope, long, Price: 3"]


@pytest.mark.parametrize(
    ("table", "facts"),
    [
        ("Stock,\n,\nItem,Price\nRope,3", ["Stock: Item: Rope, Price: 3"]),
        ("# Exported today\nItem;Price\nRope;3\n", ["Item: Rope, Price: 3"]),
        ("Fact\nAda is old, and wise.\nBo is not, alas.", ["Ada is old, and wise.", "Bo is not, alas."]),
        ("Item,\nRope,3\nPot,4", ["Item: Rope, 3", "Item: Pot, 4"]),
    ],
)
def test_a_title_over_a_table_is_not_taken_for_its_columns(tmp_path, table, facts):
    (tmp_path / "stock.csv").write_text(table)
    assert list(facts_in(read_notes(tmp_path / "stock.csv")).values()) == facts


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "{}", "is JSON"),
        ("a.txt", '[{"name": "Ada"}]', "is JSON"),
        ("a.txt", r"{\rtf1 The well.}", "is RTF"),
        ("a.docx", "PK\0", "is Word"),
        ("a.csv", "Item,Price\nRope, long,3", "more cells"),
    ],
)
def test_another_format_is_refused_by_name(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ep.InputError, match=cause):
        facts_in(read_notes(tmp_path / name))


def test_a_folder_gives_each_note_under_its_name_and_keeps_to_itself(tmp_path):
    notes = {"people/Brann.md": "He is old.", "x.md": "# Ada\nShe is rich.", ".trash/a.md": "Gone.", "map.png": "\0"}
    for name, text in notes.items():
        (tmp_path / "notes" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "notes" / name).write_text(text)
    assert list(facts_in(read_notes(tmp_path / "notes")).values()) == ["Ada: She is rich.", "Brann: He is old."]
    (tmp_path / "diary.txt").write_text("Private.")
    (tmp_path / "notes/link.md").symlink_to(tmp_path / "diary.txt")
    with pytest.raises(ep.InputError, match="leads outside"):
        read_notes(tmp_path / "notes", tmp_path / "notes")


@pytest.mark.parametrize("filler", [" ", "\n", "<!--", "-"])
def test_a_lore_file_of_filler_is_read(filler):
    """A pattern that went back over it would never end."""
    assert list(passages(f"The well is dry.\n\n{filler * 50_000}x"))[:1] == ["The well is dry."]
