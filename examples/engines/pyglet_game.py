"""A talking character in pyglet. Hold Space and speak."""

import pyglet

import engine_plugin as ep
from engine_plugin import hosts

window = pyglet.window.Window(720, 400)
label = pyglet.text.Label("Hold Space and speak.", x=20, y=200, width=680, multiline=True, font_size=18)

ai = ep.Engine()
hosts.attach(ai, window)
brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])


@brom.on("text")
def show(event: ep.Event) -> None:
    label.text = f"You: {event.turn.heard}\nBrom: {event.turn.reply}"


def on_key_press(symbol: int, modifiers: int) -> None:
    if symbol == pyglet.window.key.SPACE:
        brom.listen()


def on_key_release(symbol: int, modifiers: int) -> None:
    if symbol == pyglet.window.key.SPACE:
        brom.stop_listening()


def on_draw() -> None:
    window.clear()
    label.draw()


window.push_handlers(on_key_press, on_key_release, on_draw)
pyglet.app.run()
