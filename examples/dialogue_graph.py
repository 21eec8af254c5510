"""Dialogue as a graph: IF routes a spoken line to a command or to conversation, and MAP gets the crowd's reactions.

    python examples/dialogue_graph.py [RECORDING...]

With no recording, a voice speaks two lines in the player's place. The router is a simple one: a character's
actions (npc.action) also take arguments and tell a request from a question.
"""

import argparse
import re
import sys
import time
from typing import Any

import engine_plugin as ep
from engine_plugin import graph as g

GUARD = "You are a castle guard. Answer in one short sentence."
CROWD = ["a nervous baker", "a cheerful fisherman", "a grumpy old knight"]
COMMANDS = {"Open the gate.": "open", "Let me in.": "open", "Close the gate.": "shut", "Shut the gate.": "shut"}
LINES = "Please open the gate.", "What do you think of the weather today?"
NEAR_ENOUGH = 0.75
BRIEF = ep.GptOptions(max_tokens=40, temperature=0, stop="\n")


class Gate:
    """The game's state."""

    position = "shut"

    def move(self, position: str) -> str:
        self.position = position
        return f"The gate is now {position}."


def command_in(line: str, scores: Any) -> str | None:
    refused = re.search(r"\b(not|never)\b|n't", line.lower())  # To an embedding, a refusal is much like its request.
    return None if refused or scores.max() < NEAR_ENOUGH else [*COMMANDS.values()][scores.argmax()]


def gatehouse(ai: ep.Engine, gate: Gate) -> ep.Instance:
    """From `audio` and a `crowd` to what was `heard`, the `reply`, and each onlooker's `reactions`."""
    asr, embed, gpt = ai.create("asr"), ai.create("embed"), ai.create("gpt")
    heard, crowd = asr(audio=g.input("audio", ep.Audio))["text"], g.input("crowd", list, default=CROWD)

    def answer() -> Any:
        command = g.apply(command_in, heard, embed(texts=[*COMMANDS], queries=[heard])["scores"])
        reply = g.if_(
            command,
            lambda: g.apply(gate.move, command, where="game"),  # Inside begin_frame(), so it needs no lock.
            lambda: gpt(system=GUARD, text=heard, options=BRIEF)["text"],
        )
        scene = g.apply('The guard says: "{}" What do you say to that?'.format, reply)

        def react(onlooker: Any) -> Any:
            persona = g.apply("You are {}. Answer in one short sentence.".format, onlooker)
            return gpt(system=persona, text=scene, options=BRIEF)["text"]

        return {"reply": reply, "reactions": g.map(react, crowd)}

    outcome = g.if_(heard, answer, lambda: {"reply": "", "reactions": []})
    return ai.graph(heard=heard, reply=outcome["reply"], reactions=outcome["reactions"])


def show(result: ep.Result) -> None:
    if result.error:
        sys.exit(str(result.error))
    if result.state is ep.State.DONE:
        print(f"Player: {result.outputs['heard']}\nGuard: {result.outputs['reply']}")
        for onlooker, reaction in zip(CROWD, result.outputs["reactions"], strict=False):
            print(f"  {onlooker.capitalize()}: {reaction}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Speak to a guard, in front of a crowd.")
    parser.add_argument("recordings", nargs="*", help="WAV, FLAC, Ogg or MP3")
    recordings = parser.parse_args().recordings
    with ep.Engine() as ai:
        scene = gatehouse(ai, Gate())
        if not recordings:
            with ai.create("tts") as voice:
                recordings = [voice.evaluate(text=line)["audio"] for line in LINES]
        for audio in recordings:
            job = scene.submit(show, audio=audio)
            while not job.done:
                ai.begin_frame()  # A game would draw here.
                ai.end_frame()
                time.sleep(1 / ai.fps)


if __name__ == "__main__":
    try:
        main()
    except ep.Error as error:
        sys.exit(str(error))
