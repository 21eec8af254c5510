"""Keeps what a character says aloud, out of what a model writes, and cuts it into sentences. Pure.

Models also write their thoughts, end markers spelt as text, labels, other people's lines and narration. The text is
read one letter at a time, so the result cannot depend on how it was cut into pieces.
"""

# ruff: noqa: RUF001
import re
from collections.abc import Collection

from engine_plugin.core import thoughts
from engine_plugin.core.clauses import MAX_SENTENCE, SentenceSplitter, ends_sentence
from engine_plugin.turn import markup

_END_MARKERS = ("<|", "</s>", "<s>", "<end_of_turn>", "<start_of_turn>", "<eos>", "[INST]", "[/INST]")
_OTHERS = ("player", "user", "human", "traveller", "traveler", "you", "customer", "system", "narrator", "instruction")
_NO_SPEAKERS = re.compile("(?i)note|warning|remember|price|cost|total|tip|hint|advice|listen|look|first|second|third")
_LABEL = re.compile(r"[*_\[]*([^\W\d][\w'’ .-]{0,40}?)(?: \([^()]*\))?[*_\]]*:[*_]*(?:\s+|$)")
_LINE_MARK = re.compile(r"(?:#{1,6} +|> *|[-*+•] +(?:\[[ xX]\] +)?)+|(?P<number>\d{1,2})[.)](?: +|$)")
_RULE = re.compile(r"[-=*_|:•> ]+|```\w*|#+")
_ENDING = re.compile(r"[.!?…。！？][*_`~\"'”’»)\]」]*$")
_QUOTED_SPEECH = re.compile(r'["“](?:[^"”]*$|[^"”]*[,.!?…—-]["”])')
_PLAIN = re.compile(r"(?!\d{1,2}\W?$)[^\W_](?:[^\W_]|[,'’-]| (?! ))*[.!?]?")
_CLOSING = ".!?…。！？*_`~\"'”’»)]」"
_QUOTES = '"“”'
_TELLING_WORDS = 4  # So many show whether a sentence is speech.


