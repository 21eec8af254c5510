import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine_plugin.turn.speech_filter import SpeechFilter


def spoken(pieces, name="Brom Ironside"):
    speech = SpeechFilter(name)
    return "".join(map(speech.feed, pieces)) + speech.feed("", last=True)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Forty gold.<|im_end|>\nmore", "Forty gold."),
        ("Forty gold.</s>", "Forty gold."),
        ("Forty gold.<|im_e", "Forty gold."),
        ("<think>He wants a *sword*.</think>\n\nForty gold.", "Forty gold."),
        ("<think>It never ends", ""),
        ("*sighs* Fine. *nods* Take it.", "Fine. Take it."),
        ("Well *sighs* fine.", "Well fine."),
        ("I will *never* sell *this*.", "I will never sell this."),
        ("(grunting) Fine. [He turns away]", "Fine."),
        ("Forty gold.\nPlayer: Too much!", "Forty gold."),
        ("Forty gold. User: Too much!", "Forty gold."),
        ("Forty gold.\n\n**Traveller:** Too much!", "Forty gold."),
        ("Brom: Forty gold.", "Forty gold."),
        ("Brom Ironside: Forty gold.", "Forty gold."),
        ("That is **forty** gold.\n\n", "That is forty gold."),
    ],
)
def test_only_speech_is_kept(written, said):
    assert spoken([written]) == spoken(written) == said


@pytest.mark.parametrize(
    "text",
    [
        "Mr. Smith paid $29.95 for 3.5 kg.",
        "2 * 3 < 7, 2*3 is 6, and he is #1.",
        "You may go. You",
        "I tell you: go home (and stay there).",
        "Brom is my name. Players come and go.",
        "Привет! 안녕하세요 🙂",
    ],
)
def test_ordinary_speech_is_untouched(text):
    assert spoken(text) == text


def test_a_plain_word_is_not_held_back():
    assert SpeechFilter("Brom").feed("Forty") == "Forty"


FRAGMENTS = ["Player", ":", "Brom", " ", "\n", "*", "**", "<", "think>", "</think>", "|", ".", "a", "(", ")", '"', "#"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14))
def test_the_result_does_not_depend_on_where_the_text_is_cut(pieces):
    text = "".join(pieces)
    assert spoken(pieces) == spoken([text]) == spoken(text)
