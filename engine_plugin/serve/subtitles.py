"""Timed words, cut into segments that fit two lines of subtitles."""

from collections.abc import Iterable
from dataclasses import dataclass

from engine_plugin.core.clip import HeardWord

_MAX_CHARACTERS = 84
_PAUSE_S = 1.0
_SENTENCE_ENDS = tuple(".!?…。！？")  # noqa: RUF001


@dataclass
class Segment:
    text: str
    start: float
    end: float


def segments(words: Iterable[HeardWord]) -> list[Segment]:
    found: list[Segment] = []
    for word in words:
        if found and _continues(found[-1], word):
            found[-1].text += word.text
            found[-1].end = word.end_s
        else:
            found.append(Segment(word.text.lstrip(), word.start_s, word.end_s))
    return found


def srt(words: Iterable[HeardWord]) -> str:
    return "".join(f"{number}\n{_cue(one, ',')}" for number, one in enumerate(segments(words), 1))


def vtt(words: Iterable[HeardWord]) -> str:
    return "WEBVTT\n\n" + "".join(_cue(one, ".") for one in segments(words))


def _continues(segment: Segment, word: HeardWord) -> bool:
    fits = len(segment.text + word.text) <= _MAX_CHARACTERS
    return fits and word.start_s - segment.end < _PAUSE_S and not segment.text.endswith(_SENTENCE_ENDS)


def _cue(segment: Segment, point: str) -> str:
    return f"{_clock(segment.start, point)} --> {_clock(segment.end, point)}\n{segment.text}\n\n"


def _clock(seconds: float, point: str) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"
