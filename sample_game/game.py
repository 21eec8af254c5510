"""A game in progress: the world, and the engine that its characters run on."""

import threading
from pathlib import Path
from typing import Any

import engine_plugin as ep
from sample_game import saves
from sample_game.notices import Notices
from sample_game.talk import Talk
from sample_game.world import World


class Game:
    def __init__(self, ai: ep.Engine, models: dict[str, Any], save_path: Path, quality: str, *, voices: bool) -> None:
        """`models` are the arguments, beyond the first three, that `ai` was made with."""
        self.ai, self.models, self.quality = ai, models, quality
        self.world, self.notices = World(), Notices()
        self.talk = Talk(ai, self.world, self.notices, voices=voices)
        self.voices = voices
        self.microphone: str | None = None
        self.profile: ep.Profile | None = None
        self._save_path = save_path
        self._closing: list[threading.Thread] = []

    def update(self, seconds: float) -> None:
        won = self.world.quest.won
        self.talk.update()
        self.world.update(seconds)
        self.notices.update(seconds)
        if self.world.quest.won and not won:
            print("You have won.", flush=True)

    def use_microphone(self, device: str | None) -> None:
        self.microphone = device
        self.ai.microphone.open(device)

    def change_engine(self, *, voices: bool | None = None, **changes: Any) -> None:
        """Go on with other models. The world is untouched, and the characters keep what a save holds."""
        old, models = self.ai, self.models | changes
        voices = self.voices if voices is None else voices
        self.talk.face(None)
        ai = ep.Engine(old.fps, old.mode, old.budget_ms, device=old.device, **models)
        try:
            talk = Talk(ai, self.world, self.notices, voices=voices)
            talk.load(old.save())
        except ep.Error:
            self._retire(ai)
            raise
        if self.profile:  # It has GL queries, which only this thread may touch.
            self.profile.stop()
        talk.hands_free = self.talk.hands_free
        self.ai, self.talk, self.models, self.voices = ai, talk, models, voices
        self._retire(old)
        self.use_microphone(self.microphone)

    def save(self) -> None:
        try:
            saves.write(self._save_path, saves.Save(self.world.player, self.world.quest, self.ai.save()))
        except saves.SaveError as error:
            self.notices.fail(str(error))
        else:
            self.notices.tell("Saved.")

    def load(self) -> None:
        """Whatever can refuse the file comes before the first change to the world."""
        try:
            save = saves.read(self._save_path)
            trial = World()
            trial.restore(save.player, save.quest)
            if not trial.free(save.player.x, save.player.z, gate_open=save.quest.gate_open):
                raise saves.SaveError(f"{self._save_path} is not a usable save: nobody can stand where its player is.")
            self.talk.load(save.ai)
        except (saves.SaveError, ep.Error) as error:
            self.notices.fail(str(error))
        else:
            self.talk.face(None)
            self.world.restore(save.player, save.quest)
            self.notices.tell("Loaded.")

    def close(self) -> None:
        self.ai.close()
        for thread in self._closing:
            thread.join()

    def _retire(self, ai: ep.Engine) -> None:
        """Closing waits for the workers to end, which a frame cannot."""
        self._closing.append(thread := threading.Thread(target=ai.close))
        thread.start()
