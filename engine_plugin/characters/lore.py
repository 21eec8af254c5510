"""Cuts a lore file, in plain text or Markdown, into facts.

Saved games name facts by key, so the keys that plain prose and lists give may never change.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.clauses import SentenceSplitter

_PASSAGE_CHARACTERS = 300
_PRONOUN = re.compile(r"\s*(he|she|it|they|his|her|its|their)\b", re.IGNORECASE)
_REFERS_BACK = re.compile(rf"{_PRONOUN.pattern}|\s*(this|that|these|there|but|so)\b", re.IGNORECASE)
_STRAY_MARKS = re.compile(r"[*`]|</?(?:b|i|u|em|strong|p|span|div)(?: [^<>]*+)?>")
# Where writers go beyond CommonMark, and what the parser is given instead.
_DIALECT = {
    r"\A(---|\+\+\+)\n[\w-]++ ?[:=](?s:.*?)\n\1$": "",  # Front matter.
    r"(?s:<!--(?:(?!<!--|-->).)*+-->)": "",  # A comment, even with an empty line in it.
    r"^(?: *+(?!#{1,6} )#.*|[-=*_ ]{3,}+)$": "",  # A "#comment", or a rule, which makes no heading of the line above.
    r"^[ \t>]*+(?:[-*+•]|\d++[.)])[ \t]": "\n",  # A list's item is a paragraph, whatever its mark, number or indent.
    r"\[\[(?:[^\[\]|]*+\|)?([^\[\]]*+)\]\]": r"\1",  # A wiki's link.
}


def passages(source: str) -> dict[str, str]:
    """Each fact by its key, which is its own words. One that opens with "He" or "It" is told under its heading."""
    facts: dict[str, str] = {}
    for heading, passage in _passages(source):
        fact = f"{heading}: {passage}" if heading and _PRONOUN.match(passage) else passage
        facts[passage if facts.get(passage, fact) == fact else fact] = fact
        limits.FACTS.check("The lore", len(facts))
    return facts


def _parse(source: str) -> Sequence[Any]:
    from markdown_it import MarkdownIt  # Slow to import, and many games have no lore files.

    for pattern, replacement in _DIALECT.items():
        source = re.sub(pattern, replacement, source, flags=re.MULTILINE)
    # The parser holds about a kilobyte for each of these.
    parts = re.findall(r"\n\s*\n|^#|\|", source, re.MULTILINE)
    limits.LIST_ITEMS.check("The lore, in paragraphs and table cells,", len(parts))
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return parser.disable(["autolink", "backticks", "code", "fence", "lheading", "list"]).parse(source)


def _passages(source: str) -> Iterator[tuple[str, str]]:
    """Each with the heading above it. A table's row is one passage, with the names of its columns."""
    heading, text, columns, cells = "", "", list[str](), list[str]()
    for token in _parse(source):
        match token.type:
            case "inline":
                text = _STRAY_MARKS.sub("", "".join(_visible(token.children)))
            case "heading_close":
                heading = text.rstrip(": ")
            case "paragraph_close":
                yield from ((heading, passage) for passage in _split(text))
            case "table_open":
                columns = []
            case "th_close":
                columns.append(text and f"{text}: ")
            case "td_close":
                cells.append(text)
            case "tr_close":
                if row := ", ".join(name + cell for name, cell in zip(columns, cells, strict=False) if cell):
                    yield heading, row
                cells = []


def _visible(tokens: Sequence[Any]) -> Iterator[str]:
    """Leaves out addresses, pictures and what is struck through."""
    struck = 0
    for token in tokens:
        struck += token.nesting if token.tag == "s" else 0
        if not struck and token.type in ("text", "softbreak", "hardbreak"):
            yield token.content if token.type == "text" else "\n"


def _split(block: str) -> Iterator[str]:
    """A sentence that leans on the one before ("He lives there.") stays with it."""
    lines = block.strip().splitlines()
    # A writer who gives one fact a line may leave out the full stops. Wrapped prose ends with one.
    listed = not block.rstrip().endswith(tuple('.!?"”')) and not any(line.strip()[:1].islower() for line in lines)
    for paragraph in lines if listed else [block]:
        passage = ""
        for sentence in SentenceSplitter().sentences(" ".join(paragraph.split()), last=True):
            if passage and not (_REFERS_BACK.match(sentence) and len(passage + sentence) <= _PASSAGE_CHARACTERS):
                yield passage.strip()
                passage = ""
            passage += sentence
        if passage:
            yield passage.strip()
