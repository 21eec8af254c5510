"""Has a reply written, and lets through what passes the checks. It has no side effects, so it may run ahead."""

import dataclasses

from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.results import State, Values
from engine_plugin.graph.stages import Stage
from engine_plugin.turn import check, prompt
from engine_plugin.turn.brief import Brief, Question
from engine_plugin.turn.check import DropReason, ReplyChecker
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.layout import StageLayout
from engine_plugin.turn.output import Mark
from engine_plugin.turn.recall import LINE_CHARACTERS
from engine_plugin.turn.speech_filter import SpeechFilter
from engine_plugin.turn.tasks import AwaitableJob, FrameTask, Inbox
from engine_plugin.turn.timeline import Timeline
from engine_plugin.turn.why import Dropped, Why

_A_CLAUSE = 2  # Words. Fewer would be over before the rest is ready.
_NOTES = {
    DropReason.CLAIM: "cannot",
    DropReason.CONSENT: "cannot",
    DropReason.PRIVATE: "deny",
    DropReason.REPEAT: "anew",
}
"""The name of the prompt that tells the model what was wrong."""


class ReplyWriter:
    def __init__(
        self, context: NpcContext, layout: StageLayout, brief: Brief, why: Why, priority: int, timeline: Timeline
    ) -> None:
        self.pieces: Inbox[str | Mark | None] = Inbox()
        """The reply, and then None. Where it is checked, each piece can be spoken by itself."""
        self.is_checked = context.decider.is_checked and not layout.has_own_writer
        self.forgotten = 0
        """How many messages of the history the model had no room for."""
        self._context, self._layout, self._brief, self._why, self._priority = context, layout, brief, why, priority
        self._timeline = timeline
        whole_only = context.channel.filters or layout.rewords or context.agent.character.private
        self._hurries, self._begun, self._tried = bool(context.voice.model) and not whole_only, "", ""
        self._words, self._any = context.agent.language.prompt, False
        self._task = FrameTask(self._write(), self.pieces.put)
        self._task.resume()

    def cancel(self) -> None:
        self._task.cancel()

    async def _write(self) -> None:
        if not self._brief.only_asks:
            await self._answer(dataclasses.replace(self._brief, question=None))
        if self._brief.question:
            self.pieces.put(Mark.QUESTION)
            await self._ask(self._brief.question)
        self.pieces.put(None)

    async def _answer(self, brief: Brief) -> None:
        """If the first sentence fails, the model is told why and tries once more. Then come set words."""
        fault = await self._attempt(brief)
        if fault and not self._any:
            note = _NOTES.get(fault, "unknown")
            note = "unknown" if note == "cannot" and not brief.from_player else note
            fault = fault if brief.done else await self._attempt(brief, self._words[note])
            if fault and not self._any and brief.from_player:
                self._say(self._set_words(brief, note))

    async def _ask(self, question: Question) -> None:
        by_model = not self._layout.has_own_writer and (question.note or not self._context.decider.is_checked)
        if not by_model or await self._attempt(self._brief, question.note, question):
            self._say(question.plain)

    async def _attempt(self, brief: Brief, note: str = "", question: Question | None = None) -> DropReason | None:
        """Returns what stopped it, if anything did."""
        context, opening = self._context, question.opening if question and self.is_checked else ""
        text = context.prompts.text(Brief(brief.line, state=brief.state) if question else brief, note)
        given = context.prompts.inputs(text, opening)
        options = context.prompts.options(
            exact=bool(
                question or "promised" in brief.speakers or brief.facts or brief.found or brief.done or brief.refused
            )
        )
        if self._layout.has_own_writer:
            work = self._layout.write(given, options, self._priority)
        else:
            given = await self._layout.prompt(given, self._priority)
            work = context.decider.write(brief, given | self._hints(brief, note), options, self._priority)
        self._why.prompt = prompt.shown(given)
        with work, self._timeline.span("write") as span:
            if not self.is_checked:
                await self._pass_on(work)
                return None
            checks = ReplyChecker(context.agent.character, context.agent.language, brief, given)
            fault = await self._review(work, given, checks, question)
            span.used = self._any or bool(self._begun)
            return fault

    def _hints(self, brief: Brief, note: str) -> Values:
        """For a local model: the replies that it is not to copy. An answer that is asked for again may be."""
        agent = self._context.agent
        if isinstance(self._context.services.gpt, Stage):
            return {}
        given = brief.facts or brief.memories or brief.found or brief.done or brief.refused or brief.question
        asked = agent.language.telling(brief.line[-LINE_CHARACTERS:]) if brief.state else set()
        answers = given or any(asked & agent.language.telling(name) for name, _ in brief.state)
        stale = agent.history[-check.RECENT_REPLIES :] if note == self._words["anew"] or not answers else []
        is_free = not (brief.done or brief.refused or brief.question)
        rut = check.worn_opening([one.reply for one in agent.history[-check.RECENT_REPLIES :]]) if is_free else ""
        return {"stale": [one.reply for one in stale], "worn": rut}

    async def _pass_on(self, work: AwaitableJob) -> None:
        reader, first = _ReplyStream(work, self._context, by_word=True), True
        while not reader.ended:
            if piece := "".join(await reader.next()):
                self.pieces.put(" " * (self._any and first) + piece)
                self._any, first = True, False

    async def _review(
        self, work: AwaitableJob, given: Values, checks: ReplyChecker, question: Question | None
    ) -> DropReason | None:
        reader, fault = _ReplyStream(work, self._context, given.get("assistant") or ""), None
        while not reader.ended:
            sentences = await reader.next()
            self.forgotten = reader.outputs.get("dropped") or self.forgotten
            if self._hurries and not (question or sentences or self._any or self._begun):
                self._begin_early(reader.opening, checks)
            for sentence in sentences:
                fault = checks.fault(sentence)
                if question and not check.asks(sentence, question, self._context.agent.language):
                    fault = DropReason.NO_QUESTION
                elif self._any and reader.cut_short and sentence is sentences[-1]:
                    fault = DropReason.UNFINISHED
                if fault:
                    self._why.dropped.append(Dropped(sentence.strip(), fault.value))
                else:
                    self._say(sentence)
                if question or fault not in (None, DropReason.CONSENT, DropReason.REPEAT):
                    return fault
        return DropReason.NO_QUESTION if question else fault or (None if self._any else DropReason.SILENT)

    def _begin_early(self, opening: str, checks: ReplyChecker) -> None:
        """The voice starts on the first clause while the rest is written. If the rest fails, it still stands."""
        ends = (mark.end() for mark in self._context.agent.language.clause_end.finditer(opening))
        clause = next((opening[:end] for end in ends if len(opening[:end].split()) >= _A_CLAUSE), "")
        if clause and clause != self._tried and not checks.fault(clause):
            self._begun = clause
            self.pieces.put(clause)
        self._tried = clause

    def _say(self, sentence: str) -> None:
        text, begun = sentence.strip(), "" if self._any else self._begun
        spaced = (self._any or bool(begun)) and (sentence[0].isspace() or sentence.isascii())
        self._any = True
        self.pieces.put(text[len(begun) :] if begun and text.startswith(begun) else " " * spaced + text)

    def _set_words(self, brief: Brief, note: str) -> str:
        words, refuses = (
            self._words,
            brief.refused or brief.cannot or (note == "cannot" and not (brief.done or brief.found)),
        )
        said = [
            *brief.found,
            words["plain_done"] * bool(brief.done),
            words["plain_refused"] * bool(refuses),
            *brief.refused,
        ]
        shrugs, history = words["plain_unknown"], self._context.agent.history
        last = [one.reply for one in history[1 - len(shrugs) :]]
        return " ".join(filter(None, said)) or str(next(one for one in shrugs if one not in last))


