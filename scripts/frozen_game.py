"""The game that check_frozen.py builds. It has no `__main__` guard, and logs to the file that GAME_LOG names."""

import os
import sys
from pathlib import Path

import numpy as np
import pygame

import engine_plugin as ep
from engine_plugin import hosts


def log(text: str) -> None:
    with Path(os.environ["GAME_LOG"]).open("a", encoding="utf-8") as file:
        print(text, file=file)


def shout(text: str) -> str:
    return text.upper()


def play(turn: ep.Turn) -> ep.Turn:
    while not turn.done:
        pygame.event.get()
        screen.fill("gray20")
        box.draw(screen)
        pygame.display.flip()
        clock.tick(60)
    return turn


log(f"Started with {'a console' if sys.stdout else 'no console'}.")
screen, clock = pygame.display.set_mode((720, 320)), pygame.time.Clock()

with ep.Engine(model_dirs=[Path(__file__).parent / "models"], offline=True) as ai:
    hosts.attach(ai, pygame)
    ai.on("error", lambda event: log(f"{type(event.error).__name__}: {event.text}"))
    brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."], voice="auto")
    box = hosts.DialogueBox(ai, brom)
    brom.on("speech", lambda event: log(f"Spoke: {event.text.strip()}"))

    # With no player at hand, the voice asks the question.
    question = ai.create("tts").evaluate(text="How much is a sword?", options=ep.TtsOptions(variation=0))["audio"]
    with ai.profile("frames.html"):
        turn = play(brom.hear(ep.Audio(np.pad(question.samples, question.rate // 2), question.rate)))
    log(f"You: {turn.heard}\nBrom: {turn.reply}")
    log(f"Stage: {ai.stage(shout).evaluate(text='in a worker')['text']}")
    log(f"Microphones: {len(ai.microphone.devices())}")
