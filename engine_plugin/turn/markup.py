"""One sentence of a model's without its Markdown and stage directions. Pure.

Both are written *like this*, so the words decide. In doubt they are kept: a gesture that is read out is odd, but a
word that is lost can turn the meaning round.
"""

import functools
import re

_GESTURES = (
    "beam|beckon|blink|blush|bow|chortl|chuckl|clear|cough|cross|exhal|eye|fidget|fold|frown|gasp|gaz|gestur|giggl|glanc|"
    "glar|grimac|grin|groan|growl|grumbl|grunt|hand|hesitat|huff|laugh|lean|look|mumbl|murmur|mutter|narrow|nod|paus|"
    "peer|point|rais|roll|rub|scoff|scowl|scratch|shak|shrug|shudder|sigh|slam|smil|smirk|sneer|sniff|snort|sob|spit|"
    "squint|star|step|strok|tap|tilt|turn|walk|wav|whisper|wink|wip|yawn|say|repl|ask|shout"
)
_ADVERB = r"(?:\w+ly )?"
_DOES = rf"{_ADVERB}(?:(?:{_GESTURES})\w?(?:e?s|ed)|said|shook)\b"
_SUBJECT = r"(?:s?he|they|the(?: \w+){1,2}|(?-i:[A-Z]\w+))"
_GESTURE = re.compile(
    rf"(?i){_ADVERB}(?:(?:{_GESTURES})\w?(?:e?s|ing)\b|(?:sigh|cough|gasp|gulp|hic|sniff|pause|ahem)\W*$)"
)
_NARRATED = re.compile(rf"(?i){_SUBJECT} {_DOES}|I {_ADVERB}(?:{_GESTURES})e?\b")
_NEEDS_A_WORD = re.compile(
    r"(?i)\b(?:s?he|it|who|that|an?|the|my|your|his|her|is|are|was|were|no|not|of|to|and|\w+'\w+)$"
)
_SPAN = re.compile(
    r"(?<![^\W_])(?P<mark>\*{1,3}|_{1,3})(?=[^\s*_])(?P<starred>.+?)(?<![\s*_])(?P=mark)(?![^\W_])"
    r"|\((?P<round>[^()]*)\)|\[(?P<square>[^\[\]]*)\]"
)
_REPLACED = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"!\[[^\[\]]*\]\([^()]*\)|\[\^?\d+\]|`+|~~": "",
        r"\[([^\[\]]*)\]\([^()\s]*(?: \"[^\"]*\")?\)": r"\1",
        r"</?(?:[abiu]|br|code|div|em|li|p|span|strong|ul|answer|response|output)(?: [^<>]*)?/?>": "",
        r"^\| *| *\|$": "",
        r" +\| +": ", ",
        r"\\([*_#\[\]])": r"\1",
    }.items()
]
_LEFT_OVER = re.compile(r"\*{2,}|(?<![\w*])\*(?=\S)|(?<=[^\s\d])\*")


def plain(text: str) -> str:
    for pattern, replacement in _REPLACED:
        text = pattern.sub(replacement, text)
    if is_open(text) and (cut := re.search(r"(?:^|(?<=[.!?,] ))[*(\[]([^*()\[\]]*)$", text)):
        text = text[: cut.start()] if _GESTURE.match(cut[1]) else text  # The token limit fell inside a gesture.
    for _ in range(2):  # One may be inside another.
        text = _SPAN.sub(_spoken, text)
    text = re.sub(r",\s+,", ",", _LEFT_OVER.sub("", text))
    return re.sub(r"(?<=\S) {1,2}(?=[,.](?:\s|$))", "", text).strip() if text.strip(" .,") else ""


def is_open(text: str) -> bool:
    """Whether it ends inside stars or brackets."""
    return bool(re.search(r"(?<![\w*])\*+[^\s*]|[(\[]", _SPAN.sub("", text)))


@functools.lru_cache(maxsize=256)
def narration(name: str) -> re.Pattern[str]:
    """Matches a sentence that tells what someone does. Its group "own" is the character's name."""
    own = "|".join(map(re.escape, (name, *name.split())))
    return re.compile(rf"(?i)(?:(?P<own>{own})|s?he|the(?: \w+){{1,2}}) {_DOES}")


def is_of_another(text: str) -> bool:
    """Whether no one in it is "I" or "you"."""
    return not re.search(r"(?i)\b(?:i|me|my|we|you|your)\b|[?!]", text) and bool(
        re.match(rf"(?i){_SUBJECT} \w+(?:s|ed)\b", text)
    )


def _spoken(span: re.Match[str]) -> str:
    inside = span["starred"] or span["round"] or span["square"] or ""
    before, after = span.string[: span.start()].rstrip(), span.string[span.end() :].lstrip()
    kept = span[0] if span["round"] is not None else inside
    if (previous := re.search(r"[*_]+([^*_]+)[*_]+$", before)) and _GESTURE.match(previous[1]):
        before = before[: previous.start()].rstrip()
    if before.rstrip("*_")[-1:].isalnum():
        return "" if _GESTURE.match(inside) and not _is_needed(before, after) else kept
    if after[:1].islower() or after[:1] in (",", ":", "?", "!"):  # The sentence goes on from it.
        return "" if _GESTURE.match(inside) and inside[0].islower() else kept
    if _GESTURE.match(inside) or _NARRATED.match(inside):
        return ""
    if before.endswith((",", ":", ";", "—")) or span["mark"] in ("**", "__") or inside.endswith(("!", "?")):
        return kept
    is_stress = re.fullmatch(r"(?i)no|yes|never|not|now|mine|yours?|you|me|my|this|that|please|\d.*", inside.strip("."))
    return "" if not is_stress and (inside[:1].islower() or (not span["mark"] and _is_direction(inside))) else kept


def _is_needed(before: str, after: str) -> bool:
    """As in "He *looks* rich" and "Brann *smiles* a lot", unlike "Well *sighs* fine"."""
    return bool(
        _NEEDS_A_WORD.search(before)
        or re.search(r"\b(?!Well|Oh|Ah|So|Hmm|Yes)[A-Z]\w+$", before)
        or after[:1] in ("?", "!")
    )


def _is_direction(inside: str) -> bool:
    return not re.search(r"(?i)\b(?:i|me|we|you|your)\b|\d", inside)
