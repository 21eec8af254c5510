"""The flames, embers, smoke and halos that shaders/sprite.vert animates."""

from collections.abc import Sequence

import numpy as np

from sample_game.mesh import Floats, Light, Mesh

_FLAME, _EMBER, _SMOKE, _HALO = range(4)


def of(scenery: Mesh) -> Floats:
    """Smoke and halos cover many pixels each, so a coarse scene goes without."""
    fine = scenery.fine
    groups = [(at, 1.0, _SMOKE, 14) for at in scenery.chimneys if fine]
    for at, size in scenery.fires:
        groups += [(at, size, _FLAME, 30 if fine else 9), (at, size, _EMBER, 36 if fine else 12)]
    rows = [(*at, size, kind, index / count) for at, size, kind, count in groups for index in range(count)]
    return np.vstack([np.array(rows, np.float32), halos(scenery.lights if fine else ())])


def halos(lights: Sequence[Light]) -> Floats:
    rows = [(*light.at, light.halo, _HALO, index / len(lights)) for index, light in enumerate(lights) if light.halo]
    return np.array(rows, np.float32).reshape(-1, 6)
