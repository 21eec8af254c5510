"""A talking character in moderngl-window, with the frame overlay. Hold Space and speak."""

from typing import Any

from moderngl_window.context.base.window import WindowConfig
from moderngl_window.text.bitmapped.text_2d import TextWriter2D

import engine_plugin as ep
from engine_plugin import hosts


class Smithy(WindowConfig):
    window_size, aspect_ratio = (720, 400), 720 / 400

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        ai = ep.Engine()
        hosts.attach(ai, self)
        self.overlay, self.writer = hosts.GLOverlay(ai, self.ctx), TextWriter2D()
        self.writer.text = "Hold Space and speak."
        self.brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])
        self.brom.on("text", self.show)

    def show(self, event: ep.Event) -> None:
        self.writer.text = f"Brom: {event.turn.reply}"[-60:]

    def on_key_event(self, key: Any, action: Any, modifiers: Any) -> None:
        if key == self.wnd.keys.SPACE and action == self.wnd.keys.ACTION_PRESS:
            self.brom.listen()
        elif key == self.wnd.keys.SPACE:
            self.brom.stop_listening()

    def on_render(self, time: float, frame_time: float) -> None:
        self.ctx.enable_only(self.ctx.BLEND)
        self.writer.draw((20, 160), size=20)
        self.overlay.draw()


Smithy.run()
