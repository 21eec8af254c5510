"""A talking character in a plain pygame game. Hold Space and speak."""

import pygame

import engine_plugin as ep
from engine_plugin.hosts import SurfaceOverlay

pygame.font.init()
screen, clock, font = pygame.display.set_mode((720, 320)), pygame.time.Clock(), pygame.font.Font(None, 28)

with ep.Engine(fps=60) as ai:
    brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])
    overlay = SurfaceOverlay(ai)
    ai.on("progress", print)
    turn = brom.tell("Good evening.")

    running = True
    while running:
        ai.begin_frame()
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                running = False
            elif event.type == pygame.KEYDOWN and event.key == pygame.K_SPACE:
                turn = brom.listen()
            elif event.type == pygame.KEYUP and event.key == pygame.K_SPACE:
                brom.stop_listening()

        screen.fill("gray20")
        dialogue = f"You: {turn.heard}\nBrom: {turn.error or turn.reply}"
        screen.blit(font.render(dialogue, True, "white", None, 680), (20, 140))
        overlay.draw(screen)
        ai.end_frame()
        pygame.display.flip()
        clock.tick(60)
