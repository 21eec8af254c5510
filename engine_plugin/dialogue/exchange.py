"""Drives one turn: hearing, then a draft, then its delivery. Runs on the game's thread."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Protocol

from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error, MicrophoneError
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import State
from engine_plugin.dialogue.delivery import Delivery, Speaking
from engine_plugin.dialogue.draft import Draft, Step
from engine_plugin.dialogue.hearing import Hearing
from engine_plugin.dialogue.mind import Mind
from engine_plugin.dialogue.speech import Speech
from engine_plugin.dialogue.stage import TURN_PRIORITY
from engine_plugin.dialogue.turn import Turn
from engine_plugin.language.intent import Match
from engine_plugin.language.plan import Plan, unsaid
from engine_plugin.runtime.events import Event


class Owner(Speaking, Protocol):
    """The character whose turn it is."""

    name: str
    _mind: Mind

    def _emit(self, event: Event) -> None: ...

    def _is_next(self, exchange: "Exchange") -> bool: ...

    def _ended(self, exchange: "Exchange", *, later: bool) -> None: ...


class Exchange:
    def __init__(self, owner: Owner, priority: int = TURN_PRIORITY) -> None:
        self.turn = Turn(self.cancel)
        self.priority = priority
        self.ended = self.cancelled = False
        self.error: Error | None = None
        self._now = owner._stage.now
        self.started = self._now()
        """What the timings count from."""
        self.hearing: Hearing | None = None
        self.then: Callable[[Turn], None] | None = None
        """Called after the "done" event."""
        self._owner, self._mind = owner, owner._mind
        self._speech = Speech(owner.name)
        self._last_words: list[str] = []
        self._respond: Callable[[Delivery], None] | None = None
        self._draft: Draft | None = None
        self._delivery: Delivery | None = None
        self._written = self._acted = False
        self._dropped = 0

    @property
    def committed(self) -> bool:
        """Whether something of the answer has reached the player or the game."""
        return self._acted or bool(self.turn.reply)

    def tell(self, text: str) -> None:
        self.turn.heard = text
        self._respond = lambda _: self._draft_for(text).adopt(self._on_step) if text else self._end()

    def muse(self, cue: str, said: str) -> None:
        """Answer `cue`, which is not the player's and so can ask for no action, without repeating `said`."""

        def respond(_: Delivery) -> None:
            situation = self._mind.situation()
            facts = unsaid(situation.facts, said, situation.book)
            situation = dataclasses.replace(situation, facts=facts, intents={}, improvises=True)
            self._draft = Draft(self._mind, cue, situation, self.priority)
            self._draft.adopt(self._on_step)
            self._draft.start()

        self._respond = respond

    def say(self, text: str) -> None:
        self._respond = lambda delivery: delivery.feed(text, last=True)

    def play(self, recording: Audio | AudioFile, text: str) -> None:
        self._respond = lambda delivery: delivery.play(recording, text)

    def hear(self, audio: Audio | AudioFile) -> None:
        self._new_hearing().hear(audio)

    def listen(self, since: int | None = None, *, again: bool = False) -> None:
        self._new_hearing().listen(since, again=again)

    def release(self, *, by_key: bool = True) -> None:
        self.started = self._now()
        if self.hearing:
            self.hearing.release(by_key=by_key)

    def advance(self) -> None:
        """Start the reply, if the player's line is known and the turns before this one are over."""
        if self._respond and not self._delivery and not self.ended and self._owner._is_next(self):
            self._delivery = Delivery(self._owner, self, self._mind.book.joiners, self.priority)
            self._respond(self._delivery)

    def cancel(self) -> None:
        if not self.ended:
            self.cancelled = True
            self._end(later=True)

    def on_partial(self, text: str, paused: bool) -> None:
        self._work_ahead(text, paused)
        if text != self.turn.heard:
            self.turn.heard = text
            self._emit("heard", text, final=False)

    def on_line(self, text: str, speech_end: float | None) -> None:
        if speech_end:
            self._mark("speech_end_ms", speech_end)
        self._mark("transcript_ms", self._now())
        self.tell(text)
        if text:
            self._emit("heard", text)
        self.advance()

    def on_hint(self, hint: MicrophoneError) -> None:
        # The turn does not fail: a headset with a noise gate sounds the same when nothing is said.
        self._emit("error", str(hint), error=hint)

    def on_words(self, text: str) -> None:
        self.turn.reply += text
        self._emit("text", text)

    def on_sound(self, clip: Clip) -> None:
        self._mark("first_sound_ms", clip.start or self._now())
        self._emit("speech", "".join(word.text for word in clip.words), audio=clip.audio, visemes=tuple(clip.visemes))

    def on_delivered(self) -> None:
        self._end()

    def on_failure(self, error: Error | None) -> None:
        if not self.ended:
            self.error, self.cancelled = error, error is None
            self._end()

    def _new_hearing(self) -> Hearing:
        options = AsrOptions(language=self._mind.book.code, hotwords=self._mind.hints())
        self.hearing = Hearing(self._owner._stage, self, options)
        return self.hearing

    def _work_ahead(self, text: str, paused: bool) -> None:
        """Use the time while the key is still down. None of this is shown unless the line stands."""
        if not self._owner._is_next(self) or not self._mind.available or self._owner._stage.metered():
            return
        if paused and text:
            self._draft_for(text)
            return
        self._drop_draft()
        # Words that two guesses in a row agree on seldom change again.
        pairs = zip(text.split(), self._last_words, strict=False)
        stable = [word for word, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
        self._last_words = text.split()
        if stable:
            self._mind.prepare(" ".join(stable))

    def _on_step(self, step: Step) -> None:
        if self.ended or self._written:
            return
        if isinstance(step, Plan):
            self._on_plan(step)
        elif step.state is State.PENDING:
            self._write(step.outputs["text"], last=False)
        elif step.state is State.DONE:
            self._dropped = step.outputs["dropped"]
            self._write("", last=True)
        else:
            self.on_failure(step.error)

    def _on_plan(self, planned: Plan) -> None:
        asking = planned.action if planned.action and planned.action[1].missing else None
        if self.turn.heard:
            self._mind.await_answer(asking)
        if planned.action and not asking:
            self._act(*planned.action)
        else:
            self._write(planned.opening, last=not planned.text, opening=True)

    def _act(self, name: str, match: Match) -> None:
        self._acted = True
        result, refused = self._mind.actions[name].run(match.arguments, self._owner._stage.callbacks)
        self._emit("action", result, name=name, arguments=match.arguments, refused=refused)
        if self._draft:  # Gone if the action or a handler ended the turn.
            self._draft.start(self._mind.planner.after_action(self.turn.heard, result, refused, self._draft.situation))

    def _write(self, piece: str, *, last: bool, opening: bool = False) -> None:
        assert self._delivery
        if said := self._speech.feed(piece, last=last):
            self._mark("first_word_ms", self._now())
        self._written = last or self._speech.ended
        if self._written:
            self._drop_draft()
        if opening and not self._written and said == piece:
            self._delivery.open_with(said)
        else:
            self._delivery.feed(said, last=self._written)

    def _draft_for(self, line: str) -> Draft:
        situation = self._mind.situation()
        if not self._draft or (self._draft.heard, self._draft.situation) != (line, situation):
            self._drop_draft()
            self._draft = Draft(self._mind, line, situation, self.priority)
            self._draft.start()
        return self._draft

    def _drop_draft(self) -> None:
        if self._draft:
            self._draft.cancel()
            self._draft = None

    def _emit(self, kind: str, text: str, **fields: object) -> None:
        self._owner._emit(Event(kind, text, turn=self.turn, **fields))  # type: ignore[arg-type]

    def _mark(self, stage: str, at: float) -> None:
        self.turn.timings.setdefault(stage, (at - self.started) * 1000)

    def _end(self, *, later: bool = False) -> None:
        self.ended = True
        self._drop_draft()
        if self.hearing:
            self.hearing.cancel()
        if self._delivery:
            self._delivery.stop()
        if self._acted or (self.turn.reply and not self.error):
            self._mind.remember(self.turn.heard, self.turn.reply, self._dropped)
        self._owner._ended(self, later=later)
