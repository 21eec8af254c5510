"""What lines are taken to mean, with the real embedding model and no language model."""

import enum
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine_plugin as ep
from engine_plugin.dialogue.actions import Action
from engine_plugin.language import person, scorer
from engine_plugin.language.phrasebook import Phrasebook, phrasebook
from engine_plugin.language.plan import Situation, plan

JUMBLE = "sell me a sword shield 3 -1 2.5 call horse ride gallop forge no ? , {x} ß ٣"
FACTS = [
    "A sword costs 40 gold.",
    "A shield costs 25 gold.",
    "Brom's daughter Tilda lives in Hollowmere.",
    "Wolves hunt in the north wood.",
    "The mill burned down last winter.",
]


class Pace(enum.Enum):
    SLOW_WALK = 1
    GALLOP = 2


def sell(item: Literal["sword", "shield"], count: int = 1):
    """Sell the player an item."""


def open_gate():
    """Open the town gate."""


def name_horse(name: str):
    """Give the horse a name."""


def set_forge(lit: bool):
    """Light the forge or put it out."""


def ride(pace: Pace):
    """Ride at some pace."""


EXAMPLES = {
    sell: ["I'd like to buy a sword", "sell me that shield"],
    open_gate: ["open the gate"],
    name_horse: ["call the horse {name}"],
    set_forge: ["light the forge", "put out the forge"],
    ride: ["ride at a gallop"],
}


@pytest.fixture(scope="module")
def decide(shared):
    embed = shared.create("embed")

    def decide(line, actions=EXAMPLES, language="en", **more):
        book = phrasebook(language)
        intents = {one.__name__: Action(one.__name__, one, said, {}, book).intent for one, said in actions.items()}
        fields = {"facts": FACTS, "exchanges": [], **more}
        steps = plan(line, Situation(book, "Brom", "A gruff blacksmith.", intents=intents, **fields))
        try:
            asked = next(steps)
            while True:
                asked = steps.send(embed.evaluate(**asked._asdict())["scores"])
        except StopIteration as stop:
            return stop.value

    return decide


def call(planned):
    return planned.action and not planned.action[1].missing and (planned.action[0], planned.action[1].arguments)


@pytest.mark.parametrize(
    ("line", "name", "arguments"),
    [
        ("I'll take the shield, please.", "sell", {"item": "shield", "count": 1}),
        ("can i get twenty three swords", "sell", {"item": "sword", "count": 23}),
        ("I don't want a sword. Give me a shield.", "sell", {"item": "shield", "count": 1}),
        ("Sell me a shield, not a sword.", "sell", {"item": "shield", "count": 1}),
        ("I need a sheild.", "sell", {"item": "shield", "count": 1}),
        ("Brom, would you open up the gate for me?", "open_gate", {}),
        ("Let's name the horse Old Thunder, please.", "name_horse", {"name": "Old Thunder"}),
        ("I'll give you 40 gold for a sword.", "sell", {"item": "sword", "count": 1}),
        ("I have 100 gold, sell me two big shields.", "sell", {"item": "shield", "count": 2}),
        ("Get the forge going.", "set_forge", {"lit": True}),
        ("Turn the forge off.", "set_forge", {"lit": False}),
        ("Let's ride at a slow walk.", "ride", {"pace": Pace.SLOW_WALK}),
    ],
)
def test_a_request_fires_with_its_arguments(decide, line, name, arguments):
    assert call(decide(line)) == (name, arguments)


@pytest.mark.parametrize(
    "line",
    [
        "I don't want a sword.",
        "No sword for me, thanks.",
        "How much is a sword?",
        "Do you sell shields?",
        "Can you tell me about the gate?",
        "That is a fine shield.",
        "I bought a sword yesterday.",
        "Maybe I'll buy a sword later.",
        "I'll take the sword. Actually, never mind.",
        "Can you repair my sword?",
        "I want to sell my shield.",
        "I'd like to buy an axe.",
        "Be careful with that sword.",
        "Give me the price of a sword.",
        "Can I get a discount on the sword?",
        "I want a sword, but I can't afford it.",
        "Close the gate.",
        "Please do not open the gate.",
        "Nice weather today.",
    ],
)
def test_anything_else_fires_nothing(decide, line):
    assert not call(decide(line))


