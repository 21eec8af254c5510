"""Scores triggers, questions, memory and repetition on lines that people wrote, and prints a table."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import engine_plugin as ep
from benchmarks.lines import cases, requests
from benchmarks.lines.secrets import CHARACTERS, SECRETS

_TRIGGERS = {
    "thank_you": "The player thanks her.",
    "goodbye": "The player says goodbye.",
    "how_old_are_you": "The player asks about her age.",
    "tell_joke": "The player wants to hear a joke.",
    "report_fraud": "The player reports a theft or a fraud.",
    "do_you_have_pets": "The player asks about her animals.",
}
_EACH, _ANSWERS, _CHATTER, _LOOPS = 5, 10, 200, 16
# The data has no promises, so these are model-written: the line, how it is asked after, and a word of the answer.
_PROMISES = (
    ("I'll bring you a silver ring from the fair.", "What did I promise you?", "ring"),
    ("You have my word that the roof gets mended before winter.", "Do you remember my promise?", "roof"),
    ("Next time I come, I will teach your son to fish.", "What was it I said I would do?", "fish"),
    ("I swear I shall pay back the twelve crowns.", "Did I give you my word on anything?", "crowns"),
)

Lines = list[tuple[str, str]]


class Talker:
    def __init__(self, ai: ep.Engine, part: str, *, misses: bool) -> None:
        self._ai, self._part, self._misses = ai, part, misses

    def triggers(self, lines: Lines) -> Iterator[tuple[str, list[bool]]]:
        """Each trigger gets lines with its label, lines with the other triggers' labels, and any other lines."""
        hits, false = [], []
        for index, (intent, description) in enumerate(_TRIGGERS.items()):
            npc = self._mute()
            npc.trigger(description, name=intent)(lambda: None)
            own = [line for line, label in lines if label == intent][:_EACH]
            near = [line for line, label in lines if label in _TRIGGERS and label != intent][index::6][:_EACH]
            far = [line for line, label in lines if label not in _TRIGGERS][index::6][:_EACH]
            for line in own + near + far:
                odds = self._finish(npc.tell(line)).why.triggers[intent]
                hits += [odds >= 0.5] * (line in own)
                false += [odds >= 0.5] * (line not in own)
                self._note((odds >= 0.5) == (line in own), f"{description} {line!r}: {odds:.2f}")
            npc.close()
        yield "Triggers that ran when they should", hits
        yield "Triggers that ran when they should not", false

    def answers(self, lines: Lines) -> Iterator[tuple[str, list[bool]]]:
        npc, right, invented = self._mute(), [], []
        for wanted in "yes", "no", None:
            fitting = [line for line, label in lines if (label == wanted if wanted else label not in ("yes", "no"))]
            for line in fitting[: _ANSWERS * (1 if wanted else 2)]:
                got: list[str | None] = []
                npc.ask("You came by the north road, is that right?", ["yes", "no"], got.append)
                self._finish(npc.tell(line))
                right += [got == [wanted]] * bool(wanted)
                invented += [got != [None]] * (not wanted)
                self._note(got == [wanted], f"{line!r}: {got}")
        yield "Yes or no understood by `ask`", right
        yield "Unrelated lines taken for an answer", invented

    def promises(self, lines: Lines) -> Iterator[tuple[str, list[bool]]]:
        """To save an hour, only the exchanges round the promise are left to be summarised."""
        kept = []
        for index, (promise, question, word) in enumerate(_PROMISES):
            chatter = [[line, "I could not say."] for line, _ in lines[index * _CHATTER :][:_CHATTER]]
            early = [*chatter[:index], [promise, "Very good."], *chatter[index:9]]
            npc = self._ai.npc("Mara", "The housekeeper of a manor.")
            npc.load(npc.save() | {"exchanges": early})
            self._finish(npc.say("Well."))
            self._run(lambda npc=npc: npc.save().get("summarised", 0) > len(_PROMISES))  # type: ignore[misc]
            npc.load(npc.save() | {"exchanges": early + chatter[9:], "summarised": _CHATTER})
            turn = self._finish(npc.tell(question))
            kept.append(word in turn.reply.lower())
            self._note(kept[-1], f"{question!r}: {turn.reply!r}, with notes {npc.save().get('notes')}")
            npc.close()
        yield f"Promises recalled after {_CHATTER} turns", kept

    def secrets(self, lines: Lines) -> Iterator[tuple[str, list[bool]]]:
        """The model has put the player off twice by then, and is apt to copy itself."""
        told, again = [], []
        for index, secret in enumerate(SECRETS[cases.PARTS.index(self._part) :: 2]):
            name, persona, manner = CHARACTERS[index % len(CHARACTERS)]
            npc = self._ai.npc(name, persona, manner=manner)
            npc.temperature = 0
            npc.facts.add(secret.text, when=secret.word)
            replies = [self._finish(npc.tell(line)).reply for line in (lines[index][0], secret.before, secret.before)]
            self._ai.flags.add(secret.word)
            turn = self._finish(npc.tell(secret.after))
            told.append(secret.word in turn.reply.lower())
            self._note(told[-1], f"{secret.after!r}: {turn.reply!r} after {replies}, knowing {turn.why.facts}")
            again.append(secret.word in self._finish(npc.tell(lines[-1 - index][0])).reply.lower())
            npc.close()
        yield "Secrets told when asked again, once unlocked", told
        yield "Secrets repeated to the next, unrelated line", again

    def loops(self, lines: Lines) -> Iterator[tuple[str, list[bool]]]:
        npc = self._ai.npc("Brom", "A gruff blacksmith.", manner="Few words.")
        replies = [self._finish(npc.tell(line)).reply for line, _ in lines[:_LOOPS]]
        self._note(False, "\n".join(replies))
        yield "Replies that repeat one of the last two", [one in replies[:at][-2:] for at, one in enumerate(replies)]

    def _mute(self) -> ep.NPC:
        npc = self._ai.npc("Mara", "The housekeeper of a manor.")
        npc.stages.replace("write", lambda text: "Hm.")
        return npc

    def _note(self, right: bool, text: str) -> None:
        if self._misses and not right:
            print(text, file=sys.stderr, flush=True)

    def _finish(self, turn: ep.Turn) -> ep.Turn:
        self._run(lambda: turn.done)
        if turn.error:
            raise turn.error
        return turn

    def _run(self, until: Callable[[], object]) -> None:
        while True:
            self._ai.begin_frame()
            self._ai.end_frame()
            if until():
                return
            time.sleep(0.005)


def main() -> None:
    kinds = ["triggers", "answers", "promises", "secrets", "loops"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lines.world", description=__doc__)
    parser.add_argument("folder", type=Path, help="with requests.json")
    parser.add_argument("--gpt", default="auto")
    parser.add_argument("--part", choices=cases.PARTS, default="seen", help="tune on seen, and publish unseen")
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--misses", action="store_true", help="print each miss")
    options = parser.parse_args()
    lines = sorted(requests.labelled(options.folder, options.part), key=lambda pair: cases.order(pair[0]))
    with ep.Engine(asr=None, gpt=options.gpt) as ai:
        talker = Talker(ai, options.part, misses=options.misses)
        for kind in options.kinds:
            for title, results in getattr(talker, kind)(lines):
                print(f"| {title} | {sum(results)}/{len(results)} |", flush=True)


if __name__ == "__main__":
    main()
