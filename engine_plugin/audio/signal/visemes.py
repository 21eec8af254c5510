"""From timed phonemes to mouth shapes. Pure. The visemes are the fifteen that most face rigs name."""

# ruff: noqa: RUF001
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from engine_plugin.core.clip import MOUTH_RATE, SHAPES, Mouth, Viseme

# fmt: off
POSES = {
    #       open  wide  round closed teeth
    "sil": (0.0,  0.0,  0.0,  0.0,  0.0),
    "PP":  (0.0,  0.0,  0.0,  1.0,  0.0),
    "FF":  (0.1,  0.1,  0.0,  0.0,  1.0),
    "TH":  (0.25, 0.2,  0.0,  0.0,  0.3),
    "DD":  (0.25, 0.3,  0.0,  0.0,  0.0),
    "kk":  (0.35, 0.2,  0.0,  0.0,  0.0),
    "CH":  (0.2,  0.0,  0.6,  0.0,  0.0),
    "SS":  (0.1,  0.6,  0.0,  0.0,  0.0),
    "nn":  (0.2,  0.2,  0.0,  0.0,  0.0),
    "RR":  (0.3,  0.0,  0.45, 0.0,  0.0),
    "aa":  (1.0,  0.2,  0.0,  0.0,  0.0),
    "E":   (0.6,  0.55, 0.0,  0.0,  0.0),
    "ih":  (0.35, 0.9,  0.0,  0.0,  0.0),
    "oh":  (0.7,  0.0,  0.75, 0.0,  0.0),
    "ou":  (0.3,  0.0,  1.0,  0.0,  0.0),
}
# fmt: on
_IPA = {
    "sil": "^$.,;:!?-",
    "PP": "pbmɱʙ",
    "FF": "fvʋβɸ",
    "TH": "θð",
    "DD": "tdɾʈɖ",
    "kk": "kgɡŋxɣχqɢcɟçhɦħʔ",
    "CH": "ʃʒʂʐɕʑ",
    "SS": "sz",
    "nn": "nlɫɲɳɭʎɬ",
    "RR": "rɹɻɽʀʁɚɝɜ",
    "aa": "aɑæʌɐɶ",
    "E": "eɛəɘɤ",
    "ih": "iɪᵻɨjʝɯ",
    "oh": "oɔɒøœɵ",
    "ou": "uʊwyʏʉɥʍ",
}
_VISEME = {symbol: name for name, symbols in _IPA.items() for symbol in symbols}
_LEADS = "ˈˌ "  # A stress mark's time belongs to the sound after it; other marks lengthen the one before.
_BLEND = np.hanning(9)[1:-1] / np.hanning(9).sum()
_CLOSED = SHAPES.index("closed")


def from_phonemes(phonemes: Iterable[tuple[str, float]]) -> list[Viseme]:
    """Takes each IPA symbol and its length in seconds."""
    named: list[tuple[str, float]] = []
    owed = 0.0
    for symbol, seconds in phonemes:
        owed += seconds
        if symbol[0] not in _LEADS:
            named.append((_VISEME.get(symbol[0]) or (named[-1][0] if named else "sil"), owed))
            owed = 0.0
    return merged([*named, ("sil", owed)])


def merged(named: Iterable[tuple[str, float]]) -> list[Viseme]:
    """Lay names and lengths end to end, joining neighbours of one name."""
    visemes, at = [], 0.0
    for name, run in itertools.groupby((pair for pair in named if pair[1] > 0), key=lambda pair: pair[0]):
        start, at = at, at + sum(seconds for _, seconds in run)
        visemes.append(Viseme(name, start, at))
    return visemes


def mouth(visemes: Sequence[Viseme]) -> Mouth:
    """Lips glide from pose to pose, except that they do meet for each p, b and m."""
    poses = np.zeros((round(visemes[-1].end_s * MOUTH_RATE) + 1 if visemes else 1, len(SHAPES)), np.float32)
    for name, start_s, end_s in visemes:
        poses[round(start_s * MOUTH_RATE) : round(end_s * MOUTH_RATE)] = POSES[name]
    padded = np.pad(poses, ((len(_BLEND) // 2,) * 2, (0, 0)))
    blended: Mouth = (np.lib.stride_tricks.sliding_window_view(padded, len(_BLEND), 0) @ _BLEND).astype(np.float32)
    blended[poses[:, _CLOSED] == 1] = POSES["PP"]
    return blended.clip(0, 1)
