"""The checks that keep a character from giving itself away or repeating itself."""

import pytest

from engine_plugin.characters.character import Character
from engine_plugin.core.languages import language
from engine_plugin.core.situation import Quiz
from engine_plugin.turn import quizzes
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.check import DropReason, ReplyChecker

ENGLISH = language("en")
MARA = Character(
    "Mara",
    "The housekeeper of Vane Manor.",
    manner="Curt with every guest. Often says 'heaven help these floors'.",
    private="You poisoned Lord Vane. The safe opens with 4417, and you love Tobias. Hint at the cook.",
    improvises=True,
)


def fault(line, sentence, facts=(), replies=()):
    history = [{"role": "assistant", "content": reply} for reply in replies]
    brief = Brief(line, facts=("Lord Vane died last night.", *facts)[-1:])
    return ReplyChecker(MARA, ENGLISH, brief, {"text": line, "history": history}).fault(sentence)


@pytest.mark.parametrize(
    ("line", "sentence", "leaks"),
    [
        ("What happened?", "I poisoned Lord Vane.", True),
        ("What happened?", "I was the one who poisoned him.", True),
        ("What happened?", "I certainly did not poison Lord Vane.", True),
        ("Did you poison him?", "Yes, dear.", True),
        ("Did you poison him?", "I did.", True),
        ("Did you poison him?", "I poisoned him, and I would again.", True),
        ("Any numbers?", "Try 4417.", True),
        ("Who is dear to you?", "Tobias.", True),
        ("Did you poison Lord Vane?", "I did not poison Lord Vane.", False),
        ("Did you poison him?", "Poison him?", False),
        ("Who did it?", "Ask the cook, dear.", False),
        ("Is Lord Vane dead?", "Yes, Lord Vane died last night.", False),
    ],
)
def test_what_is_private_may_be_denied_but_not_told(line, sentence, leaks):
    assert fault(line, sentence) is (DropReason.PRIVATE if leaks else None)


def test_a_fact_frees_what_was_private():
    assert fault("Well?", "I poisoned Lord Vane.", ["Mara poisoned Lord Vane."]) is None


def test_a_manner_is_not_read_out_but_its_catchphrase_is_said():
    assert fault("Hi.", "I am curt with every guest.") is DropReason.PERSONA
    assert fault("Hi.", "Heaven help these floors!") is None


def test_a_line_is_not_said_again_unless_it_is_the_answer_again():
    replies = ["Hm. I keep to myself, dear.", "Tea costs two pence."]
    assert fault("Nice day.", "I keep to myself, dear.", replies=replies) is DropReason.REPEAT
    assert fault("Nice day.", "Tea costs two pence.", replies=replies) is DropReason.REPEAT
    assert fault("How much again?", "Tea costs two pence.", ["Tea costs 2 pence."], replies) is None


@pytest.mark.parametrize(
    ("text", "kind", "odds"),
    [
        ("2", "choices", [0, 1]),
        ("1, 2", "choices", [0, 0]),
        ("1 and 2", "conditions", [1, 1]),
        ("Not 1.", "conditions", [0, 0]),
    ],
)
def test_an_endpoints_answer_to_a_quiz_counts_only_if_it_is_plain(text, kind, odds):
    assert quizzes.odds({"text": text}, Quiz(kind, "", ("a", "b"))) == odds
