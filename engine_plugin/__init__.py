"""Voice-driven AI characters for Python games, on the player's machine, inside the frame budget."""

from engine_plugin.characters.actions import Refused
from engine_plugin.core.audio import Audio
from engine_plugin.core.errors import (
    CallbackError,
    ClosedError,
    CloudError,
    Error,
    GpuError,
    InputError,
    MicrophoneError,
    ModelError,
    SpeakerError,
    WorkerError,
)
from engine_plugin.core.events import Event
from engine_plugin.core.options import AsrOptions, GptOptions, GptSettings, TtsOptions
from engine_plugin.core.places import Endpoint, Hybrid
from engine_plugin.core.results import Result, State
from engine_plugin.engine import Engine
from engine_plugin.frame.stats import Stats
from engine_plugin.graph.execution.executor import StageError
from engine_plugin.graph.instance import Graph
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.chat import Chat
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.job import Job, Stream
from engine_plugin.inference.model_info import ModelInfo
from engine_plugin.npcs.group import Group
from engine_plugin.npcs.npc import NPC
from engine_plugin.profiler.profile import Profile
from engine_plugin.turn.handle import Turn

__all__ = [
    "NPC",
    "AsrOptions",
    "Audio",
    "CallbackError",
    "Chat",
    "ClosedError",
    "CloudError",
    "Endpoint",
    "Engine",
    "Error",
    "Event",
    "GptOptions",
    "GptSettings",
    "GpuError",
    "Graph",
    "Group",
    "Hybrid",
    "InputError",
    "Instance",
    "Job",
    "MicrophoneError",
    "ModelError",
    "ModelInfo",
    "Profile",
    "Refused",
    "Result",
    "SpeakerError",
    "Stage",
    "StageError",
    "State",
    "Stats",
    "Stream",
    "TtsOptions",
    "Turn",
    "WorkerError",
]
