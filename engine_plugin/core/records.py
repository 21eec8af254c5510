"""Checks parsed JSON or TOML against a type, with msgspec, and words each fault for whoever wrote the data."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError

_T = TypeVar("_T")

Text = Annotated[str, msgspec.Meta(pattern=r"\S", description="text that is not empty")]

# msgspec gives the place and the kind of a fault only as words, as in "Expected `int`, got `str` - at `$.a[0].b`".
_FAULT = re.compile(r"(.*?)(?: - at (?:`key` in )?`\$([^`]*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (missing required|contains unknown) field `(.*)`", re.DOTALL)
_NAMES = {inspect.StrType: "text", inspect.BoolType: "true or false", inspect.NoneType: "null"}


class RecordError(InputError):
    """A field of some data cannot be used."""

    path: tuple[str | int, ...] = ()
    """The keys and list indices that lead to the field."""
    key = ""
    """The same as text, such as "sources[0].repo". Empty if the fault is in the whole."""
    problem = ""
    """The cause and the fix, without the place."""


class _Saved(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


def convert(what: str, data: object, kind: type[_T]) -> _T:
    """`data` as a `kind`, or a RecordError that begins with `what`, as in "The model card a.toml".

    `Meta(description=...)` on a type says what it "must be". A `__post_init__` may raise InputError.
    """
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as fault:
        path, problem = _explain(fault, data, inspect.type_info(kind))
    except UnicodeError:
        path, problem = [], "A name in it is not valid Unicode. Write it again."
    raise fault_at(what, path, problem)


def check_format(what: str, data: Mapping[str, Any], newest: int) -> None:
    """Do this first, as what a newer release stored may differ in any other way."""
    if isinstance(version := data.get("format"), int) and version > newest:
        problem = f"Format {checks.shown(version)} is from a newer release. Upgrade engine-plugin."
        raise fault_at(what, ["format"], problem)


def convert_saved(what: str, state: object, kind: type[_T], newest: int) -> _T:
    """`convert`, for what a `save()` returned in any format up to `newest`."""
    if not isinstance(state, Mapping):
        hint = " Parse it with json.loads first." if isinstance(state, str | bytes) else ""
        raise InputError(f"{what} must be the dict that save() returned, not {type(state).__name__}.{hint}")
    check_format(what, state, newest)
    try:
        convert(what, state, _Saved)
        return convert(what, state, kind)
    except RecordError as error:
        raise InputError(f"{error} Nothing was changed. Load another save.") from None


def fault_at(what: str, path: Sequence[str | int], problem: str) -> RecordError:
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path).removeprefix(".")
    error = RecordError(f"{what}, key {key!r}: {problem}" if key else f"{what}: {problem}")
    error.path, error.key, error.problem = tuple(path), key, problem
    return error


def _explain(fault: Exception, value: Any, kind: inspect.Type) -> tuple[list[str | int], str]:
    words, place = _FAULT.fullmatch(str(fault)).groups("")  # type: ignore[union-attr]
    place, in_dict, _ = place.partition("[...]")  # Which of a dict's keys it was is not told.
    path: list[str | int] = []
    for name, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", place):
        step = name or int(index)
        try:
            kind, value = _parts(kind, value)[step], value[step]
        except (LookupError, TypeError):  # It was no place, but the end of an unknown key.
            break
        path.append(step)
    if isinstance(fault.__cause__, InputError):
        return path, str(fault.__cause__)
    if not in_dict and (field := _FIELD.fullmatch(words)):
        known, name = _parts(kind, value), field[2]
        if field[1] == "contains unknown":
            return [*path, name], f"Unknown key {checks.shown(name)}. {checks.suggest(name, list(map(str, known)))}"
        return [*path, name], f"It is missing. Give {_describe(known.get(name, inspect.AnyType()))}."
    choices = [str(one) for option in _options(kind) for one in getattr(option, "values", ())]
    if choices and isinstance(value, str):
        return path, f"It cannot be {checks.shown(value)}. {checks.suggest(value, choices)}"
    return path, f"It must be {_describe(kind)}, not {checks.shown(value)}."


def _options(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.UnionType):
        return [option for member in kind.types for option in _options(member)]
    return _options(kind.type) if isinstance(kind, inspect.Metadata) else [kind]


def _parts(kind: inspect.Type, value: Any) -> dict[str | int, inspect.Type]:
    """The type of each field or item that `value` may have."""
    parts: dict[str | int, inspect.Type] = {}
    for option in _options(kind):
        if isinstance(value, Mapping):
            parts |= {field.encode_name: field.type for field in getattr(option, "fields", ())}
        elif isinstance(option, inspect.TupleType):
            parts |= dict(enumerate(option.item_types))
        elif isinstance(option, inspect.CollectionType):
            parts |= dict.fromkeys(range(len(value)), option.item_type)
    return parts


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return str((kind.extra_json_schema or {}).get("description") or _describe(kind.type))
        case inspect.UnionType():
            return " or ".join(_describe(one) for one in kind.types if not isinstance(one, inspect.NoneType))
        case inspect.IntType() | inspect.FloatType():
            bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            span = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
            return ("a whole number" if isinstance(kind, inspect.IntType) else "a number") + (span and f" ({span})")
        case inspect.LiteralType():
            return " or ".join(map(repr, kind.values))
        case inspect.TupleType():
            return f"a list of {len(kind.item_types)} items"
        case inspect.CollectionType():
            return "a list" + (f" of at least {kind.min_length}" if kind.min_length else "")
        case inspect.DictType() if not isinstance(kind.value_type, inspect.AnyType):
            return f"a table in which each value is {_describe(kind.value_type)}"
        case inspect.DictType() | inspect.StructType() | inspect.DataclassType() | inspect.TypedDictType():
            return "a table of keys and values"
    return _NAMES.get(type(kind), "a value of another type")
