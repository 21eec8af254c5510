"""The characters and labelled lines in this folder's TOML files."""

import contextlib
import inspect
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

import engine_plugin as ep
from engine_plugin.dialogue.actions import Action
from engine_plugin.language.phrasebook import phrasebook
from engine_plugin.language.plan import Situation
from engine_plugin.language.similarity import Asking, Compare, Scores

T = TypeVar("T")
Character = dict[str, Any]
Comparing = Callable[[Compare], Scores]
_TYPES = {"int": int, "bool": bool, "str": str}


def load(pattern: str) -> list[Character]:
    files = sorted(Path(__file__).parent.glob(f"{pattern}.toml"))
    if not files:
        raise FileNotFoundError(f"There is no {pattern}.toml in {Path(__file__).parent}.")
    return [character for file in files for character in tomllib.loads(file.read_text("utf-8"))["characters"]]


def situation(character: Character) -> Situation:
    """As a character would meet its first line."""
    book = phrasebook("en")
    actions = [Action(one["name"], function(one), one["examples"], {}, book) for one in character["actions"]]
    intents = {action.name: action.intent for action in actions}
    return Situation(book, character["name"], character["persona"], character["knows"], [], intents)


@contextlib.contextmanager
def comparing() -> Iterator[Comparing]:
    with ep.Engine() as ai:
        embed = ai.create("embed", "minilm")
        yield lambda asked: embed.evaluate(**asked._asdict())["scores"]


def answered(asking: Asking[T], compare: Comparing) -> T:
    try:
        asked = next(asking)
        while True:
            asked = asking.send(compare(asked))
    except StopIteration as stop:
        result: T = stop.value
        return result


def is_wanted(case: dict[str, Any], name: str, arguments: dict[str, Any]) -> bool:
    """Whether a call is the one that the line is labelled with."""
    given, wanted = ({key: str(value).lower() for key, value in one.items()} for one in (arguments, case["arguments"]))
    return name == case["action"] and given == wanted


def function(action: dict[str, Any]) -> Callable[..., None]:
    """A function that does nothing, with the name, description and signature that a game's would have."""

    def act(**_: object) -> None: ...

    parameters = []
    for name, described in action["parameters"].items():
        default: Any = inspect.Parameter.empty
        if isinstance(described, list):
            kind: Any = Literal[tuple(described)]
        else:
            kind, _, given = described.partition("=")
            kind, default = _TYPES[kind], tomllib.loads(f"value = {given}")["value"] if given else default
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    act.__name__, act.__doc__ = action["name"], action["doc"]
    act.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return act
