import pickle
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from engine_plugin.core.errors import InputError
from engine_plugin.core.records import RecordError, Text, convert


class Item(Struct, forbid_unknown_fields=True):
    name: Text
    size: Literal["small", "large"] | None = None

    def __post_init__(self):
        if self.name == "nul":
            raise InputError("That name is reserved. Choose another.")


class Shop(Struct):
    items: list[Item] = []
    gold: Annotated[int, Meta(ge=0, le=99)] = 0
    prices: dict[str, float] = {}
    hours: tuple[int, int] = (9, 17)


def test_good_data_becomes_the_type():
    assert convert("The shop", {"items": [{"name": "axe"}], "gold": 3}, Shop) == Shop([Item("axe")], 3)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], ": It must be a table of keys and values, not []."),
        ({"gold": "3"}, ", key 'gold': It must be a whole number (at least 0 and at most 99), not '3'."),
        ({"items": [{}]}, ", key 'items[0].name': It is missing. Give text that is not empty."),
        ({"items": [{"nam": "a"}]}, ", key 'items[0].nam': Unknown key 'nam'. Did you mean 'name'? Choose from"),
        ({"items": [{"name": "a", "size": "smal"}]}, ", key 'items[0].size': It cannot be 'smal'. Did you mean"),
        ({"items": [{"name": "nul"}]}, ", key 'items[0]': That name is reserved."),
        ({"items": [{"\ud800": 1}]}, ": A name in it is not valid Unicode."),
        ({"items": [{"name": "a", "b` - at `$.x.y[3]": 1}]}, ", key 'items[0].b` - at `$.x.y[3]': Unknown key"),
        ({"prices": {"axe": "dear"}}, ", key 'prices': It must be a table in which each value is a number, not"),
        ({"hours": [9, "5"]}, ", key 'hours[1]': It must be a whole number, not '5'."),
    ],
)
def test_a_fault_is_named_with_its_key_and_what_is_allowed(data, message):
    with pytest.raises(RecordError) as raised:
        convert("The shop", data, Shop)
    assert str(pickle.loads(pickle.dumps(raised.value))).startswith(f"The shop{message}")


def test_a_key_that_looks_like_a_place_is_not_followed():
    with pytest.raises(RecordError, match="Unknown key"):
        convert("The item", {"b` - at `$.x.y[3]": 1}, Item)
