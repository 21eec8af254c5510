"""Schema-Guided Dialogue's services as clerks. An intent is an action, with its first two required slots."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from benchmarks.lines.cases import FIGURE, NO_REQUEST, SERVICE, Action, Case, Role, part_of

Json = dict[str, Any]

_RESERVED = 4
"""So many of each service's conversations give the actions' examples, and are never scored."""
_ASKS = {"INFORM_INTENT", "AFFIRM_INTENT"}
_ASKS_NOTHING = {"REQUEST", "THANK_YOU", "GOODBYE", "NEGATE", "NEGATE_INTENT", "SELECT"}
_RESULTS_KNOWN = 5


def cases(folder: Path, part: str) -> Iterator[Case]:
    data = json.loads((folder / "services.json").read_bytes())
    for schema in data["schema"]:
        talks = [talk for talk in data["dialogues"] if talk["services"] == [schema["service_name"]]]
        role = _role(schema, talks[:_RESERVED])
        for talk in talks[_RESERVED:]:
            if part_of(talk["dialogue_id"]) == part:
                yield from _cases(role, talk["turns"])


def _role(schema: Json, reserved: list[Json]) -> Role:
    slots, actions = {slot["name"]: slot for slot in schema["slots"]}, []
    for intent in schema["intents"]:
        lines = [
            turn["utterance"]
            for talk in reserved
            for turn in talk["turns"]
            if "INFORM_INTENT" in _acts(turn) and _frame(turn)["state"]["active_intent"] == intent["name"]
        ]
        parameters = {name: _annotation(slots[name]) for name in intent["required_slots"][:2]}
        name, examples = _snake(intent["name"]), sorted(lines, key=len)[:2]
        actions.append(Action(name, intent["description"] + ".", examples, parameters, result="It is done."))
    return Role("Sam", f"A clerk at a service desk: {schema['description']}.", actions)


def _annotation(slot: Json) -> Any:
    values = slot["possible_values"]
    if not slot["is_categorical"]:
        return str
    return int if all(value.isdigit() for value in values) else Literal[tuple(values)]


def _cases(role: Role, turns: list[Json]) -> Iterator[Case]:
    texts = [turn["utterance"] for turn in turns]
    for index in range(0, len(turns) - 1, 2):
        history = tuple(zip(texts[0:index:2], texts[1:index:2], strict=True))
        acts = _acts(turns[index])
        if acts & _ASKS:
            yield from _request(role, turns[index:], history)
        elif acts <= _ASKS_NOTHING and "service_call" not in _frame(turns[index + 1]):
            yield Case(NO_REQUEST, role, texts[index], history)
            if acts == {"REQUEST"} and (known := _figure(turns[: index + 2])):
                yield Case(FIGURE, role, texts[index], history, facts=known[0], figure=known[1])


def _request(role: Role, turns: list[Json], history: tuple[tuple[str, str], ...]) -> Iterator[Case]:
    """An argument that has not come up yet is taken from the first later line that gives it."""
    intent = _frame(turns[0])["state"]["active_intent"]
    action = next(action for action in role.actions if action.name == _snake(intent))
    wanted: dict[str, tuple[str, ...]] = {}
    answer = []
    for turn in turns[::2]:
        state = _frame(turn)["state"]
        values = state["slot_values"]
        new = {name: tuple(values[name]) for name in action.parameters if name in values and name not in wanted}
        if state["active_intent"] != intent or ("dontcare",) in new.values():
            return
        if new and turn is not turns[0]:
            if not new.keys() <= {act["slot"] for act in _frame(turn)["actions"] if act["act"] == "INFORM"}:
                return
            answer.append(turn["utterance"])
        wanted |= new
        if len(wanted) == len(action.parameters):
            yield Case(SERVICE, role, turns[0]["utterance"], history, [(action.name, wanted)], answer=" ".join(answer))
            return


def _figure(turns: list[Json]) -> tuple[list[str], str] | None:
    """The last search's results as facts, and the figure that the last line gave from them."""
    asked = [act for act in _frame(turns[-1])["actions"] if act["act"] == "INFORM"]
    results: list[Json] = next(
        (found for turn in reversed(turns) if (found := _frame(turn).get("service_results"))), []
    )
    said = " ".join(turn["utterance"] for turn in turns[:-1])
    if len(asked) != 1 or not re.search(r"\d", figure := asked[0]["canonical_values"][0]) or figure in said:
        return None
    facts, names, answered = [], set(), False
    for result in results[:_RESULTS_KNOWN]:
        name = next((value for slot, value in result.items() if slot.endswith("_name")), None)
        if name and name not in names:  # Two results with one name would make the question ambiguous.
            names.add(name)
            facts += [
                f"The {slot.replace('_', ' ')} of {name} is {value}." for slot, value in result.items() if value != name
            ]
            answered |= name in said and result.get(asked[0]["slot"]) == figure
    return (facts, figure) if answered else None


def _frame(turn: Json) -> Json:
    frame: Json = turn["frames"][0]
    return frame


def _acts(turn: Json) -> set[str]:
    return {action["act"] for action in _frame(turn)["actions"]} if turn["speaker"] == "USER" else set()


def _snake(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
