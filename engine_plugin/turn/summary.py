"""Turns old talk into notes, when the model has nothing else to do.

A search finds an old line by its subject. It does not find "I'll bring the ring on Friday" by "What did I promise?",
but it does find a note that says that the player promised.
"""

from collections.abc import Sequence

from engine_plugin.characters.agent import Agent
from engine_plugin.characters.memory import RECALLED
from engine_plugin.core import mentions
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.languages import Language
from engine_plugin.core.options import GptOptions
from engine_plugin.core.situation import Exchange
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.instance import runner_of
from engine_plugin.turn.prompt import as_messages, clipped
from engine_plugin.turn.services import IDLE_PRIORITY, Services
from engine_plugin.turn.tasks import FrameTask, start_job

_FRESH = 6
"""So many of the last exchanges are left alone, as they are in the prompt anyway."""
_LOCAL_BATCH, _HOSTED_BATCH = 4, 20
_GROUNDED = 0.6
_OPTIONS = GptOptions(max_tokens=120, temperature=0, session="notes")


class Summariser:
    def __init__(self, services: Services, agent: Agent) -> None:
        self._services, self._agent = services, agent
        self._task: FrameTask | None = None

    def start(self) -> None:
        if not self._task and not isinstance(self._services.gpt, Stage):  # A game's own backend may only do replies.
            self._task = task = FrameTask(self._run(), lambda _: self.cancel())  # The next turn's end tries again.
            task.resume()

    def cancel(self) -> None:
        task, self._task = self._task, None
        if task:
            task.cancel()

    async def _run(self) -> None:
        memory, language, name = self._agent.memory, self._agent.language, self._agent.character.name
        size = _HOSTED_BATCH if runner_of(self._services.gpt).metered else _LOCAL_BATCH
        while (start := max(memory.summarised, len(memory.history) - RECALLED)) + size + _FRESH <= len(memory.history):
            talk = _transcript(memory.history[start : start + size], name, language)
            words = language.prompt
            inputs = {"system": words["notes"], "examples": as_messages(words["note_examples"]), "text": talk}
            outputs = await start_job(self._services.gpt, inputs, _OPTIONS, IDLE_PRIORITY).outputs()
            memory.note(grounded(outputs["text"], talk, language), start + size)
        self._task = None


def grounded(written: str, talk: str, language: Language) -> list[str]:
    """The whole sentences that have their names, their numbers and most of their words from `talk`. Pure."""

    def stems(text: str) -> set[str]:
        return {language.stem(word) for word in mentions.words(text) if len(word) > 3}

    source, figures, notes = stems(talk), language.all_figures(talk), []
    stock = stems(language.prompt["notes"])
    for line in written.splitlines():
        for note in (one.strip(" -*•") for one in SentenceSplitter().sentences(line, last=True)):
            own = stems(note) - stock
            names = all(name.casefold() in talk.casefold() for name in mentions.names(note, language))
            whole = own and not note[-1].isalnum()
            if whole and names and language.figures(note) <= figures and len(own & source) >= _GROUNDED * len(own):
                notes.append(note)
    return notes


def _transcript(exchanges: Sequence[Exchange], name: str, language: Language) -> str:
    lines = (
        (who, text) for one in exchanges for who, text in ((language.prompt["player"], one.heard), (name, one.reply))
    )
    return "\n".join(f"{who}: {clipped(text)}" for who, text in lines if text)
