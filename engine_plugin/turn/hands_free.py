"""Listening without a key: the start of the player's speech stands for its press, and a silence for its release."""

from engine_plugin.core.errors import Error
from engine_plugin.turn import turn_taking
from engine_plugin.turn.hearing import Transcription
from engine_plugin.turn.queue import TurnQueue
from engine_plugin.turn.runner import TurnRunner
from engine_plugin.turn.tasks import FrameTask

_LONGEST_HUM_S = 0.9


class HandsFree:
    def __init__(self, queue: TurnQueue) -> None:
        self.runner = queue.new()
        self._queue, self._services = queue, queue.context.services
        self._speaking = False
        self._screening: FrameTask | None = None
        """While the player talks over a character, and may only be humming along."""

    def on_speech(self, position: int) -> None:
        self._break_in()
        before, self._speaking = self.runner, True
        recording = before.hearing.recording if before.hearing else None
        # If nothing has been answered yet, the player only paused for thought, and this is the same line.
        resumed = recording if not before.ended and not before.committed else None
        talking = None if resumed else self._queue.talking()
        if not talking:
            self._queue.clear()
        self.runner = self._queue.new() if before.hearing or before.ended else before
        hearing = self.runner.new_hearing()
        hearing.listen(resumed.start if resumed else position, again=bool(resumed))
        if talking:
            hearing.on_failure = self._fail
            self._screening = task = FrameTask(self._screen(hearing, talking), self._fail)
            task.resume()
            self._limit(task, self._services.now() + _LONGEST_HUM_S + self._services.audio.input.end_of_turn_s)
        else:
            _answer(self._queue, self.runner, hearing)

    def on_quiet(self) -> None:
        if self._speaking:
            self._speaking = False
            self.runner.release(by_key=False)

    def on_dismissed(self) -> None:
        """A line that is being spoken is still answered."""
        if self._screening and self._queue.closed:
            self._let_pass()
        if not self.runner.hearing:
            self.runner.cancel()

    async def _screen(self, hearing: Transcription, talking: TurnRunner) -> None:
        language, channel = talking.context.agent.language, talking.context.channel
        channel.talked_over = True
        try:
            while True:
                heard = await hearing.next()
                listens = turn_taking.only_listens(heard.text, language, was_asked="?" in talking.turn.reply)
                listens = listens or (not heard.final and hearing.may_be_echo(heard.text))
                # Half of a hum may pass for a word.
                if heard.final or (not listens and (heard.paused or " " in heard.text)):
                    break
                channel.talked_over = not heard.paused
        finally:
            channel.talked_over = False
        if listens:
            self._let_pass()
        else:
            hearing.put_back(heard)
            self._break_in()

    def _limit(self, task: FrameTask, until: float) -> None:
        """Speech that goes on is no hum, whether or not its words are known yet."""
        if self._screening is task and self._speaking:
            if self._services.now() < until:
                self._services.callbacks.post(self._limit, task, until)
            else:
                self._break_in()

    def _break_in(self) -> None:
        task, self._screening, runner = self._screening, None, self.runner
        if task and runner.hearing:
            task.cancel()
            if not runner.ended and not self._queue.closed:
                runner.hearing.on_failure = runner.on_failure
                self._queue.clear()
                _answer(self._queue, runner, runner.hearing)

    def _let_pass(self) -> None:
        """The turn stays, for the player's next line."""
        if self._screening and self.runner.hearing:
            self._screening.cancel()
            self.runner.hearing.cancel()
        self._screening = self.runner.hearing = None
        self._speaking = False
        if self._services.audio.input.watcher is not self:
            self.runner.cancel()

    def _fail(self, error: Error | None) -> None:
        self._break_in()
        self.runner.on_failure(error)


def record(queue: TurnQueue, runner: TurnRunner) -> TurnRunner:
    hearing = runner.new_hearing()
    hearing.listen(None, again=False)
    return _answer(queue, runner, hearing)


def _answer(queue: TurnQueue, runner: TurnRunner, hearing: Transcription) -> TurnRunner:
    return queue.add(runner, lambda _: runner.answer(hearing))
