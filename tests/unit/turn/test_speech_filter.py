import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine_plugin.turn.speech_filter import SpeechFilter


def spoken(pieces):
    """The same, whether it is passed on by the sentence or by the word."""
    results = set()
    for by_word in (False, True):
        speech = SpeechFilter("Brom Ironside", ["Mira"], by_word=by_word)
        results.add(
            "".join(one for piece in pieces for one in speech.feed(piece)) + "".join(speech.feed("", last=True))
        )
    return results.pop() if len(results) == 1 else sorted(results)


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
        ("*Never* do that. I would *not ever* lie. *No!*", "Never do that. I would not ever lie. No!"),
        (
            "He *looks* rich, and sells _swords_, *laughs softly* not ***axes***.",
            "He looks rich, and sells swords, not axes.",
        ),
        ("*The smith looks up. He frowns.* Well? *leans on the anvil*", "Well?"),
        ("Fine. *wipes his ha", "Fine."),
        ("Take the `iron key` to [the mill](https://a.b/c).", "Take the iron key to the mill."),
        (
            "### Stock\n1. **Sword**: 40 gold.\n2. Shield: A bargain.\n- Rope\n\n---",
            "Stock Sword: 40 gold. Shield: A bargain. Rope",
        ),
        ("<Reasoning>Hm.</Reasoning>[THINK]So.[/THINK]◁think▷Ah◁/think▷Aye.", "Aye."),
        ("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Aye.", "Aye."),
        ("Okay, the user wants a sword. It costs 40.\n</think>\n\nForty gold.", "Forty gold."),
        ("He wants it.</think>Forty gold.", "Forty gold."),
        ("Forty gold. Mira: Too much!", "Forty gold."),
        ("Forty gold.\nOld Tom: Too much!", "Forty gold."),
        ("Forty gold.\n\nBrom turns back to the forge. He sighs.", "Forty gold."),
        ("Brom nods slowly. Forty gold.", "Forty gold."),
        (
            '"Forty gold," he says, wiping his hands. "Take it. Or go." The fire crackles.',
            "Forty gold. Take it. Or go.",
        ),
        ('Brom grunts, "Forty gold."', "Forty gold."),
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
        "四十。好吗？",
        '"The Heron" is the inn. She said "no" to me.',
        "40. That is the price. Remember: Pay first.",
        "Ask Tom. He walks with a limp. The player before you paid. So pay.",
        "My file_name_here is snake case.",
    ],
)
def test_ordinary_speech_is_untouched(text):
    assert spoken(text) == text


def test_a_sentence_comes_as_soon_as_the_next_begins():
    assert SpeechFilter("Brom").feed("Forty gold. T") == ["Forty gold."]


WORDS = st.sampled_from(
    ["never", "not", "swords", "gold", "this", "yours", "running", "forty", "Emberwick", "40", "it's"]
)
MARKS = st.sampled_from(["{}", "*{}*", "**{}**", "_{}_", "`{}`", "[{}](a.md)", "***{}***", "<b>{}</b>"])
PHRASES = st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=3).map(" ".join), MARKS), min_size=1, max_size=4)
BETWEEN = st.sampled_from([" ", "\n", "\n\n- ", " *sighs* ", " (nods) ", " <think>Hm. No.</think> "])


@given(st.lists(st.tuples(PHRASES, BETWEEN), min_size=1, max_size=3), st.integers(1, 9))
def test_no_word_of_dialogue_is_lost_or_added(sentences, size):
    text = "".join(f"I say {' '.join(mark.format(one) for one, mark in parts)}.{gap}" for parts, gap in sentences)
    plain = " ".join(f"I say {' '.join(one for one, _ in parts)}." for parts, _ in sentences)
    assert spoken([text[start : start + size] for start in range(0, len(text), size)]) == plain


FRAGMENTS = ["Player", ":", "Brom", " ", "\n", "*", "**", "<", "think>", "</think>", "|", ".", "a", "(", ")", '"', "#"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14))
def test_the_result_does_not_depend_on_where_the_text_is_cut(pieces):
    text = "".join(pieces)
    assert spoken(pieces) == spoken([text]) == spoken(text)
