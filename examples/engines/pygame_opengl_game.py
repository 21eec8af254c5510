"""pygame with OpenGL, and a character's events in pygame's queue. Hold Space and speak."""

import moderngl
import pygame

import engine_plugin as ep
from engine_plugin import hosts

pygame.init()
screen, clock = pygame.display.set_mode((720, 400), pygame.OPENGL | pygame.DOUBLEBUF), pygame.time.Clock()
gl = moderngl.create_context(require=210)

ai = ep.Engine()
hosts.attach(ai, pygame)
brom = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])
talk, box, BROM = hosts.PushToTalk(brom), hosts.DialogueBox(ai, brom), hosts.post_events(brom)
brom.say("Hold Space and speak.")

running, glow = True, 0.0
while running:
    for event in pygame.event.get():
        talk.process_event(event)
        if event.type == BROM and event.kind == "text":
            glow = 1.0
        elif event.type == pygame.QUIT:
            running = False
    glow *= 0.95
    gl.clear(0.2 + 0.5 * glow, 0.25, 0.3)  # The forge flares as he speaks.
    box.draw(screen)
    pygame.display.flip()
    clock.tick(60)
pygame.quit()
