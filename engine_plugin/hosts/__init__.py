"""Pieces for particular game libraries. Each imports its library only when it is used."""

from engine_plugin.hosts.overlay_moderngl import GLOverlay
from engine_plugin.hosts.overlay_pygame import SurfaceOverlay

__all__ = ["GLOverlay", "SurfaceOverlay"]