def test_a_missing_argument_is_asked_for_and_the_answer_completes_the_action(decide):
    asked = decide("I'd like to buy something.")
    assert (asked.text, asked.opening) == ("", "Which will it be: sword or shield?")
    assert call(decide("The shield.", pending=asked.action)) == ("sell", {"item": "shield", "count": 1})
    for line in ("Not the sword.", "How much is the shield?", "Neither.", "I hate swords.", "Let me see the sword."):
        assert not call(decide(line, pending=asked.action))


def test_it_means_what_was_spoken_of_last(decide):
    exchanges = [("Do you have a shield?", "I do.")]
    assert call(decide("I'll take it.", exchanges=exchanges)) == ("sell", {"item": "shield", "count": 1})
    for line in ("Can you repeat that?", "I'll leave it.", "Let me think it over.", "Take it easy."):
        assert not call(decide(line, exchanges=exchanges))
    assert "25 gold" in decide("How much is it?", exchanges=exchanges).text


@settings(max_examples=40)
@given(st.lists(st.sampled_from(JUMBLE.split())))
def test_arguments_always_have_their_declared_types(decide, said):
    if fired := call(decide(" ".join(said) or "…")):
        kinds = {"count": int, "name": str, "lit": bool, "pace": Pace, "item": str}
        assert all(type(value) is kinds[name] for name, value in fired[1].items())
        assert fired[1].get("item", "sword") in ("sword", "shield")


@pytest.mark.parametrize(
    ("line", "fact"),
    [
        ("What does a shield cost?", FACTS[1]),
        ("where does your daughter live", FACTS[2]),
        ("What happened to the mill?", FACTS[4]),
    ],
)
def test_the_model_is_given_just_the_fact_that_answers(decide, line, fact):
    assert [one for one in FACTS if one[6:] in decide(line).text] == [fact]


@pytest.mark.parametrize(
    "line", ["Who is the king of the elves?", "How old is Tilda?", "How much is a room at the inn?"]
)
def test_what_no_fact_covers_is_admitted_unless_the_character_improvises(decide, line):
    assert any(words in decide(line).opening for words in ("don't know", "not sure"))
    assert not decide(line, improvises=True).opening


@pytest.mark.parametrize(
    "line",
    [
        "How are you today?",
        "Hello!",
        "Do you enjoy your work?",
        "Tell me a joke.",
        "Is this real gold?",
        "Can I call you later?",
    ],
)
def test_small_talk_is_left_to_the_model(decide, line):
    assert not decide(line).opening


@pytest.mark.parametrize("line", ["Who are you?", "Are you an AI?", "You're Gareth, aren't you?"])
def test_a_question_of_identity_never_reaches_the_model_as_asked(decide, line):
    planned = decide(line)
    assert (planned.opening, planned.text) == ("I am Brom,", "Who are you?\n(You know: Brom is a gruff blacksmith.)")


@pytest.mark.parametrize(
    ("language", "value", "example", "wanted", "unwanted"),
    [
        (
            "de",
            "Schwert",
            "Ich möchte ein Schwert kaufen",
            "Gib mir bitte zwei Schwerter.",
            "Ich will kein Schwert kaufen.",
        ),
        ("fr", "épée", "Je voudrais acheter une épée", "Je veux deux épées.", "Je ne veux pas acheter d'épée."),
        ("es", "espada", "Quiero comprar una espada", "Dame dos espadas, por favor.", "No quiero comprar una espada."),
    ],
)
def test_other_languages_tell_a_request_from_a_refusal(decide, language, value, example, wanted, unwanted):
    def buy(item: Literal[value], count: int = 1): ...

    assert call(decide(wanted, {buy: [example]}, language)) == ("buy", {"item": value, "count": 2})
    assert not call(decide(unwanted, {buy: [example]}, language))


