"""Work on output that is still being written."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine_plugin.audio.signal import visemes
from engine_plugin.core.audio import Audio
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.clip import Viseme, Word
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import detach
from engine_plugin.graph.execution.executor import Activation, Block, Pieces, Run, StageError, Step
from engine_plugin.graph.execution.steps import arguments

_LEAST_WORDS = 3


def joined(parts: Sequence[Values]) -> Values:
    """Text, sound, lists and arrays end to end. Of anything else, the last."""
    whole: Values = {}
    for name in {name: None for part in parts for name in part}:
        values = [part[name] for part in parts if part.get(name) is not None] or [None]
        if isinstance(last := values[-1], str):
            whole[name] = "".join(values)
        elif isinstance(last, Audio):
            whole[name] = Audio(np.concatenate([audio.samples for audio in values]), last.rate)
        elif isinstance(last, list):
            whole[name] = _in_time(name, parts)
        else:
            whole[name] = np.concatenate(values) if isinstance(last, np.ndarray) and last.ndim else last
    if "mouth" in whole and "visemes" in whole:
        whole["mouth"] = visemes.mouth(whole["visemes"])
    return whole


def _in_time(name: str, parts: Sequence[Values]) -> list[Any]:
    items, at = [], 0.0
    for part in parts:
        for item in part.get(name) or ():
            if isinstance(item, Viseme):
                item = Viseme(item.name, item.start_s + at, item.end_s + at)
            items.append(Word(item.text, item.start_s + at) if isinstance(item, Word) else item)
        at += part["audio"].seconds if isinstance(part.get("audio"), Audio) else 0.0
    return items


class Sentences(Step):
    """Runs its body on each sentence of a text, in order, without waiting for the rest.

    The step before it is its `Ending`.
    """

    def __init__(self, name: str, text: int, outer: Sequence[int], body: Block, spoken: bool) -> None:
        super().__init__(name, outer)
        self.text, self.body, self.spoken = text, body, spoken

    def start(self, run: Run, frame: Activation) -> None:
        frame.notes[self] = reading = _Reading(self, run, frame)
        reading.add("".join(pieces.get(self.text, "") for pieces in frame.history))
        run.want(frame, self.index - 1)

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        if state is State.PENDING and self.text in pieces and self in frame.notes:
            # What has already been cut into sentences need not wait to see how the next one begins.
            frame.notes[self].add(pieces[self.text], complete=isinstance(frame.steps[next(iter(pieces))], Sentences))


class Ending(Step):
    def start(self, run: Run, frame: Activation) -> None:
        frame.notes[frame.steps[self.index + 1]].end(frame.values[self.needs[0]])


class _Reading:
    def __init__(self, step: Sentences, run: Run, frame: Activation) -> None:
        self._step, self._run, self._frame = step, run, frame
        self._outer = arguments(frame, step.needs)
        self._clauses = SentenceSplitter()
        self._seen = 0
        self._waiting: deque[str] = deque()
        self._parts: list[Values] = []
        self._busy = self._whole = False

    def add(self, piece: str, *, complete: bool = False) -> None:
        self._seen += len(piece)
        self._waiting += self._clauses.sentences(piece, last=complete or self._whole)
        if not (self._busy or self._parts or self._waiting):
            if self._whole:  # The outputs of an empty text are the body's to say.
                self._waiting.append("")
            elif self._step.spoken and (clause := self._clauses.clauses(_LEAST_WORDS)):
                self._waiting.append(clause)
        self._go_on()

    def end(self, text: object) -> None:
        if not isinstance(text, str):
            raise StageError(f"{self._step.name} takes text, and was given {type(text).__name__}. Convert it first.")
        self._whole = True
        self.add(text[self._seen :])

    def _go_on(self) -> None:
        if self._busy:
            return
        if self._waiting:
            self._busy, sentence = True, self._waiting.popleft()
            self._run.open(self._step.body, [sentence, *self._outer], lambda part: self._done(sentence, part))
        elif self._whole:
            self._step.finish(self._run, self._frame, joined(self._parts))

    def _done(self, sentence: str, outputs: Values) -> None:
        self._parts.append(part := {"text": sentence} | outputs)
        self._run.spread(self._frame, self._step, State.PENDING, part)
        self._busy = False
        self._go_on()


class Watch(Step):
    """Passes a stage's outputs on, and shows them to a callback on the game's thread."""

    def __init__(self, name: str, need: int, show: Callable[[Result], object]) -> None:
        super().__init__(name, [need])
        self._show = show

    def start(self, run: Run, frame: Activation) -> None:
        run.context.post(self._tell, run, Result(State.DONE, detach(frame.values[self.needs[0]])))
        self.finish(run, frame, frame.values[self.needs[0]])

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        if self.needs[0] in pieces:
            pieces[self.index] = pieces[self.needs[0]]
            run.context.post(self._tell, run, Result(state, detach(pieces[self.index])))

    def _tell(self, run: Run, result: Result) -> None:
        if not run.context.cancelled() and run.context.callbacks.call(self._show, result) is State.CANCELLED:
            run.context.cancel()
