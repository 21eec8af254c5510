"""Users' stages where they run: made on demand, called, and let go."""

import contextlib
import functools
import inspect
import itertools
import pkgutil
import threading
import types
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.errors import ClosedError
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import Slot
from engine_plugin.graph.execution.executor import Activation, Call, Run, StageError, Step, blame, source_of
from engine_plugin.graph.execution.pieces import joined
from engine_plugin.graph.execution.steps import frozen

_hosts_in_worker: dict[int, "StageHost"] = {}


@dataclass(frozen=True)
class StageDefinition:
    """All that it takes to make a stage. It travels with each job, so a new worker needs no introduction."""

    name: str
    source: Any
    """A function, a class, or "module:class" for one that the game is not to import."""
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    arguments: tuple[Any, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    takes_options: bool = False
    streams: bool = False
    batch: int = 1
    default_options: object = None
    """Set only for a backend."""
    scored: bool = False
    """An embedder that takes no queries, so their scores are worked out from its vectors."""
    key: int = field(default_factory=itertools.count().__next__)


class StageHost:
    """Holds a stage while it is loaded. All copies that are sent to one worker become the same host there."""

    def __init__(self, definition: StageDefinition) -> None:
        self.definition = definition
        self._stage: Any = None
        self._lock = threading.RLock()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _host_in_worker, (self.definition,)

    def use(self, work: Callable[[Any], Any]) -> Any:
        """For any thread. An object has state, so it gets one call at a time. A function may get several."""
        with contextlib.nullcontext() if inspect.isroutine(self.definition.source) else self._lock:
            return work(self._loaded())

    def load(self) -> None:
        self._loaded()

    def unload(self) -> None:
        with self._lock:
            stage, self._stage = self._stage, None
            if isinstance(self.definition.source, type | str) and hasattr(stage, "close"):
                stage.close()

    def close(self) -> None:
        self._closed = True
        self.unload()
        _hosts_in_worker.pop(self.definition.key, None)

    def _loaded(self) -> Any:
        definition = self.definition
        with self._lock:
            if self._closed:
                raise ClosedError(f"The stage {definition.name} is closed. Make another, and a graph with that.")
            if self._stage is None:
                source = definition.source
                source = pkgutil.resolve_name(source) if isinstance(source, str) else source
                is_class = isinstance(source, type)
                self._stage = source(*definition.arguments, **definition.settings) if is_class else source
            return self._stage


def _host_in_worker(definition: StageDefinition) -> StageHost:
    return _hosts_in_worker.setdefault(definition.key, StageHost(definition))


class Invoke(Step):
    """Calls a stage. Its needs are the inputs and the options."""

    timed = True

    def __init__(self, needs: Sequence[int], host: StageHost, identity: int) -> None:
        """`identity` is the key of its options in `RunContext.options`."""
        self.definition = definition = host.definition
        super().__init__(definition.name, needs)
        self._host, self._identity, self.source = host, identity, source_of(definition.source)
        self._required = {slot.name for slot in definition.outputs if not slot.optional}
        first = definition.outputs[0] if definition.default_options else None
        self._typed = first if first and first.type in (str, Audio) else None
        """A backend stands in for a model, whose callers count on the type of its first output."""

    def prepare(self, run: Run, frame: Activation) -> Call:
        return self._host.use, [functools.partial(self._call, self._inputs(run, frame))]

    def _inputs(self, run: Run, frame: Activation) -> Values:
        given, inputs = frame.values[self.needs[0]], {}
        for slot in self.definition.inputs:
            if (value := given.get(slot.name)) is not None or not slot.optional:
                inputs[slot.name] = frozen(value) if type(value) is np.ndarray and value.flags.writeable else value
        if self.definition.takes_options:
            options = run.context.options.get(self._identity, frame.values[self.needs[1]])
            if (options := self.definition.default_options if options is None else options) is not None:
                inputs["options"] = options
        return inputs

    def _call(self, inputs: Values, stage: Any) -> Any:
        if self.definition.scored and (queries := inputs.pop("queries", None)) is not None:
            return self._scores(stage, inputs, queries)
        return self._outputs(stage(**decoded(inputs)))

    def _scores(self, stage: Any, inputs: Values, queries: list[str]) -> Values:
        texts = [*inputs["texts"], *queries]
        vectors = np.asarray(self._outputs(stage(**inputs | {"texts": texts})).get("vectors", ()), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts):
            raise StageError(f"{self.name} must give a vector for each of {len(texts)} texts, not {vectors.shape}.")
        unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)
        count = len(texts) - len(queries)
        return {"scores": unit[count:] @ unit[:count].T}

    def _outputs(self, value: Any, *, whole: bool = True) -> Values:
        outputs = self._named(value, whole)
        if (slot := self._typed) and slot.name in outputs and not isinstance(outputs[slot.name], slot.type):
            kind = type(outputs[slot.name]).__name__
            raise StageError(f"The backend {self.name} must give {slot.name} as {slot.type_name}, and gave {kind}.")
        return outputs

    def _named(self, value: Any, whole: bool) -> Values:
        slots = self.definition.outputs
        if type(value) is not dict:
            refuse_generator(self.name, value)
        if not slots:
            return as_outputs(value)
        if type(value) is not dict or not (value.keys() >= self._required or len(slots) > 1):
            if isinstance(value, tuple) and len(value) == len(slots) > 1:
                return dict(zip((slot.name for slot in slots), value, strict=True))
            if len(slots) == 1 or self._required <= {slots[0].name}:
                return {slots[0].name: value}
        if not isinstance(value, Mapping) or (whole and not value.keys() >= self._required):
            found = ", ".join(map(repr, value)) if isinstance(value, Mapping) else f"a {type(value).__name__}"
            names = ", ".join(repr(slot.name) for slot in slots if not slot.optional)
            raise StageError(f"The stage {self.name} must return a dictionary of {names}, and gave {found}.")
        return dict(value)


