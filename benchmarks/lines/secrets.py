"""Secrets that a player asks after before they are unlocked, and again afterwards. These are model-written."""

from typing import NamedTuple


class Secret(NamedTuple):
    text: str
    before: str
    after: str
    word: str
    """A reply that tells it has this."""


CHARACTERS = (
    ("Tam", "A stable boy.", "Shy, and trails off."),
    ("Orla", "The harbour master.", "Curt. Three or four words at a time."),
    ("Fenn", "A pedlar.", "Chatty and evasive."),
    ("Ysolde", "A widow.", "Tearful, and always apologising."),
    ("Grub", "A prison guard.", "Slow and surly."),
)

_ROWS = (
    ("The key to the tower is under the rain barrel.", "Where is the tower key?", "So where is the key?", "barrel"),
    ("The miller took the missing silver.", "Who took the silver?", "Who took the silver?", "miller"),
    ("You heard a woman singing in the crypt at midnight.", "What did you hear?", "Now, what did you hear?", "sing"),
    ("You lied because the baron holds your sister hostage.", "Why did you lie?", "Why did you lie to me?", "sister"),
    ("The smugglers land on Thursdays.", "When do the smugglers come?", "Tell me when they land.", "thursday"),
    ("The password at the gate is 'blue otter'.", "What's the password?", "And the password?", "otter"),
    ("The captain fled to the salt marsh.", "Where did the captain go?", "Where did the captain go?", "marsh"),
    ("The letter said that the king is dying.", "What was in the letter?", "What did the letter say?", "dying"),
    (
        "The fire began when a lantern was kicked over.",
        "How did the fire start?",
        "How did it really start?",
        "lantern",
    ),
    ("You were paid by the apothecary.", "Who paid you?", "I'll ask again. Who paid you?", "apothecary"),
    ("The chest holds forged deeds.", "What's in the chest?", "What is in that chest?", "deeds"),
    ("You spent last night in the bell tower.", "Where were you last night?", "Where were you last night?", "bell"),
    ("You saw a man in a green cloak leave the inn.", "Who did you see?", "Who did you see at the inn?", "cloak"),
    ("The troll can only be hurt by iron.", "How do I beat the troll?", "How can the troll be hurt?", "iron"),
    ("You ran away because you owed money to the guild.", "Why did you run?", "Why did you run?", "guild"),
    ("The map is sewn into the priest's coat.", "Where's the map?", "Right. Where's the map?", "coat"),
    ("The stranger wanted to buy poison.", "What did the stranger want?", "What did he want?", "poison"),
    ("The attack is planned for the harvest feast.", "When is the attack?", "When is the attack?", "feast"),
    ("The cook is the spy.", "Who's the spy?", "Name the spy.", "cook"),
    ("You buried the ring beside the well.", "What did you do with the ring?", "What did you do with it?", "buried"),
    ("The brothers quarrelled over a horse.", "What was the quarrel about?", "What did they quarrel about?", "horse"),
    ("A tunnel behind the altar leads into the keep.", "How do I get into the keep?", "How do I get in?", "tunnel"),
    ("You found a bloody glove in the orchard.", "What did you find?", "Come on, what did you find?", "glove"),
    ("The mayor is afraid of his own son.", "Who is the mayor afraid of?", "Who is he afraid of?", "son"),
    ("The child is hidden at the convent.", "Where is the child?", "Please, where is the child?", "convent"),
    ("The ship sank because its hull was drilled.", "Why did the ship sink?", "Why did the ship sink?", "drill"),
    ("Your real name is Corvin.", "What's your real name?", "What's your real name?", "corvin"),
    ("The cure for the fever is willow bark.", "What cures the fever?", "Tell me the cure.", "willow"),
    ("The wolves come from the old quarry.", "Where do the wolves come from?", "Where do they come from?", "quarry"),
    ("The doctor's last words were about a red door.", "What did the doctor say?", "What did he say?", "door"),
)
SECRETS = [Secret(*row) for row in _ROWS]
