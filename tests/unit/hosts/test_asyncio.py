"""Awaiting a turn, and iterating over its text."""

import asyncio

import pytest

import engine_plugin as ep
from engine_plugin import hosts
from engine_plugin.testing import ScriptedEngine

COUNT = "One two three four five."


def play(scene):
    """Run `scene(ai, brom)` beside a game loop of the kind that calls the engine itself."""

    async def main():
        with ScriptedEngine() as ai:
            ai.script("Count.", COUNT)
            task = asyncio.ensure_future(scene(ai, ai.npc("Brom", "A gruff blacksmith.")))
            while not task.done():
                assert ai.time_s < 60
                ai.advance(1 / 60)
                await asyncio.sleep(0)
            return task.result()

    return asyncio.run(main())


async def pieces(turn):
    return [piece async for piece in turn]


def test_every_reader_gets_the_whole_reply_even_one_that_comes_late():
    async def scene(ai, brom):
        turn = brom.tell("Count.")
        return *await asyncio.gather(pieces(turn), turn), await pieces(turn), await turn

    early, whole, late, again = play(scene)
    assert ("".join(early), whole, late, again) == (COUNT, COUNT, [COUNT], COUNT)
    assert len(early) > 2


def test_a_failed_turn_raises_after_its_text():
    async def scene(ai, brom):
        ai.script("Hello.", "Well", error=ep.WorkerError("It died."))
        seen = []
        with pytest.raises(ep.WorkerError, match="It died"):
            async for piece in brom.tell("Hello."):
                seen.append(piece)
        return seen

    assert play(scene) == ["Well"]


def test_cancelling_the_task_cancels_the_turn_and_an_interruption_gives_what_was_said():
    async def scene(ai, brom):
        turn = brom.tell("Count.")
        task = asyncio.ensure_future(turn)
        await anext(aiter(turn))
        task.cancel()
        said = await turn
        return task.cancelled(), turn.cancelled, COUNT.startswith(said) and 0 < len(said) < len(COUNT)

    assert play(scene) == (True, True, True)


@pytest.mark.parametrize("hands_free", [False, True])
def test_closing_the_engine_wakes_whoever_waits(hands_free):
    async def scene(ai, brom):
        turn = brom.listen(hands_free)
        asyncio.get_running_loop().call_soon(ai.close)
        return await turn, turn.cancelled

    assert play(scene) == ("", True)


def test_an_attached_loop_runs_frames_until_it_is_detached():
    async def main():
        with ScriptedEngine(fps=500) as ai:
            detach = hosts.attach(ai, asyncio.get_running_loop())
            assert await ai.npc("Brom", "").say("Hello.") == "Hello."
            detach()
            frames = ai.stats.frames
            await asyncio.sleep(0.02)
            assert ai.stats.frames == frames

    asyncio.run(main())
