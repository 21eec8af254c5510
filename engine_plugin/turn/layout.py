"""Runs each step of a turn: as a graph where the game has stages there, and otherwise directly."""

from collections.abc import Callable, Sequence
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.errors import InputError
from engine_plugin.core.features import GPT
from engine_plugin.core.options import AsrOptions, GptOptions, TtsOptions
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import bind
from engine_plugin.core.values import Body
from engine_plugin.graph.building.compiler import Compiler, instances_in
from engine_plugin.graph.building.fusion import GAME
from engine_plugin.graph.building.pipeline import StageSpec, by_sentence, step
from engine_plugin.graph.execution.calling import Deliver, Program, StreamedInput
from engine_plugin.graph.execution.executor import RunContext
from engine_plugin.graph.placing.threads import GameThreadRun
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.turn import stage_graphs
from engine_plugin.turn.services import TURN_PRIORITY, Services
from engine_plugin.turn.tasks import AwaitableJob, Start, start_job

HEAR, PLAN, WRITE, SPEAK = BUILT_IN = "hear", "plan", "write", "speak"

Line = dict[str, StageSpec | None]
"""By name, in order. None is the built-in stage."""


class StageLayout:
    """One arrangement of stages. A turn keeps the one that it began with. Stages that do not fit raise at once."""

    def __init__(self, services: Services, character: str, line: Line) -> None:
        self.services, self.character, self.line = services, character, line
        self._after: dict[str | None, list[StageSpec]] = {}
        """What was inserted, by the built-in stage that it follows."""
        inserted = self._after[None] = []
        for name, stage in line.items():
            if name in BUILT_IN:
                inserted = self._after[name] = []
            elif stage:
                inserted.append(stage)
        after = self._after
        self.has_own_plan, self.has_own_writer, self.has_own_voice = (bool(line[one]) for one in (PLAN, WRITE, SPEAK))
        self.rewords = bool(after[WRITE])
        self.plain_prompt = not (after[HEAR] or line[PLAN] or after[PLAN] or line[WRITE])
        """The player's words reach the built-in model as they are, so they can be cached there as they come."""
        self._programs: dict[object, Program] = {}
        self._ahead = [services.embed, *([] if line[WRITE] else [services.gpt])]
        """The instances that a draft uses."""
        self._compile_all()

    @property
    def streams(self) -> bool:
        """Whether the first stage can read the microphone as it records."""
        first = self._hearers()[0].stage
        return isinstance(first, Instance) and bool(runner_of(first).feature.streamed)

    @property
    def metered(self) -> bool:
        """Whether a draft that turns out not to be wanted would be paid for."""
        return any(runner_of(instance).metered for instance in self._ahead)

    def check_hears(self) -> None:
        self._hearers()

    def hear(self, audio: Audio | AudioFile | StreamedInput, options: AsrOptions) -> Start:
        if HEAR in self._programs:
            return self._graph(HEAR, TURN_PRIORITY, audio, options)

        def start(receive: Deliver) -> JobRequest:
            runner = runner_of(self._hearers()[0].stage)
            if not isinstance(audio, StreamedInput):
                return runner.open(receive, {"audio": audio}, options, TURN_PRIORITY)
            audio.attach(job := runner.open(receive, {}, options, TURN_PRIORITY))
            return job

        return start

    async def read(self, heard: str, priority: int) -> str:
        """The player's line, as the stages after "hear" leave it."""
        return await self._text("line", "The line that a stage gave", heard, priority)

    async def plan(self, line: str, priority: int) -> str:
        return await self._text(PLAN, "What the plan stage gave", line, priority)

    async def prompt(self, given: Values, priority: int) -> Values:
        if "prompt" not in self._programs:
            return given
        return bind(GPT.inputs, await AwaitableJob(self._graph("prompt", priority, given)).outputs())

    def write(self, prompt: Values, options: GptOptions, priority: int) -> AwaitableJob:
        """Only if it `has_own_writer`."""
        return AwaitableJob(self._graph(WRITE, priority, prompt, options))

    def reword(self, sentence: str, priority: int) -> AwaitableJob:
        return AwaitableJob(self._graph("reword", priority, sentence))

    async def speak(self, tts: Instance | None, text: str, options: TtsOptions, priority: int) -> tuple[object, Values]:
        """The sound as the last stage gave it, and the voice's own outputs."""
        if tts and not (self.has_own_voice or self._after[SPEAK]):
            spoken = await start_job(tts, {"text": text}, options, priority).outputs()
            return spoken["audio"], spoken
        if (SPEAK, tts) not in self._programs:
            voice = self.line[SPEAK] or StageSpec(tts, SPEAK, whole=True)
            self._compile((SPEAK, tts), stage_graphs.speaking([voice, *self._after[SPEAK]]))
        outputs = await AwaitableJob(self._graph((SPEAK, tts), priority, text, options)).outputs()
        return outputs["audio"], outputs["spoken"]

    async def _text(self, key: str, what: str, text: str, priority: int) -> str:
        if key not in self._programs:
            return text
        return checks.text(what, (await AwaitableJob(self._graph(key, priority, text)).outputs())["text"]).strip()

    def _hearers(self) -> list[StageSpec]:
        if not (self.services.asr or self.line[HEAR]):
            raise InputError("This engine was made with asr=None, so it cannot hear. Use tell(), or name a model.")
        before = self._after[None]
        return [*before, self.line[HEAR] or StageSpec(self.services.asr, HEAR)]

    def _compile_all(self) -> None:
        line, after = self.line, self._after
        if line[HEAR] or (after[None] and self.services.asr):
            self._compile(HEAR, stage_graphs.hearing(self._hearers()))
        if after[HEAR]:
            self._ahead += self._compile("line", stage_graphs.text_through(HEAR, after[HEAR]))
        if plan := line[PLAN]:
            self._ahead += self._compile(PLAN, stage_graphs.text_through("the line", [plan]))
        if writer := line[WRITE]:
            self._ahead += self._compile(WRITE, stage_graphs.writing([*after[PLAN], writer]))
        elif after[PLAN]:
            self._ahead += self._compile("prompt", stage_graphs.prompting(after[PLAN]))
        if after[WRITE]:
            self._compile("reword", stage_graphs.text_through(WRITE, [by_sentence(one) for one in after[WRITE]]))
        if line[SPEAK] or after[SPEAK]:  # Only to check it, as the voice is not chosen yet.
            stage_graphs.speaking([line[SPEAK] or step(_any_voice, name=SPEAK), *after[SPEAK]])

    def _compile(self, key: object, body: Body) -> Sequence[Instance]:
        self._programs[key] = Compiler(self.services.sites, self).program("turn", body, None, GAME)
        return instances_in(body.result)

    def _graph(self, key: object, priority: int, *arguments: Any) -> Start:
        def start(receive: Callable[[Result], None]) -> GameThreadRun:
            def unwrap(result: Result) -> None:
                receive(Result(State.DONE, result.outputs["value"]) if result.state is State.DONE else result)

            callbacks = self.services.callbacks
            context = RunContext(callbacks.post, callbacks, lambda: run.end(), lambda: run.cancelled, priority)
            run: GameThreadRun = self.services.sites.game.make(
                self._programs[key], [self.character, *arguments], context, unwrap
            )
            run.proceed(tell=False)  # The game may be outside a frame, where no handler is to run.
            return run

        return start


def _any_voice(text: str) -> Audio:
    raise NotImplementedError