class SpeechFilter:
    def __init__(self, name: str, others: Collection[str] = (), *, by_word: bool = False) -> None:
        """With `by_word`, the plain start of a sentence is passed on as it comes."""
        self.ended = False
        """The character has stopped speaking, whatever else the model goes on to write."""
        self.unfinished = False
        """The last sentence has no end."""
        self.thinking = False
        """Inside a thought, whose end has not come."""
        self._own = {name.lower(), *name.lower().split(), "assistant"}
        self._others = {*_OTHERS, *(part for one in others for part in (one.lower(), *one.lower().split()))}
        self._suspect = {*self._own, *self._others, "he", "she", "the", "ok", "okay", "alright", "hmm", "we", "let"}
        self._narration, self._by_word = markup.narration(name), by_word
        self._held = self._before_thought = self._passed = ""
        self._said: list[str] = []
        self._doubted: list[str] | None = None
        """Sentences that read like thoughts, and wait to see whether a closing tag follows."""
        self._any = self._listing = self._in_quotes = self._quoting = False
        self._line_start = self._spaced = True
        self._number = 0

    def feed(self, piece: str, *, last: bool = False) -> list[str]:
        """The sentences that it completes. Each but the first keeps the space before it."""
        for letter in piece:
            if self.ended:
                break
            self._add(letter)
            if self._by_word:
                self._pass_plain_start()
        if last and not self.ended:
            self._finish()
        said, self._said = self._said, []
        return said

    @property
    def opening(self) -> str:
        """The first sentence so far, if it is plain speech."""
        text = self._held.lstrip()
        doubtful = (
            self._any or self.ended or self.thinking or self._narration.match(text) or thoughts.ALOUD.search(text)
        )
        return "" if doubtful or not _PLAIN.fullmatch(text) else text

    def _add(self, letter: str) -> None:
        if not self.thinking and not letter.isspace() and self._is_over(self._held, letter):
            self._take(self._held)
            self._held = ""
        self._held = held = self._held + letter
        if letter not in ">]|▷" or self.ended:
            return
        may_be_tag = not self._any and thoughts.CHANNEL.startswith(held.strip())
        if thoughts.CLOSING.search(held[-thoughts.LONGEST_TAG :]):
            self._any &= self._doubted is None
            self._held, self._before_thought, self.thinking, self._doubted = self._before_thought, "", False, None
        elif self.thinking:
            self._held = held[-thoughts.LONGEST_TAG :]
        elif opening := thoughts.OPENING.search(held):
            self._before_thought, self._held, self.thinking = held[: opening.start()], "", True
        elif not may_be_tag and (marker := next(filter(held.endswith, _END_MARKERS), None)):
            self._held = held.removesuffix(marker)
            self._finish()

    def _is_over(self, held: str, following: str) -> bool:
        text = held.rstrip()
        if not text or "\n" in held[len(text) :] or len(text) > 2 * MAX_SENTENCE:
            return bool(text)
        parted = text != held or (following not in _CLOSING and re.search("[。！？]", text[-3:]))
        if not parted or not _ENDING.search(text) or markup.is_open(text):
            return False
        is_a_number = self._line_start and self._list_number(text.lstrip()) == len(text.lstrip())
        return not is_a_number and ends_sentence(text.rstrip("*_`~]"), following)

    def _pass_plain_start(self) -> None:
        text = self._held.strip()
        if self._passed and re.search(r"[*_] .*[^*_]$", text) and not markup.is_open(text):
            text = " ".join(markup.plain(text).split())
        if self.ended or self.thinking or self._quoting or self._doubted is not None or not _PLAIN.fullmatch(text):
            return
        if not self._passed:
            first, *rest = text.lower().replace(",", "").split()
            is_whole = rest or self._held.endswith(" ")
            suspect = first in self._suspect if is_whole else any(one.startswith(first) for one in self._suspect)
            if (suspect or (self._any and self._line_start)) and len(rest) < _TELLING_WORDS:
                return
            if self._narration.match(text) or thoughts.ALOUD.search(text):
                return
        text = " " * (self._any and self._spaced) + text
        if text.startswith(self._passed) and text != self._passed:
            self._said.append(text[len(self._passed) :])
            self._passed = text

    def _finish(self) -> None:
        held = self._before_thought if self.thinking else re.sub(r"<[/|]?\w*$", "", self._held)
        self.unfinished = self._take(held) and not _ENDING.search(held.rstrip())
        self._said, self._doubted, self.ended = [*self._said, *(self._doubted or ())], None, True

    def _take(self, raw: str) -> bool:
        """One sentence or line as it was written. Returns whether any of it is said."""
        line_start, space, passed = self._line_start, " " * (self._any and self._spaced), self._passed
        self._line_start, self._spaced, self._passed = "\n" in raw[len(raw.rstrip()) :], raw != raw.rstrip(), ""
        text = self._unlabelled(raw.strip(), line_start)
        if not (self._any or passed) and thoughts.ALOUD.search(text):
            self._doubted = []
        words = markup.plain(text)
        self._listing |= words.endswith(":")
        said = " ".join(self._speech(words, line_start).split())
        self._any |= bool(said or passed)
        if not said:
            self._line_start |= line_start
        elif passed:
            whole = space + said
            self._said.append(whole[len(passed) :] if whole.startswith(passed) else f" {said}")
        else:
            waiting = self._said if self._doubted is None else self._doubted
            waiting += SentenceSplitter().sentences(space + said, last=True)
        return bool(said)

    def _unlabelled(self, text: str, line_start: bool) -> str:
        """Without the marks of a heading or a list, or its own name. Someone else's name ends the reply."""
        if _RULE.fullmatch(text):
            return ""
        if line_start and (mark := _LINE_MARK.match(text)) and (not mark["number"] or self._list_number(text)):
            self._number += bool(mark["number"])
            text, self._listing = text[mark.end() :], self._listing or mark[0][0] not in "#>"
        if not (label := _LABEL.match(text)):
            return text
        name, rest = label[1].lower(), text[label.end() :]
        if name in self._own:
            return rest
        speaks = rest[:1].isupper() or rest[:1] in tuple(_QUOTES + "*(")
        known = name in self._others and (line_start or speaks)
        named = label[1].istitle() and len(name.split()) <= 3 and not _NO_SPEAKERS.fullmatch(name)
        stranger = named and speaks and line_start and self._any
        self.ended = (known and name in _OTHERS) or ((known or stranger) and not self._listing)
        return "" if self.ended else text

    def _list_number(self, text: str) -> int:
        """Its length. Only the next number counts, so the answer "40." stays."""
        mark = _LINE_MARK.match(text)
        return mark.end() if mark and mark["number"] and int(mark["number"]) in (1, self._number + 1) else 0

    def _speech(self, text: str, line_start: bool) -> str:
        """Once a model has put the character's words in quotes, what stands outside them is narration."""
        found = None if self._in_quotes else self._narration.match(text)
        narrates = bool(found and (found["own"] or (line_start and self._any)))
        self._quoting |= bool((not self._any and _QUOTED_SPEECH.match(text)) or (narrates and re.search('["“]', text)))
        if not self._quoting:
            self._line_start |= narrates
            return "" if narrates else text
        parts = re.split(f"[{_QUOTES}]", text)
        inside = parts[0 if self._in_quotes else 1 :: 2]
        self._in_quotes ^= len(parts) % 2 == 0
        if not inside:
            return "" if narrates or markup.is_of_another(text) else text
        return re.sub(r",\s*$", ".", " ".join(inside)) if _ENDING.search(text) else " ".join(inside)
