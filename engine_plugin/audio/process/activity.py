"""Decides when the player starts and stops speaking, hands-free. Pure."""

import enum

from engine_plugin.audio.signal.phrases import ENDS_BELOW, FRAME_S, STARTS_AT

_START = round(0.1 / FRAME_S)
_INTERRUPT = round(0.2 / FRAME_S)  # The echo canceller lets through the odd syllable.
_FORGET = round(0.15 / FRAME_S)


class EchoState(enum.Enum):
    NONE = enum.auto()
    """No character is speaking."""
    ONLY = enum.auto()
    """One is, and what is left after cancelling is too faint to be anyone else."""
    MIXED = enum.auto()


class SpeechActivity:
    def __init__(self, end_of_turn_s: float) -> None:
        self.speaking = False
        self.frames = 0
        """Since the speech began."""
        self._end_of_turn = end_of_turn_s / FRAME_S
        self._spoken = self._quiet = 0

    def add(self, chance: float, echo: EchoState) -> None:
        """Take a frame's probability of holding speech."""
        if chance >= (ENDS_BELOW if self.speaking else STARTS_AT) and echo is not EchoState.ONLY:
            self._spoken, self._quiet = self._spoken + 1, 0
        else:
            self._quiet += 1
        if self._quiet >= (self._end_of_turn if self.speaking else _FORGET):
            self.speaking, self._spoken = False, 0
        elif self._spoken >= (_START if echo is EchoState.NONE else _INTERRUPT):
            self.speaking = True
        self.frames = self.frames + 1 if self._spoken else 0
