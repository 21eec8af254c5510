"""The stand-ins' grasp of English: texts are alike if they share words."""

from engine_plugin.core.languages import language
from engine_plugin.core.mentions import words

YES = frozenset(["yes", "yeah", "sure", "ok", "okay"])
NO = frozenset(["no", "not", "never", "don't", "won't", "cancel"])
OFF = frozenset(["off", "stop", "without"])

_SMALL_WORDS = frozenset(
    """a an the this that these those some any i i'd i'll i'm me my we us our you your he she it it's its they them his
    her their is are was were be am do does did have has had can could will would shall should may to of in on at for
    with from by and or but so if what what's who where when why how which much many there here please like want
    """.split()  # noqa: SIM905
)


def gist(text: str) -> set[str]:
    """The stems of its telling words, or of all if it has none."""
    every = words(text)
    return set(map(language("en").stem, [word for word in every if word not in _SMALL_WORDS] or every))
