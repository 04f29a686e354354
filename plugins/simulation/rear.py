"""Stills of an udder from behind, with the true extent and temperature of each rear quarter."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mastiframe import UDDER, Mask, UsageError

from .drawing import HEIGHT, WIDTH, Field, Pen
from .rear_anatomy import RearAnatomy, Species, sample_rear_anatomy
from .rear_painter import QUARTER_LABELS, RearPainter
from .scenery import paint_barn, paint_rails
from .sensor import capture_still
from .surfaces import apply_sunlight, distort_scene, sample_surfaces, sample_weather
from .textures import NO_TEXTURES, TextureBank

NO_QUARTER, LEFT_REAR, RIGHT_REAR = 0, 1, 2
_SPECIES_PROBABILITIES: dict[Species, float] = {"cow": 0.58, "ewe": 0.32, "goat": 0.1}
_SUNLIT_PROBABILITY = 0.1


@dataclass(frozen=True, eq=False)
class RearView:
    celsius: Field
    mask: Mask
    quarters: Mask
    """`LEFT_REAR`, `RIGHT_REAR` or `NO_QUARTER` for each pixel. Her left is the image's left."""
    quarter_c: dict[str, float]
    """The typical skin temperature of "LR" and "RR", before dirt, sunlight and sensor noise."""


def render_rear_view(
    seed: int,
    *,
    warm_quarter: Literal["LR", "RR"] | None = None,
    warm_c: float = 1.5,
    species: Species | None = None,
    textures: TextureBank = NO_TEXTURES,
) -> RearView:
    """Render one rear view. `warm_quarter` is `warm_c` warmer, in an otherwise identical scene."""
    if warm_quarter not in (None, *QUARTER_LABELS):
        raise UsageError(f"warm_quarter must be 'LR', 'RR' or None, not {warm_quarter!r}")
    if not math.isfinite(warm_c):
        raise UsageError(f"warm_c must be a finite number of °C, not {warm_c!r}")
    if species not in (None, *_SPECIES_PROBABILITIES):
        raise UsageError(f"species must be 'cow', 'ewe', 'goat' or None, not {species!r}")
    rng = np.random.default_rng([seed, 1])
    index = rng.choice(len(_SPECIES_PROBABILITIES), p=list(_SPECIES_PROBABILITIES.values()))
    anatomy = sample_rear_anatomy(rng, species or list(_SPECIES_PROBABILITIES)[index])
    is_sunlit, air_c = sample_weather(rng, _SUNLIT_PROBABILITY)
    pen = _sample_camera(rng, anatomy)
    paint_barn(pen, rng, air_c)
    background = pen.celsius.copy()
    is_woolly = anatomy.species == "ewe" and rng.random() < 0.75
    surfaces = sample_surfaces(pen, rng, air_c, textures, is_woolly)
    quarter_c = {
        name: surfaces.skin_c + rng.uniform(-0.15, 0.15) + warm_c * (name == warm_quarter)
        for name in QUARTER_LABELS
    }
    painter = RearPainter(pen, rng, anatomy, surfaces, quarter_c)
    painter.paint_animal()
    if rng.random() < 0.5:
        painter.paint_dirt()
    if is_sunlit:
        apply_sunlight(pen, rng, background)
    if rng.random() < 0.1:
        painter.paint_cluster()
    distort_scene(pen, rng)
    if rng.random() < 0.25:
        heights_m = list(rng.uniform(0.2, 1.3, rng.integers(1, 3)))
        paint_rails(pen, rng, air_c, heights_m, posts=int(rng.integers(2)))
    quarters = np.maximum(pen.mask, UDDER) - np.uint8(UDDER)  # `QUARTER_LABELS` follow `UDDER`
    celsius = capture_still(pen.celsius, rng)
    return RearView(celsius, np.minimum(pen.mask, UDDER), quarters, quarter_c)


def _sample_camera(rng: np.random.Generator, anatomy: RearAnatomy) -> Pen:
    """Never mirrored, which would swap her left and right."""
    filled_width_m = max(2 * anatomy.udder_half_width_m, anatomy.udder_height_m * WIDTH / HEIGHT)
    zoom_bounds = [(0.92, 1.45), (1.45, 2.6), (2.6, 6.5)][rng.choice(3, p=[0.38, 0.4, 0.22])]
    width_m = filled_width_m * rng.uniform(*zoom_bounds)
    margin_m = 0.08 * width_m + 0.22 * max(width_m - filled_width_m, 0)
    center = anatomy.udder_center_m + margin_m * rng.uniform((-1, -0.7), (1, 0.5))
    return Pen.from_camera(center, width_m, rng.normal(0, 0.05 if rng.random() < 0.75 else 0.16))
