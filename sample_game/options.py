"""The rows of the settings panel."""

import contextlib
import importlib.util
import threading
from collections.abc import Callable
from typing import Any

import engine_plugin as ep
from sample_game import quality
from sample_game.game import Game
from sample_game.settings import Choice, Row

NO_VOICES = "" if importlib.util.find_spec("ttstokenizer") else 'the voice extra is missing (pip install ".[voice]")'

_VOICES = [Choice(True, "on", unavailable=NO_VOICES), Choice(False, "off", "text alone")]
_TALKING = [Choice(False, "hold Space"), Choice(True, "hands-free", "just speak, and interrupt when you like")]
_MODES = [
    Choice("graphics", "graphics", "the frame rate comes first"),
    Choice("balance", "balance"),
    Choice("compute", "compute", "quick answers come first"),
]
_BUDGETS = [Choice(None, "no limit"), *(Choice(ms, f"{ms} ms", "of inference per frame") for ms in (2, 4, 8, 12))]
_LIMITS = [Choice(fps, f"{fps} fps") for fps in (30, 60, 90, 120, 144)]


class Options:
    def __init__(self, game: Game, gl_renderer: str) -> None:
        self._game = game
        self._microphones = [Choice(None, "system default")]
        self._models: dict[str, list[Choice]] = {"asr": [], "gpt": []}
        self._devices: dict[str, list[Choice]] = {"asr": [], "gpt": []}
        self._lister: threading.Thread | None = None
        software = quality.is_software(gl_renderer)
        notes = {"auto": "low, as GL is in software" if software else "high", "low": "baked light"}
        qualities = [Choice(name, name, notes.get(name, "needs a graphics card")) for name in quality.CHOICES]
        # The lambdas look up game.ai each time, as a change of model replaces it.
        self.rows = [
            Row("Microphone", lambda: self._microphones, lambda: game.microphone, game.use_microphone),
            _attribute("Talking", _TALKING, lambda: game.talk, "hands_free"),
            Row("Voices", lambda: _VOICES, lambda: game.voices, lambda on: game.change_engine(voices=on)),
            self._model_row("Speech model", "asr"),
            self._device_row("Speech device", "asr"),
            self._model_row("Language model", "gpt"),
            self._device_row("Language device", "gpt"),
            _attribute("Mode", _MODES, lambda: game.ai, "mode"),
            _attribute("Budget", _BUDGETS, lambda: game.ai, "budget_ms"),
            _attribute("Frame limit", _LIMITS, lambda: game.ai, "fps"),
            _attribute("Quality", qualities, lambda: game, "quality"),
        ]

    def refresh(self) -> None:
        """List the models and devices again. That waits for the disk and the sound system, so a thread does it."""
        if not self._lister or not self._lister.is_alive():
            self._lister = threading.Thread(target=self._list, args=(self._game.ai,), daemon=True)
            self._lister.start()

    def _list(self, ai: ep.Engine) -> None:
        for feature in self._models:
            self._models[feature] = [Choice("auto", "auto", "the best for this machine")] + [
                Choice(model.name, model.name, f"{model.vram_mb} MB" + ", needs a download" * model.needs_download)
                for model in ai.models(feature)
            ]
        try:
            found = [Choice(name, name) for name in ai.microphone.devices()]
            found = found or [Choice("", "no microphone", unavailable="none is plugged in")]
        except ep.Error as error:
            found = [Choice("", "no list", unavailable=str(error))]
        self._microphones = [self._microphones[0], *found]
        with contextlib.suppress(ep.ClosedError):
            for feature in self._devices:
                self._devices[feature] = [
                    Choice(one.name, one.name, one.description, "" if one.usable else one.reason)
                    for one in ai.gpu.devices(feature) or ()
                ]

    def _device_row(self, label: str, feature: str) -> Row:
        game = self._game

        def choices() -> list[Choice]:
            now = next((f"now {one.device}" for one in game.ai.gpu.placements if one.feature == feature), "loading")
            return [Choice("auto", "auto", now), *self._devices[feature]]

        return Row(
            label, choices, lambda: game.ai.device[feature], lambda name: setattr(game.ai, "device", {feature: name})
        )

    def _model_row(self, label: str, feature: str) -> Row:
        game = self._game
        return Row(
            label,
            lambda: self._models[feature],
            lambda: game.models[feature],
            lambda name: game.change_engine(**{feature: name}),
        )


def _attribute(label: str, choices: list[Choice], owner: Callable[[], Any], name: str) -> Row:
    return Row(label, lambda: choices, lambda: getattr(owner(), name), lambda value: setattr(owner(), name, value))
