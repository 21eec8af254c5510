"""What each quality setting draws."""

import math
from dataclasses import dataclass

_SOFTWARE = "llvmpipe", "softpipe", "swiftshader", "basic render", "software"


@dataclass(frozen=True)
class Quality:
    fine: bool
    """Full geometry, lit per pixel. Otherwise it is plain geometry, with light baked into its vertices."""
    shadow_pixels: int
    fire_shadows: bool
    samples: int
    most_pixels: float = math.inf
    """In a larger window the scene is stretched. The interface never is."""
    moving_pixels: float = math.inf
    """The same while the view moves, which hides the loss."""


QUALITIES = {
    "low": Quality(
        fine=False, shadow_pixels=512, fire_shadows=False, samples=0, most_pixels=640 * 360, moving_pixels=480 * 270
    ),
    "medium": Quality(fine=True, shadow_pixels=1024, fire_shadows=False, samples=0),
    "high": Quality(fine=True, shadow_pixels=2048, fire_shadows=True, samples=4),
}
CHOICES = "auto", *QUALITIES


def is_software(gl_renderer: str) -> bool:
    return any(name in gl_renderer.lower() for name in _SOFTWARE)


def choose(name: str, gl_renderer: str) -> Quality:
    return QUALITIES[("low" if is_software(gl_renderer) else "high") if name == "auto" else name]
