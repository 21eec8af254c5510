"""Who poisoned Lord Vane? A typed detective game.

python examples/detective/game.py
engine-plugin test examples/detective/scenario.toml
"""

import json
from pathlib import Path
from typing import Literal

import platformdirs
import pygame

import engine_plugin as ep
from engine_plugin import hosts

HERE = Path(__file__).parent
SAVE = platformdirs.user_data_path("engine-plugin", appauthor=False) / "detective.json"
HELP = "F1-F3 take a suspect aside   F4 everyone   F6 search the pantry   F5 save   F9 load   F12 why"


class Case:
    """The rules. All that changes is kept in flags and state, so `ai.save()` is the whole save."""

    def __init__(self, ai: ep.Engine) -> None:
        self.ai = ai
        self.suspects = [ai.load_npc(HERE / f"{name}.toml") for name in ("mara", "hobb", "edwin")]
        self.mara, self.hobb, self.edwin = self.suspects
        self.parlour = ai.group(self.suspects)
        ai.facts.add("Lord Vane died of poison last night, after dinner.")
        ai.flags.add("Hobb is wary")
        self.mara.action(self.look_at_the_vial)
        self.hobb.trigger(name="reassure")(lambda: self.change_trust(1))
        self.hobb.trigger(name="frighten")(lambda: self.change_trust(-1))
        self.edwin.on("answer", self.drink)
        for npc in self.suspects:
            npc.action("I arrest Edwin", confirm="You only get one arrest. Are you sure?")(self.arrest)

    def look_at_the_vial(self) -> str:
        """Look at the vial that the player holds out."""
        self.ai.flags.add("confessed")
        self.mara.private, self.mara.state["mood"] = "", "broken"
        del self.mara.actions["look_at_the_vial"]
        return "Mara broke down, and confessed that she poisoned Lord Vane."

    def arrest(self, suspect: Literal["Mara", "Hobb", "Edwin"]) -> str:
        """Arrest a suspect for the murder."""
        self.ai.flags.add("solved" if suspect == "Mara" and "confessed" in self.ai.flags else "bungled")
        return f"The player arrested {suspect}."

    def change_trust(self, step: int) -> None:
        self.hobb.state["trust"] = trust = max(-1, min(1, self.hobb.state["trust"] + step))
        self.ai.flags -= {"Hobb trusts you", "Hobb is wary"}
        self.ai.flags.add("Hobb trusts you" if trust > 0 else "Hobb is wary")

    def offer_drink(self) -> None:
        if not self.edwin.history:
            self.edwin.ask("Tea or brandy, Inspector?", ["tea", "brandy"], "Edwin poured the player some {}.".format)

    def drink(self, answer: ep.Event) -> None:
        """Unlike a function given to `ask`, a handler is still there after a restart."""
        if answer.text == "brandy":
            self.ai.flags.add("drank with Edwin")

    def search(self) -> str:
        if "Hobb trusts you" not in self.ai.flags and "vial found" not in self.ai.flags:
            return "Shelves upon shelves. Someone would have to tell you where to look."
        if "vial found" not in self.ai.flags:
            self.ai.flags.add("vial found")
            self.hobb.notice("The player found a vial of nightshade in the pantry.", react=True)
        return "Behind the flour: a vial of nightshade, in Mara's handkerchief."

    def ending(self) -> str:
        if "solved" in self.ai.flags:
            return "Mara is led away. Case closed."
        return "With no confession, the charge fails. F9 loads your save." if "bungled" in self.ai.flags else ""

    def save(self) -> str:
        SAVE.parent.mkdir(parents=True, exist_ok=True)
        draft = SAVE.with_suffix(".new")
        draft.write_text(json.dumps(self.ai.save()), encoding="utf-8")
        draft.replace(SAVE)
        return "Saved."

    def load(self) -> str:
        try:
            self.ai.load(json.loads(SAVE.read_bytes()))
        except (OSError, ValueError, ep.Error) as error:
            return f"Nothing was loaded: {error}"
        return "Loaded."


def draw(screen: pygame.Surface, font: pygame.font.Font, case: Case, typing: hosts.TextInput, notes: list[str]) -> None:
    screen.fill((34, 26, 38))
    for index, npc in enumerate(case.suspects):
        colour = "gold" if npc.speaking else "wheat" if typing.npc in (npc, case.parlour) else "gray30"
        pygame.draw.circle(screen, colour, (x := 200 + 250 * index, 90), 36)
        label = font.render(f"{npc.name}: {npc.persona}", True, colour)
        screen.blit(label, label.get_rect(midtop=(x, 136)))
    screen.blit(font.render(HELP, True, "gray60"), (16, 12))
    for row, note in enumerate(notes):
        screen.blit(font.render(note, True, "lightblue"), (16, 180 + 22 * row))


def main() -> None:
    pygame.init()
    screen, clock, font = pygame.display.set_mode((900, 540)), pygame.time.Clock(), pygame.font.Font(None, 20)
    with ep.Engine(asr=None) as ai:
        hosts.attach(ai, pygame)
        case = Case(ai)
        typing, box = hosts.TextInput(case.parlour, key=None), hosts.DialogueBox(ai, case.parlour)
        places: list[ep.NPC | ep.Group] = [*case.suspects, case.parlour]
        deeds = {pygame.K_F5: case.save, pygame.K_F6: case.search, pygame.K_F9: case.load}
        note, shows_why = "Lord Vane is dead. Type to question the suspects, get a confession, and arrest one.", False
        while not pygame.event.peek(pygame.QUIT):
            for event in pygame.event.get(exclude=pygame.QUIT):
                if typing.process_event(event) or event.type != pygame.KEYDOWN:
                    continue
                if pygame.K_F1 <= event.key <= pygame.K_F4:
                    typing.npc = places[event.key - pygame.K_F1]
                    if typing.npc is case.edwin:
                        case.offer_drink()
                elif event.key in deeds:
                    note = deeds[event.key]()
                shows_why ^= event.key == pygame.K_F12
            why = typing.turn.why.lines() if shows_why and typing.turn else []
            draw(screen, font, case, typing, [case.ending() or note, *why])
            box.draw(screen)
            pygame.display.flip()
            clock.tick(60)


if __name__ == "__main__":
    main()
