"""Read a publisher's safetensors checkpoint with numpy alone."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches numpy bfloat16, which safetensors then asks for by name.
import numpy as np
import numpy.typing as npt
from safetensors import safe_open

Tensor = npt.NDArray[np.float32]


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        shards: list[Any] = [safe_open(str(path), "numpy") for path in sorted(folder.glob("*.safetensors"))]
        self._shards = {name: shard for shard in shards for name in shard.keys()}  # noqa: SIM118

    @property
    def names(self) -> list[str]:
        return list(self._shards)

    def tensor(self, name: str) -> Tensor:
        return np.asarray(self._shards[name].get_tensor(name), dtype=np.float32)

    def json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())
