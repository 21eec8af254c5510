"""A user's function or class as an instance."""

import dataclasses
import inspect
import operator
from collections.abc import Callable
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.features import FEATURES, Feature
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import Slot
from engine_plugin.core.values import name_of
from engine_plugin.graph.building import pipeline, signature
from engine_plugin.graph.building.fusion import THREAD, check_where
from engine_plugin.graph.execution.calling import Program
from engine_plugin.graph.execution.executor import Block, RunContext, Step
from engine_plugin.graph.execution.invoking import StageDefinition, StageHost, invoke
from engine_plugin.graph.execution.steps import Apply
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.graph.runner import ProgramRunner
from engine_plugin.inference.instance import Instance

BATCH = 32


class Stage(Instance):
    """A function, a class or an ONNX model of your own as an instance. Made by `ai.stage` and `ai.onnx`."""

    def __init__(self, sites: Sites, definition: StageDefinition, feature: Feature, where: str, lazy: bool) -> None:
        checks.switch("lazy", lazy)
        self._own = StageRunner(sites, feature, definition, check_where(where), id(self))
        super().__init__(self._own)
        if not lazy:
            self.load()
        sites.runtime.add(self._own)

    def load(self) -> None:
        """Load it now, where it runs, so that its next job need not. `ready` is false until it has loaded."""
        self._own.check_open()
        self._own.manage("load")

    def unload(self) -> None:
        """Free it and call its `close()`, if it has one, once the jobs before this are done. The next job loads it."""
        self._own.check_open()
        self._own.manage("unload")


class StageRunner(ProgramRunner):
    def __init__(self, sites: Sites, feature: Feature, definition: StageDefinition, where: str, identity: int) -> None:
        self.definition, self.host = definition, StageHost(definition)
        self._site, self._loaded = sites.site(where), True
        # A stage that yields runs as a job of its own, whose pieces then stream like a model's.
        self.fused_at = None if definition.streams else where
        block = Block([Step(), Step(), invoke([0, 1], self.host, identity)], 2, (), 2)
        workers = [self._site] if isinstance(self._site, WorkerSite) else []
        super().__init__(sites, feature, Program(definition.name, block, self._site), workers)
        self.model = definition.name
        for worker in workers:
            worker.users.add(self)

    @property
    def ready(self) -> bool:
        return self._loaded and not self.closed

    def check_options(self, options: object) -> object:
        if self.feature.options is not object:
            return super().check_options(options)
        if options is not None and not self.definition.takes_options:
            raise InputError(f"The stage {self.model} takes no options. Give it a parameter named `options`.")
        return options

    def arguments(self, inputs: Values, options: object) -> tuple[list[Any], dict[int, object]]:
        if self.error:  # The job tries again.
            self.error, self._loaded = None, True
        return [inputs, options], {}

    def manage(self, action: str) -> None:
        """Call this method of the host, where the stage runs."""

        def done(result: Result) -> None:
            if action == "load" and result.state.terminal:
                self.error, self._loaded = result.error, result.state is State.DONE
            if result.error:
                self.runtime.events.report_later(result.error)

        if action == "load":
            self.error, self._loaded = None, False
        step = Apply(f"{self.model} ({action})", [0], operator.methodcaller(action), ())
        program = Program(self.model, Block([Step(), step], 0, [self.host], 1), self._site)
        context = RunContext(self.runtime.callbacks.post, self.runtime.callbacks)
        if self._site is self._sites.game:  # There may be no frame before wait_ready(), or after close().
            self._sites.game.make(program, (), context, done).proceed()
        else:
            program.start((), context, done)

    def close(self) -> None:
        if not self.closed:
            super().close()
            # A stage whose worker has ended went with it.
            if all(worker.runner and not self.runtime.closed for worker in self.workers):
                self.manage("close")