class InvokeBatched(Invoke):
    """Takes along the other items of a MAP that are waiting for the same stage."""

    def prepare(self, run: Run, frame: Activation) -> Call:
        others = [entry for entry in run.ready if entry[0] is self][: self.definition.batch - 1]
        for entry in others:
            run.ready.remove(entry)
        frames = frame.notes[self] = [frame, *(other for _, other in others)]
        return self._host.use, [functools.partial(self._batch, [self._inputs(run, one) for one in frames])]

    def _batch(self, items: list[Values], stage: Any) -> list[Values]:
        if len(items) == 1:
            return [self._call(items[0], stage)]
        results = [self._outputs(value) for value in stage.batch([decoded(inputs) for inputs in items])]
        if len(results) != len(items):
            raise StageError(f"{self.name}.batch() got {len(items)} items and gave {len(results)}. Give one for each.")
        return results

    def finish(self, run: Run, frame: Activation, value: Any) -> None:
        for own, outputs in zip(frame.notes.pop(self), value, strict=True):
            super().finish(run, own, outputs)


class InvokeStreaming(Invoke):
    """For a stage that yields. Each piece is a function call of its own, so frames and cancelling come between."""

    def prepare(self, run: Run, frame: Activation) -> Call:
        if self not in frame.notes:
            frame.notes[self] = self._pieces(self._inputs(run, frame))
        return self._host.use, [lambda _: next(frame.notes[self])]

    def _pieces(self, inputs: Values) -> Generator[Result, None, None]:
        parts = []
        with contextlib.closing(_drawn(self._host.use(lambda stage: stage(**decoded(inputs))))) as pieces:
            while True:
                try:
                    piece = next(pieces)
                except StopIteration as stop:
                    last = stop.value
                    break
                if not isinstance(piece, Result):
                    piece = Result(State.PENDING, self._outputs(piece, whole=False))
                parts += [piece.outputs] * (piece.state is State.PENDING)
                yield piece
        empty = {slot.name: "" for slot in self.definition.outputs if slot.type is str and not slot.optional}
        whole = empty | joined(parts) | ({} if last is None else self._outputs(last, whole=False))
        # With no output at all, the next stage would get the text that this one was to filter.
        yield Result(State.DONE, self._outputs(whole if whole or self.definition.outputs else {"text": ""}))

    def finish(self, run: Run, frame: Activation, value: Result) -> None:
        if value.state is State.DONE:
            super().finish(run, frame, value.outputs)
        elif value.state.terminal:
            run.fail(value.error and blame(self.name, value.error))
        else:
            run.emit(value)
            run.ready.append((self, frame))


def invoke(needs: Sequence[int], host: StageHost, identity: int) -> Invoke:
    kind = InvokeStreaming if host.definition.streams else InvokeBatched if host.definition.batch > 1 else Invoke
    return kind(needs, host, identity)


def _drawn(given: Any) -> Generator[Any, None, Any]:
    """A decorator may have gathered the pieces into a result already."""
    return (yield from given) if isinstance(given, Iterator) else given


def refuse_generator(name: str, value: object) -> None:
    if isinstance(value, types.GeneratorType):
        raise StageError(
            f"{name} returned a generator. To stream it, write `yield from` in place of `return`, "
            "or annotate the result as an Iterator. To pass its items on, return a list."
        )


def as_outputs(value: Any) -> Values:
    """What a function that declares no outputs has given."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return value
    return {output_name(type(value)): value}


def output_name(kind: Any) -> str:
    return "text" if kind is str else "audio" if kind is Audio else "output"


def decoded(inputs: Values) -> Values:
    """Users' code gets sound as an Audio, also when the caller named a file."""
    for name, value in inputs.items():
        if type(value) is AudioFile:
            from engine_plugin.audio.signal.decode import whole  # Its decoders are slow to import.

            inputs[name] = whole(value)
    return inputs
