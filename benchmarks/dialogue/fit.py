"""Fits the weights in engine_plugin/language/weights/ to the tuning sets. Run it after any change to the cues."""

import functools
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from benchmarks.dialogue import cases
from benchmarks.dialogue.cases import Character, Comparing
from benchmarks.dialogue.learning import Choice, Shape, fit
from engine_plugin.language import choice, plan, scorer

SHAPES = {
    "spans": Shape(units=0, shrink=0.001, least_uses=2),
    "actions": Shape(units=24, shrink=0.006),
    "facts": Shape(units=16, shrink=0.01),
    "identity": Shape(units=8, shrink=0.003),
    "enquiry": Shape(units=8, shrink=0.002),
}
Example = tuple[str, Choice]
"""With the name of the scorer that it is for."""
Labelled = Iterator[Example]


def spans(character: Character) -> Labelled:
    situation = cases.situation(character)
    for case in character["lines"]:
        action = situation.intents.get(case.get("action", case.get("incomplete")))
        if action and action.wording.slot:
            line, wanted = plan.parse(case["text"], situation), [*case.get("arguments", {}).values()]
            said = action.wording.slot.words(line)
            runs = [said[start:end] for start in range(len(said)) for end in range(start + 1, len(said) + 1)]
            cues = [Counter([*run[0].starting, *run[-1].ending, *(c for w in run for c in w.inside)]) for run in runs]
            yield (
                "spans",
                Choice(cues, [line.raw[run[0].start : run[-1].end].removesuffix("'s") in wanted for run in runs]),
            )


def meanings(character: Character, compare: Comparing) -> Labelled:
    situation = cases.situation(character)
    for case in character["lines"]:
        reading = cases.answered(plan.read(plan.parse(case["text"], situation), situation), compare)
        kind, found = case["kind"], reading.candidates
        wanted = case.get("action", case.get("incomplete"))
        right = [one.name == wanted and (kind == "action" or bool(one.match.missing)) for one in found]
        if any(right) or kind != "action":
            yield "actions", Choice(choice.compete(found), right)
        if not character["knows"]:
            continue
        yield "identity", Choice([reading.subject.cues], [kind == "identity"])
        if kind in ("fact", "unknown", "none") and reading.question.asks:
            yield "enquiry", Choice([reading.subject.cues], [kind != "none"])
            facts = reading.question.cues(reading.facts, reading.similarity)
            if kind != "fact" or case["fact"] in facts:
                yield "facts", Choice(list(facts.values()), [at == case.get("fact") for at in facts])


def labelled(characters: Sequence[Character], label: Callable[[Character], Labelled]) -> list[list[Example]]:
    """For each character."""
    return [list(label(character)) for character in characters]


def write(examples: Iterable[Iterable[Example]]) -> None:
    """Fits each scorer that there are examples for, and has the planner use it."""
    choices = defaultdict(list)
    for name, one in itertools.chain.from_iterable(examples):
        choices[name].append(one)
    for name, some in choices.items():
        text = json.dumps(fit(some, SHAPES[name])).replace('], "', '],\n"')
        (scorer.FOLDER / f"{name}.json").write_text(f"{text}\n", "utf-8")
    scorer.scorer.cache_clear()


def refit(characters: Sequence[Character], compare: Comparing) -> None:
    write(labelled(characters, spans))  # First, as the cues of an action include the odds of its text.
    write(labelled(characters, functools.partial(meanings, compare=compare)))


if __name__ == "__main__":
    with cases.comparing() as compare:
        refit(cases.load("tuning/*"), compare)