def placed(sites: Sites, step: pipeline.StageSpec, default: str | None = None) -> pipeline.StageSpec:
    """A function that yields and a class that is to be called have a life between calls, so they become stages."""
    source = step.stage
    if isinstance(source, type):
        lives = any("__call__" in vars(base) for base in source.__mro__)
    else:
        lives = not isinstance(source, Instance) and signature.yields(source)
    if not lives:
        return step
    stage = Stage(sites, *define(source, (), {}), step.where or default or THREAD, lazy=True)
    return dataclasses.replace(step, stage=stage, where=None)


def define(source: Any, arguments: tuple[Any, ...], settings: Values) -> tuple[StageDefinition, Feature]:
    """Takes `name`, `inputs`, `outputs` and `feature` out of `settings`. The rest is for the constructor."""
    if isinstance(source, Instance):
        raise InputError(f"This {source.feature} is an instance already. Use it as it is, with no ai.stage().")
    entry = signature.entry(source)
    name, inputs, outputs, feature = (
        settings.pop(key, None) or (None if key == "name" else getattr(source, key, None))
        for key in ("name", "inputs", "outputs", "feature")
    )
    name = name_of(source) if name is None else checks.text("name", name, empty=False)
    signature.check_function(entry, "A stage")
    _check_constructor(source, name, arguments, settings)
    found = signature.parameters(entry)
    for _, parameter in found:
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise InputError(f"A stage gets its inputs by name, and {name} takes none so. Wrap it in a function.")
    own = tuple(slot for slot, _ in found if slot.name != "options")
    takes = signature.declared("inputs", inputs) if inputs else own
    _check_declared(name, takes, own, signature.takes_any_name(entry))
    gives = signature.declared("outputs", outputs) if outputs else signature.outputs(entry)
    public = Feature(name, takes, gives, object, "")
    if feature:
        public = _as_feature(name, checks.choice("feature", feature, FEATURES), own)
        takes, gives = public.inputs if signature.takes_any_name(entry) else own, public.outputs
    scored = feature == "embed" and all(slot.name != "queries" for slot in takes)
    takes += FEATURES["embed"].inputs[1:] if scored else ()
    signature.check_names(name, takes)
    batch = BATCH if callable(getattr(source, "batch", None)) else 1
    flags = len(own) < len(found), signature.yields(source)
    options = public.options() if feature else None
    return StageDefinition(name, source, takes, gives, arguments, settings, *flags, batch, options, scored), public


def _check_declared(name: str, takes: tuple[Slot, ...], own: tuple[Slot, ...], any_name: bool) -> None:
    declared, parameters = [slot.name for slot in takes], [slot.name for slot in own]
    strays = [one for one in declared if one not in parameters and not any_name]
    if strays or any(not slot.optional and slot.name not in declared for slot in own):
        raise InputError(f"inputs names {declared}, and the parameters of {name} are {parameters}. Make them agree.")


def _as_feature(name: str, feature: str, own: tuple[Slot, ...]) -> Feature:
    """A backend takes the inputs that it cares for, and need only give the first output."""
    built_in = FEATURES[feature]
    for slot in own:
        if not slot.optional:
            checks.choice(f"input for the {feature} backend {name}:", slot.name, [one.name for one in built_in.inputs])
    first, *rest = built_in.outputs
    outputs = first, *(dataclasses.replace(slot, optional=True) for slot in rest)
    return dataclasses.replace(built_in, outputs=outputs, backend="", streamed=None)


def _check_constructor(source: Callable[..., Any], name: str, arguments: tuple[Any, ...], settings: Values) -> None:
    if isinstance(source, type):
        try:
            inspect.signature(source).bind(*arguments, **settings)
        except TypeError as error:
            raise InputError(f"{name} cannot be made with these arguments: {error}.") from None
    elif arguments or settings:
        given = ", ".join([*map(repr, arguments), *settings])
        raise InputError(f"Only a class takes arguments ({given}), and {name} is none. Use functools.partial.")
