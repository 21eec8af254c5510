"""A talking character in Arcade. Hold Space and speak."""

import arcade

import engine_plugin as ep
from engine_plugin import hosts


class Smithy(arcade.View):
    def __init__(self, ai: ep.Engine) -> None:
        super().__init__(background_color=arcade.color.DARK_SLATE_GRAY)
        self.label = arcade.Text("Hold Space and speak.", 20, 200, width=680, multiline=True, font_size=18)
        self.brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])
        self.brom.on("text", self.show)

    def show(self, event: ep.Event) -> None:
        self.label.text = f"You: {event.turn.heard}\nBrom: {event.turn.reply}"

    def on_key_press(self, symbol: int, modifiers: int) -> None:
        if symbol == arcade.key.SPACE:
            self.brom.listen()

    def on_key_release(self, symbol: int, modifiers: int) -> None:
        if symbol == arcade.key.SPACE:
            self.brom.stop_listening()

    def on_draw(self) -> None:
        self.clear()
        self.label.draw()


with ep.Engine() as ai:
    hosts.attach(ai, arcade.Window(720, 400))
    arcade.run(Smithy(ai))
