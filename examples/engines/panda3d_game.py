"""A talking character in Panda3D. Hold Space and speak."""

from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import ClockObject

import engine_plugin as ep
from engine_plugin import hosts

base = ShowBase()
base.clock.mode, base.clock.dt = ClockObject.MLimited, 1 / 60
face = base.loader.loadModel("models/smiley")
face.reparentTo(base.render)
face.setPos(0, 10, 1)
label = OnscreenText("Hold Space and speak.", pos=(0, -0.5), fg=(1, 1, 1, 1), wordwrap=32, mayChange=True)

ai = ep.Engine()
hosts.attach(ai, base)
brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])
brom.on("text", lambda event: label.setText(f"You: {event.turn.heard}\nBrom: {event.turn.reply}"))
base.accept("space", brom.listen)
base.accept("space-up", brom.stop_listening)
base.run()
