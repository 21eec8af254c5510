"""Pieces for particular game libraries. Each imports its library only when it is used."""

from engine_plugin.hosts.adapters import attach
from engine_plugin.hosts.overlay import GLOverlay, SurfaceOverlay
from engine_plugin.hosts.pygame_box import DialogueBox
from engine_plugin.hosts.pygame_events import PushToTalk, post_events

__all__ = ["DialogueBox", "GLOverlay", "PushToTalk", "SurfaceOverlay", "attach", "post_events"]
