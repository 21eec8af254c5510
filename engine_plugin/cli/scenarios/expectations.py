"""How what the characters did differs from what a step expects. Pure."""

from collections.abc import Iterator, Sequence

from engine_plugin.characters.parameters import label
from engine_plugin.cli.scenarios.file import ScenarioStep, listed, read_call
from engine_plugin.core import mentions
from engine_plugin.core.languages import Language
from engine_plugin.core.situation import LIKELY
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.why import ActionCall


def misses(step: ScenarioStep, turns: Sequence[Turn], language: Language) -> Iterator[str]:
    def spelt(text: str) -> list[str]:
        return [f" {' '.join(mentions.words(one))} " for one in (text, language.with_digits(text))]

    def has(phrases: str) -> bool:
        return any(own in reply for one in phrases.split("|") for own, reply in zip(spelt(one), said, strict=True))

    said, speakers = spelt(" ".join(turn.reply for turn in turns)), [turn.npc.name for turn in turns if turn.reply]
    yield from (f"The turn failed: {turn.error}" for turn in turns if turn.error)
    if step.speaker and speakers[:1] != [step.speaker]:
        yield f"{step.speaker} should have answered, but {speakers[0] if speakers else 'no one'} did."
    ran, wanted = [call for turn in turns for call in turn.why.calls if call.ran], listed(step.calls)
    if step.calls is not None and not (len(ran) == len(wanted) and all(map(_fits, ran, wanted))):
        yield f"The calls should have been {_joined(wanted)}, but were {_joined(list(map(_written, ran)))}."
    fired = sorted(name for turn in turns for name, odds in turn.why.triggers.items() if odds >= LIKELY)
    if step.triggers is not None and fired != sorted(listed(step.triggers)):
        yield f"The triggers should have been {_joined(listed(step.triggers))}, but were {_joined(fired)}."
    if step.asks is not None and step.asks != any(turn.why.asked for turn in turns):
        yield f"The reply should {'' if step.asks else 'not '}have asked before acting."
    yield from (f"The reply should have said {one!r}." for one in listed(step.says) if not has(one))
    yield from (f"The reply should not have said {one!r}." for one in listed(step.never_says) if has(one))
    quiet = speakers if step.silent is True else listed(step.silent)
    yield from (f"{name} should have been silent." for name in dict.fromkeys(speakers) if name in quiet)


def _fits(call: ActionCall, wanted: str) -> bool:
    """An argument that the step leaves out may be anything."""
    name, arguments = read_call(wanted)
    given = {key: _plain(label(value)) for key, value in call.arguments.items()}
    return call.name == name and all(given.get(key) == _plain(value) for key, value in arguments.items())


def _plain(value: str) -> str:
    return mentions.spoken(value).casefold().removesuffix(".0")


def _written(call: ActionCall) -> str:
    return f"{call.name}({', '.join(f'{key}={label(value)}' for key, value in call.arguments.items())})"


def _joined(names: Sequence[str]) -> str:
    return ", ".join(names) or "none"
