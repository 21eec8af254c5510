"""Cuts a lore file, in plain text or Markdown, into facts.

Saved games name facts by key, so the keys that plain prose and lists give may never change.
"""

# ruff: noqa: RUF001
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from engine_plugin.core import limits, mentions
from engine_plugin.core.clauses import SentenceSplitter

Passage = tuple[tuple[str, ...], str]
"""The headings above it, outermost first, and its words."""

_PASSAGE_CHARACTERS = 300
_PRONOUN = re.compile(r"\s*(he|she|it|they|his|her|its|their)\b", re.IGNORECASE)
_REFERS_BACK = re.compile(rf"{_PRONOUN.pattern}|\s*(this|that|these|there|but|so)\b", re.IGNORECASE)
_TAGS = "a|b|i|u|em|strong|p|span|div|br|img|font|mark|small|sub|sup|center|details|summary|ul|ol|li|h[1-6]"
_STRAY_MARKS = re.compile(rf"[*`]|(?<=\S)==|==(?=\S)|</?(?:{_TAGS})(?: [^<>]*+)?/?>")
# Where writers go beyond CommonMark, and what the parser is given instead.
_DIALECT = {
    r"\A\s*+(---|\+\+\+) *+\n(?:#.*\n|\n)*+[\w -]{1,40}?[:=](?s:.*?)\n(?:\1|\.\.\.) *+$": "",  # Front matter.
    r"(?s:<!--(?:(?!-->).)*+(?:-->|\Z))|(?s:%%(?:(?!%%).)*+%%)": "",  # A comment, even with an empty line in it.
    r"^ *+(?:```|~~~).*": "",  # A fence, though what is inside it is read.
    r"(?:\A|(?<=\n\n))([^\s#|>*+-](?:.{0,58}[^\n.!?])?)\n(?:(=)|-)[=-]{2,}+ *+$": r"#\2# \1",  # An underlined heading.
    r"^#=# ": "# ",
    r"^(?: *+(?!#{1,6} )#.*|[-=*_ ]{3,}+)$": "",  # A "#comment", or a rule, which makes no heading of the line above.
    r"^[ \t>]*+(?:(?:[-*+–]|\d++[.)])[ \t]|[•◦▪‣●○■·])[ \t]*+(?:\[[ xX]\] )?": "\n",  # A list's item is a paragraph.
    r"^\[\^[^\]\n]++\]: |\[\^[^\]\n]{1,40}+\]": "",  # A footnote's mark.
    # A wiki's callouts, anchors, tags and pictures.
    r"^[ >]++\[![\w-]++\].*| \^[\w-]++$|(?: #[^\W\d][\w/-]*+){1,20}+$|!\[\[[^\[\]]*+\]\]": "",
    r"\[\[(?:[^\[\]|]*+\|)?([^\[\]#]*+)(?:#[^\[\]]*+)?\]\]": r"\1",  # A wiki's link.
}


def keyed(found: Iterable[Passage]) -> dict[str, str]:
    """Each fact by its key, which is its own words. It is told under the headings that it does not name itself."""
    facts: dict[str, str] = {}
    for headings, passage in found:
        said = set(mentions.words(passage)) if any(headings) else set()
        context = ", ".join(one for one in headings if not said.issuperset(mentions.words(one)))
        fact = f"{context}: {passage}" if context else passage
        facts[passage if facts.get(passage, fact) == fact else fact] = fact
        limits.FACTS.check("The lore", len(facts))
    return facts


def row(columns: Sequence[str], cells: Sequence[str]) -> str:
    return ", ".join(f"{name}: {cell}" if name else cell for name, cell in zip(columns, cells, strict=False) if cell)


def _parse(source: str) -> Sequence[Any]:
    from markdown_it import MarkdownIt  # Slow to import, and many games have no lore files.

    for pattern, replacement in _DIALECT.items():
        source = re.sub(pattern, replacement, source, flags=re.MULTILINE)
    # The parser holds about a kilobyte for each of these.
    parts = re.findall(r"\n\s*\n|^#|\|", source, re.MULTILINE)
    limits.LIST_ITEMS.check("The lore, in paragraphs and table cells,", len(parts))
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return parser.disable(["autolink", "backticks", "code", "fence", "lheading", "list"]).parse(source)


def passages(source: str, title: str = "") -> Iterator[Passage]:
    """A table's row is one passage, with the names of its columns."""
    above, text, columns, cells = {0: title}, "", list[str](), list[str]()
    tokens = _parse(source)
    titles = sum(token.type == "heading_close" and token.tag == "h1" for token in tokens)

    def under(passage: str) -> Passage:
        """A title such as "What everyone knows" is left out, unless a fact leans on it. A name is not."""
        general = titles == 1 and not above.get(1, "").istitle() and not (len(above) == 1 and _PRONOUN.match(passage))
        return tuple(one for level, one in above.items() if not (level == 1 and general)), passage

    for token in tokens:
        match token.type:
            case "inline":
                text = _STRAY_MARKS.sub("", "".join(_visible(token.children)))
            case "heading_close":
                level = int(token.tag[1])
                # A note's own title takes the place of its file's name.
                above = {outer: one for outer, one in above.items() if outer < level > 1} | {level: text.rstrip(": ")}
            case "paragraph_close":
                yield from map(under, _split(text))
            case "table_open":
                columns = []
            case "th_close":
                columns.append(text)
            case "td_close":
                cells.append(text)
            case "tr_close":
                if any(cells):
                    yield under(row(columns, cells))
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