@pytest.mark.parametrize(
    ("language", "facts", "question", "who"),
    [
        ("de", ["Die Mühle ist abgebrannt.", "Ein Schwert kostet 40 Gold."], "Was kostet ein Schwert?", "Wer bist du?"),
        ("fr", ["Le moulin a brûlé.", "Une épée coûte 40 pièces."], "Combien coûte une épée ?", "Qui es-tu ?"),
        ("es", ["El molino se quemó.", "Una espada cuesta 40 monedas."], "¿Cuánto cuesta una espada?", "¿Quién eres?"),
    ],
)
def test_other_languages_find_the_fact_and_keep_the_name(decide, language, facts, question, who):
    told = decide(question, {}, language, facts=facts).text
    assert [fact for fact in facts if fact in told] == facts[1:]
    assert "Brom" in decide(who, {}, language, facts=facts).opening


def test_another_language_copies_a_text_argument(decide):
    planned = decide("Bitte nenne das Pferd Donner.", {name_horse: ["Bitte nenne das Pferd {name}"]}, "de")
    assert call(planned) == ("name_horse", {"name": "Donner"})


def test_a_line_that_is_missed_fires_once_it_is_an_example(decide):
    line = "The hinges await your pleasure."
    assert not call(decide(line))
    assert call(decide(line, {open_gate: ["open the gate", line]})) == ("open_gate", {})


def test_every_weights_file_is_loaded_with_the_phrasebook_and_none_during_a_turn():
    scorer.scorer.cache_clear()
    Phrasebook("en")
    assert scorer.scorer.cache_info().currsize == len(list(scorer.FOLDER.glob("*.json")))


def test_an_action_whose_parameter_cannot_be_filled_is_refused_with_the_fix():
    def give(items: list[str]): ...

    with pytest.raises(ep.InputError, match=r"give cannot be given its parameter 'items'.*Literal"):
        Action(give.__name__, give, [], {}, phrasebook("en"))
    with pytest.raises(ep.InputError, match="aliases for 'axe'"):
        Action(sell.__name__, sell, [], {"axe": ["hatchet"]}, phrasebook("en"))


def test_wanting_a_thing_is_not_offering_it(decide):
    def take_lantern(): ...

    actions = {take_lantern: ["here is a lantern", "take this lantern"]}
    assert call(decide("I brought you the lantern.", actions)) == ("take_lantern", {})
    assert not call(decide("I need a lantern.", actions))


def test_a_farewell_is_not_taken_for_the_name_that_was_asked_for(decide):
    asked = decide("I want to name the horse.").action
    assert call(decide("Old Thunder.", pending=asked)) == ("name_horse", {"name": "Old Thunder"})
    assert not call(decide("Goodbye.", pending=asked))


def test_only_a_question_about_what_was_said_is_answered_from_memory(decide):
    exchanges = [("I lost my sword in the river.", "A pity."), ("Hi, my name is Tom.", "Well met.")]
    assert "your name is Tom" in decide("What's my name?", exchanges=exchanges).text
    assert "told me" not in decide("Where can I sharpen my sword?", exchanges=exchanges).text


@pytest.mark.parametrize(
    ("name", "fact", "spoken"),
    [
        ("Brom", "Brom's aunt taught Brom, and Brom still misses her.", "My aunt taught me, and I still miss her."),
        ("Brom", "You were born here, and your king owes you.", "I was born here, and my king owes me."),
        ("Brom", "The forge earns you ten gold unless you rest.", "The forge earns me ten gold unless I rest."),
        ("Brom", "Mira loves Brom dearly.", "Mira loves me dearly."),
        ("Brom", "The player owes Brom 5 gold.", "You owe me 5 gold."),
        ("The Ferryman", "The mill burned, and the Ferryman has the key.", "The mill burned, and I have the key."),
        ("Grog the Mighty", "Grog hunts in the north wood.", "I hunt in the north wood."),
        ("Brom", "Brom keeps a club under his bed.", "I keep a club under my bed."),
        ("Mira", "Mira sings when she is sad and hates it.", "I sing when I am sad and hate it."),
        ("Brom", "Brom loves Mira and her cider.", "I love Mira and her cider."),
        ("Brom", "Brom sells swords and shields to the guard.", "I sell swords and shields to the guard."),
        ("Old Tom", "Old coins please Old Tom.", "Old coins please me."),
        ("Tom Miller", "Anna Miller runs the bakery for Tom.", "Anna Miller runs the bakery for me."),
    ],
)
def test_facts_are_put_in_the_speakers_own_person(name, fact, spoken):
    assert person.to_speaker(fact, name) == spoken
