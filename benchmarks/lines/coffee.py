"""Taskmaster-4's coffee bar as a barista who takes orders."""

import difflib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args

from benchmarks.lines.cases import NO_REQUEST, ONE_DRINK, TWO_DRINKS, Action, Call, Case, Role, part_of

Drink = Literal[
    "americano", "cappuccino", "chai latte", "cold brew", "cortado", "espresso", "latte", "macchiato",
    "matcha latte", "mocha", "steamer", "tea",
]  # fmt: skip
Milk = Literal["whole", "2%", "non-fat", "oat", "almond", "lactose-free"]

BARISTA = Role(
    "Robin",
    "A cheerful barista at a small coffee bar.",
    [
        Action(
            "order",
            "Add a drink to the customer's order.",
            ["I'd like a latte", "two mochas with oat milk, please"],
            {"drink": Drink, "milk": Milk | None, "decaf": bool, "count": int},
            {"milk": None, "decaf": False, "count": 1},
            "Added to the order: {count} {drink}.",
        ),
        Action("show_menu", "Show the menu.", ["can I see the menu"], result="The menu is on the screen."),
    ],
    ["The coffee bar opens at 7.", "Every drink can be made decaf.", "A steamer is steamed milk with foam."],
)

_MILK_WORDS = {
    "lactose-free": "lactose",
    "non-fat": "fat|skim",
    "2%": "2|two percent",
    "oat": "oat",
    "almond": "almond",
}
_QUESTIONS = re.compile(r"what kind|What's in|do you have|off topic")


def cases(folder: Path, part: str) -> Iterator[Case]:
    for conversation in json.loads((folder / "coffee.json").read_bytes()):
        if part_of(conversation["conversation_id"]) != part:
            continue
        said = conversation["utterances"]
        texts = [one["text"].strip() for one in said]
        if said[0]["speaker"] != "user":
            continue
        if orders := _orders(said[0]):
            confirmed = len(said) > 2 and [name for name, _ in _requests(said[2])] == ["finish_order"]
            kind = ONE_DRINK if sum(order["count"] for _, order in orders) == 1 else TWO_DRINKS
            yield Case(kind, BARISTA, texts[0], wanted=orders, then=(texts[1], texts[2]) if confirmed else None)
        elif _QUESTIONS.search(conversation["scenario"]):
            history: list[tuple[str, str]] = []
            for index in range(0, min(len(said), 3), 2):
                called = [name for name, _ in _requests(said[index])]
                if said[index]["speaker"] != "user" or "add_order_item" in called:
                    break
                yield Case(NO_REQUEST, BARISTA, texts[index], tuple(history), allowed=["show_menu"] if called else [])
                history += zip(texts[index : index + 1], texts[index + 1 : index + 2], strict=False)


def _requests(utterance: dict[str, Any]) -> list[tuple[str, str]]:
    notes = utterance.get("annotations", [])
    bodies = {note["context"]: note["value"] for note in notes if note["name"] == "request"}
    return [(note["value"], bodies.get(note["context"], "")) for note in notes if note["name"] == "api_call"]


def _orders(utterance: dict[str, Any]) -> list[Call]:
    """None if a label is malformed, or names a drink, milk or decaf that the line does not."""
    orders: list[Call] = []
    line = utterance["text"].lower()
    for name, body in _requests(utterance):
        if name != "add_order_item":
            continue
        try:
            item = json.loads(body)
            count = int(item["quantity"])
        except (ValueError, KeyError):
            return []
        label = re.sub(r"[^a-z]+", " ", item["menu_item_id"].lower()).strip()
        drinks = ["tea"] if "tea" in line.split() else difflib.get_close_matches(label, get_args(Drink), 1, 0.8)
        options = json.dumps(item.get("attributes", [])).lower()
        milk = next((milk for milk in get_args(Milk)[::-1] if _names(milk, _milk_option(item))), None)
        decaf = "decaf" in options
        if (
            not drinks
            or drinks[0][:3] not in line
            or (milk and not _names(milk, line))
            or (decaf and "caf" not in line)
        ):
            return []
        orders.append(("order", {"drink": drinks[0], "milk": milk, "decaf": decaf, "count": count}))
    return orders


def _milk_option(item: dict[str, Any]) -> str:
    chosen = [one for one in item.get("attributes", []) if "milk" in str(one.get("attribute_id"))]
    return str(chosen[0].get("option", "")).lower() if chosen else ""


def _names(milk: str, text: str) -> bool:
    return bool(re.search(_MILK_WORDS.get(milk, milk), text))
