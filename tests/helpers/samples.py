"""Small files and data that several test files start from."""

import onnx
from onnx import helper

FILE = """format = 1
name = "Zoë"
persona = "A cheerful baker."
knows = [
    "A loaf costs 3 coins.",
]
lore = ["лор.md"]

[[secrets]]
text = "The key is under the oven."
when = "trusted"

[[secrets]]
text = "The miller cheats."
when = "drunk"

[actions]
bake = ["bake me a cake"]
"""

LORE = """# The town

The river is called the Senn. It floods in
spring. Mr. Holt keeps the bridge.

- Market is on Monday
- **Wolves** are rare
"""


def stored(work_ms, **changes):
    """A recording in format 1, as a release wrote it."""
    count = len(work_ms)
    frames = {name: [0] * count for name in ("callback_ms", "preempted_ms", "jobs")}
    frames |= {"begin_ms": [50 * n for n in range(count)], "work_ms": work_ms, "gl_ms": [None] * count}
    frames |= {"wait_ms": [max(0, 20 - work) for work in work_ms], "target_ms": [20] * count}
    return {
        "format": 1,
        "settings": {"fps": 50, "mode": "balance", "budget_ms": None},
        "dropped_frames": 0,
        "frames": frames,
        "slices": {"begin_ms": [], "length_ms": [], "worker": [], "kind": []},
        "collections": {"begin_ms": [], "length_ms": []},
        "memory": {"at_ms": [0], "game_mb": [50], "workers_mb": [0]},
        "nodes": {"begin_ms": [], "length_ms": [], "site": [], "name": []},
        "turns": [],
        **changes,
    }


def save(path, nodes, inputs, outputs, weights=()):
    def infos(tensors):
        return [helper.make_tensor_value_info(name, *rest) for name, rest in tensors.items()]

    graph = helper.make_graph(nodes, "test", infos(inputs), infos(outputs), weights)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path
