import pytest
from hypothesis import given, strategies

from engine_plugin.backends.piper.english import EnglishPhonemiser
from engine_plugin.backends.piper.reading import read_aloud


@pytest.fixture(scope="module")
def british():
    return EnglishPhonemiser(american=False)


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("$500", "five hundred dollars"),
        ("£1.01, 3€ or $2 million", "one pound and one penny, three euros or two million dollars"),
        ("$5-10", "five to ten dollars"),
        ("Henry VIII", "Henry the eighth"),
        ("Ask Isabel or Count Vlad.", "Ask Isabel or Count Vlad."),
        ("Am I in Chapter IV?", "Am I in Chapter four?"),
        ("8:00, 8:05 pm or 17:30", "eight o'clock, eight oh five P-M or seventeen thirty"),
        ("2-3 days", "two to three days"),
        ("in 1984, of 1234 arrows", "in nineteen eighty-four, of one thousand two hundred thirty-four arrows"),
        ("1,200 at -5° or 3.14%", "one thousand two hundred at minus five degrees or three point one four percent"),
        ("the 3rd, 1½ or 3/4", "the third, one and one half or three quarters"),
        ("Dr. No of St. Paul St. said no. No. 7", "doctor No of saint Paul street said no. number seven"),
        ("well...no 🙂 👩‍🔧", "well, no"),
    ],
)
def test_writing_is_read_as_a_person_would(written, spoken):
    assert read_aloud(written) == spoken


@pytest.mark.parametrize(
    ("text", "phonemes"),
    [
        ("Hmph. Shh!", "hˈʌmf. ʃʃʃ!"),
        ("The car is far.", "ðə kˈɑːɹ ɪz fˈɑː."),
        ("I live by the old dock.", "aɪ lˈɪv baɪ ðɪʲ ˈəʊld dˈɒk."),
        ("Noooo, Brom's NPC?", "nˈəʊ, bɹˈɒmz ˈɛnpˈiːsˈiː?"),
        ("Zandor", "zˈandə"),
    ],
)
def test_words_become_the_phonemes_that_voices_know(british, text, phonemes):
    assert british(text) == phonemes


PARTS = [
    "Henry ",
    "I",
    "V",
    "X",
    "St",
    "in ",
    "May ",
    "1",
    "0",
    "9",
    "1900",
    "$",
    ".",
    ",",
    ":",
    "/",
    "-",
    " ",
    "s",
    "th",
    "km",
]
PIECES = strategies.lists(strategies.sampled_from(PARTS)).map("".join)


@given(strategies.text("0123456789$£.,:-/ 'sthIVXamp°%½é١") | strategies.text() | PIECES)
def test_any_text_is_read_and_no_digit_is_left(british, text):
    assert not any(map(str.isdigit, british(text)))
