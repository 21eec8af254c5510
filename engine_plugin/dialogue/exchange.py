"""Drives one turn: hearing, then a draft, then its delivery. Runs on the game's thread."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Protocol

from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error, InputError, MicrophoneError
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Result, State
from engine_plugin.dialogue.delivery import Delivery, Speaking
from engine_plugin.dialogue.draft import Draft
from engine_plugin.dialogue.hearing import Hearing
from engine_plugin.dialogue.mind import Mind
from engine_plugin.dialogue.shared import TURN_PRIORITY
from engine_plugin.dialogue.speech import Speech
from engine_plugin.dialogue.stages import Stages
from engine_plugin.dialogue.turn import Turn
from engine_plugin.language.intent import Match
from engine_plugin.language.plan import Plan, Situation, unsaid
from engine_plugin.runtime.events import Event


class Owner(Speaking, Protocol):
    """The character whose turn it is."""

    name: str
    _mind: Mind
    _stages: Stages

    def _emit(self, event: Event) -> None: ...

    def _is_next(self, exchange: "Exchange") -> bool: ...

    def _ended(self, exchange: "Exchange", *, later: bool) -> None: ...


class Exchange:
    def __init__(self, owner: Owner, priority: int = TURN_PRIORITY) -> None:
        self.turn = Turn(self.cancel)
        self.priority = priority
        self.ended = self.cancelled = False
        self.error: Error | None = None
        self._now = owner._shared.now
        self.started = self._now()
        """What the timings count from."""
        self.hearing: Hearing | None = None
        self.then: Callable[[Turn], None] | None = None
        """Called after the "done" event."""
        self._owner, self._mind = owner, owner._mind
        self._layout = owner._stages._current
        self._speech = Speech(owner.name)
        self._last_words: list[str] = []
        self._respond: Callable[[Delivery], None] | None = None
        self._draft: Draft | None = None
        self._delivery: Delivery | None = None
        self._written = self._acted = False
        self._dropped = self._streamed = 0
        self._line: str | None = None
        """The player's line as the model got it, which is what the history keeps."""

    @property
    def committed(self) -> bool:
        """Whether something of the answer has reached the player or the game."""
        return self._acted or bool(self.turn.reply)

    def tell(self, text: str) -> None:
        self.turn.heard = text
        self._respond = lambda _: self._draft_for(text).adopt(self._on_result, self._act) if text else self._end()

    def muse(self, cue: str, said: str) -> None:
        """Answer `cue`, which is not the player's and so can ask for no action, without repeating `said`."""

        def respond(_: Delivery) -> None:
            situation = self._mind.situation()
            facts = unsaid(situation.facts, said, situation.book)
            situation = dataclasses.replace(situation, facts=facts, intents={}, improvises=True)
            self._new_draft(cue, situation, from_player=False).adopt(self._on_result, self._act)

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
            self._delivery = Delivery(self._owner, self._layout, self, self._mind.book.joiners, self.priority)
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
        self._layout = self._owner._stages._current  # Hands-free, this turn was made long before the player spoke.
        self.hearing = Hearing(self._layout, self, options)
        return self.hearing

    def _work_ahead(self, text: str, paused: bool) -> None:
        """Use the time while the key is still down. None of this is shown unless the line stands."""
        wanted = self._owner._stages.drafts and not self._layout.metered
        if not (wanted and self._owner._is_next(self) and self._mind.available):
            return
        if paused and text:
            self._draft_for(text)
            return
        self._drop_draft()
        # Words that two guesses in a row agree on seldom change again.
        pairs = zip(text.split(), self._last_words, strict=False)
        stable = [word for word, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
        self._last_words = text.split()
        if stable and self._layout.plain_prompt:
            self._mind.prepare(" ".join(stable))

    def _on_result(self, result: Result) -> None:
        if self.ended or self._written:
            return
        if isinstance(planned := result.outputs.get("plan"), Plan):
            self._on_plan(planned)
        elif result.state is State.PENDING and (piece := result.outputs.get("text")):
            self._streamed += len(piece)
            self._write(piece, last=False)
        elif result.state is State.DONE:
            self._on_written(**result.outputs["value"])
        elif result.state.terminal:
            self.on_failure(result.error)

    def _on_plan(self, planned: Plan) -> None:
        self._commit(planned.action)
        opening = planned.opening if self._layout.takes_opening or not planned.text else ""
        self._write(opening, last=not planned.text, opening=True)

    def _on_written(self, text: object, dropped: int | None) -> None:
        """A stage that does not stream gives all of its text only now."""
        if isinstance(text, str):
            self._dropped = dropped or 0
            self._write(text[self._streamed :], last=True)
        else:
            self.on_failure(InputError(f"The write stage must give text, not {type(text).__name__}."))

    def _act(self, name: str, match: Match) -> tuple[str, bool]:
        self._commit(None)
        self._acted = True
        result, refused = self._mind.actions[name].run(match.arguments, self._owner._shared.callbacks)
        self._emit("action", result, name=name, arguments=match.arguments, refused=refused)
        return result, refused

    def _commit(self, asking: tuple[str, Match] | None) -> None:
        if self._draft and self._draft.from_player:
            self._line = self._draft.line
            self._mind.await_answer(asking)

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
        if self._draft and (self._draft.heard, self._draft.situation) == (line, situation):
            return self._draft
        return self._new_draft(line, situation)

    def _new_draft(self, line: str, situation: Situation, *, from_player: bool = True) -> Draft:
        self._drop_draft()
        self._draft = draft = Draft(self._mind, line, situation, from_player=from_player)
        draft.start(lambda receive: self._layout.start(self._layout.answer(), [draft], self.priority, receive))
        return draft

    def _drop_draft(self) -> None:
        if self._draft:
            self._draft.cancel()
            self._draft = None

    def _emit(self, kind: str, text: str, **fields: object) -> None:
        self._owner._emit(Event(kind, text, turn=self.turn, **fields))  # type: ignore[arg-type]

    def _mark(self, name: str, at: float) -> None:
        self.turn.timings.setdefault(name, (at - self.started) * 1000)

    def _end(self, *, later: bool = False) -> None:
        self.ended = True
        self._drop_draft()
        if self.hearing:
            self.hearing.cancel()
        if self._delivery:
            self._delivery.stop()
        if self._acted or (self.turn.reply and not self.error):
            self._mind.remember(self._line or self.turn.heard, self.turn.reply, self._dropped)
        self._owner._ended(self, later=later)
