"""A talking character in Ursina. Hold Space and speak."""

from ursina import Entity, Text, Ursina, color

import engine_plugin as ep
from engine_plugin import hosts

app = Ursina(size=(720, 400), development_mode=False, fullscreen=False)
Entity(model="cube", color=color.orange, y=1.5, scale=2, rotation_y=30)
label = Text("Hold Space and speak.", position=(-0.8, -0.1), scale=1.8)

ai = ep.Engine()
hosts.attach(ai, app)
brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])


@brom.on("text")
def show(event: ep.Event) -> None:
    label.text = f"You: {event.turn.heard}\nBrom: {event.turn.reply}"
    label.wordwrap = 60


def input(key: str) -> None:
    if key == "space":
        brom.listen()
    elif key == "space up":
        brom.stop_listening()


app.run()
