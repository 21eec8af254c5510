"""Pieces for particular game libraries. Each imports its library only when it is used."""

from engine_plugin.hosts.adapters import attach
from engine_plugin.hosts.overlay import GLOverlay, SurfaceOverlay
from engine_plugin.hosts.pygame_box import DialogueBox
from engine_plugin.hosts.pygame_events import PushToTalk, post_events
from engine_plugin.hosts.pygame_text import TextInput

__all__ = ["DialogueBox", "GLOverlay", "PushToTalk", "SurfaceOverlay", "TextInput", "attach", "post_events"]