class _ReplyStream:
    """A job's sentences as they come, without what is not speech."""

    def __init__(self, work: AwaitableJob, context: NpcContext, opening: str = "", *, by_word: bool = False) -> None:
        self.ended = False
        self.outputs: Values = {}
        self._work, self._opening, self._streamed = work, opening, 0
        self._speech = SpeechFilter(context.agent.character.name, context.services.names(), by_word=by_word)
        self._spoke = False

    @property
    def opening(self) -> str:
        return self._speech.opening

    @property
    def cut_short(self) -> bool:
        """Whether the token limit fell in the middle of the last sentence."""
        return self.outputs.get("finish_reason") == "length" and self._speech.unfinished

    async def next(self) -> list[str]:
        result = await self._work.next()
        text, last = result.outputs.get("text") or "", result.state is State.DONE
        if not isinstance(text, str):
            raise InputError(f"The write stage must give text, not {type(text).__name__}.")
        if last:  # A stage that does not stream gives all of its text only now.
            self.outputs, text = result.outputs, text[self._streamed :]
        elif result.state is not State.PENDING:
            return []
        self._streamed += len(text)
        said, self._opening = self._speech.feed(self._opening + text, last=last), ""
        self.ended, self._spoke = self._speech.ended, self._spoke or bool(said)
        if self._speech.thinking and not self._spoke and self.outputs.get("finish_reason") == "length":
            raise ModelError("The model spent all of its tokens on thinking, and said nothing. Raise npc.max_tokens.")
        return said
