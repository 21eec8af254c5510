"""For the commands that run characters with no game."""

import sys
import time
from collections.abc import Callable

from engine_plugin.engine import Engine, runtime_of
from engine_plugin.npcs.addressee import queue_of
from engine_plugin.npcs.npc import NPC

_POLL_S = 0.01


def add_stand_ins(npc: NPC) -> None:
    """The game's functions are not here, but a writer can still see which lines would call them."""
    agent = queue_of(npc).context.agent
    for name in [name for name in npc.actions if name not in agent.character.actions]:
        del npc.actions[name]
    for name in [name for name in agent.character.actions if name not in npc.actions]:
        npc.action(name=name)(_nothing)
    agent.triggers.clear()
    for name in agent.character.triggers:
        npc.trigger(name=name)(_nothing)


def report_errors(ai: Engine) -> None:
    ai.on("error", lambda event: print(f"\nengine-plugin: {event.text}", file=sys.stderr))


def run_until(ai: Engine, done: Callable[[], object]) -> None:
    """With no frames, inference may take every core."""
    callbacks = runtime_of(ai).callbacks
    while callbacks.queue or not done():
        callbacks.run()
        time.sleep(_POLL_S)


def _nothing() -> None: ...
