"""The characters and labelled lines in this folder's TOML files."""

import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

_TYPES = {"int": int, "bool": bool, "str": str}


def load(pattern: str) -> list[dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob(f"{pattern}.toml"))
    return [character for file in files for character in tomllib.loads(file.read_text("utf-8"))["characters"]]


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
