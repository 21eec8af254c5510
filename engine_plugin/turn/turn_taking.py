"""Whose turn it is to speak, when no key says so. Pure."""

from engine_plugin.core import mentions
from engine_plugin.core.languages import Language

TO_ACT_S = 1.2
"""The silence before an action runs. A reply can be broken off if the player goes on, and an action cannot."""
AFTER_HALF_A_LINE_S = 2.0


def only_listens(line: str, language: Language, *, was_asked: bool) -> bool:
    """Whether it is a listener's "mm-hm". After a question, "yeah" is an answer."""
    said = " ".join(mentions.words(line))
    return not said or bool(language.hum.fullmatch(said) or (not was_asked and language.nod.fullmatch(said)))


def breaks_off(line: str, language: Language) -> bool:
    """Whether it stops in mid-sentence. Whisper hears that in the voice too, and then writes no full stop."""
    if line.endswith(("?", "!")):
        return False
    return line.endswith(("...", "…", ",", "-")) or bool(language.dangling.search(line.rstrip(".")))
