import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine_plugin.characters.examples import Examples
from engine_plugin.core import mentions
from engine_plugin.core.languages import language
from engine_plugin.core.situation import Parameter

DRINK = Parameter("drink", "choice", labels=("latte", "chai latte", "COLD_BREW", "2%"), aliases=(("coffee", "latte"),))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Two chai lattes.", ["chai latte"]),
        ("a coldbrew and a lattee", ["COLD_BREW", "latte"]),
        ("2 coffees", ["latte"]),
        ("with 2% milk", ["2%"]),
        ("I am lost.", []),
    ],
)
def test_a_value_is_named_in_full_and_in_the_lines_order(text, labels):
    assert mentions.named(DRINK, text) == labels


@pytest.mark.parametrize(
    ("code", "text", "numbers"),
    [
        ("en", "two dozen, or twenty-five", [24, 25]),
        ("en", "-50 or .5 or minus three", [-50, 0.5, -3]),
        ("en", "1,200 for size 9-10", [1200, 9, 10]),
        ("de", "zwölf Pfeile für 1,5 oder 1.000", [12, 1.5, 1000]),
    ],
)
def test_numbers_are_read_in_digits_and_words(code, text, numbers):
    assert mentions.numbers(text, language(code)) == numbers


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("Call the horse Old Tom!", {"name": "Old Tom"}),
        ("call the horse Tom, no, forget it", None),
        ("Call the horse? No way!", None),
        ("NAME IT.", {}),
        ("Don't name it.", None),
    ],
)
def test_a_line_is_an_example_only_word_for_word(line, found):
    assert Examples(["call the horse {name}", "name it"], ["name"]).match(line, tuple(mentions.words(line))) == found


@given(st.text(max_size=80), st.sampled_from(["en", "de", "ko"]))
def test_whatever_is_found_in_any_text_is_allowed_and_a_span_is_in_the_text(text, code):
    assert set(mentions.named(DRINK, text) + mentions.hinted(DRINK, text)) <= set(DRINK.labels)
    assert all(abs(number) < 1e18 for number in mentions.numbers(text, language(code)))
    assert all(word in text for span in mentions.spans(text) for word in span.split())
