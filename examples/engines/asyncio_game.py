"""A scene written as a coroutine, with no window and no frames of its own."""

import asyncio

import engine_plugin as ep
from engine_plugin import hosts


async def main() -> None:
    with ep.Engine(asr=None) as ai:
        hosts.attach(ai, asyncio.get_running_loop())
        brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])
        print("Brom:", await brom.tell("Good evening."))
        print("Brom: ", end="")
        async for piece in brom.tell("How much is a sword?"):
            print(piece, end="", flush=True)
        print()


asyncio.run(main())
