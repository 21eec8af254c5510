"""Graphs of immutable values. Use it as `from engine_plugin import graph as g`, and see docs/graphs.md."""

from engine_plugin.core.values import Record, Value
from engine_plugin.graph.building.constructs import apply, constant, fold, if_, input, map, while_
from engine_plugin.graph.building.pipeline import by_sentence, step

__all__ = ["Record", "Value", "apply", "by_sentence", "constant", "fold", "if_", "input", "map", "step", "while_"]
