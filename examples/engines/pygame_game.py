"""A pygame game, and the lines, marked with +, that give it a talking character. Hold Space and speak."""

import pygame

import engine_plugin as ep  # +
from engine_plugin import hosts  # +

pygame.init()
screen, clock = pygame.display.set_mode((720, 400)), pygame.time.Clock()

ai = ep.Engine()  # +
hosts.attach(ai, pygame)  # +
brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])  # +
talk, box = hosts.PushToTalk(brom), hosts.DialogueBox(ai, brom)  # +
brom.say("Hold Space and speak.")  # +

running = True
while running:
    for event in pygame.event.get():
        talk.process_event(event)  # +
        if event.type == pygame.QUIT:
            running = False
    screen.fill("darkolivegreen")
    pygame.draw.circle(screen, "peru", (360, 130), 60)
    box.draw(screen)  # +
    pygame.display.flip()
    clock.tick(60)
pygame.quit()
