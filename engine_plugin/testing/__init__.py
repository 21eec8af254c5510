"""Test a game that talks, with no models, devices, processes or waiting."""

from engine_plugin.testing.engine import ScriptedEngine

__all__ = ["ScriptedEngine"]
