"""Stills of cattle from the front: eyes, and much warm skin that is not udder."""

import numpy as np

from mastiframe import Mask

from .drawing import Field, Pair, Pen, make_box
from .front_painter import FrontPainter
from .scenery import paint_barn, paint_rails
from .sensor import capture_still
from .surfaces import apply_sunlight, distort_scene, sample_surfaces, sample_weather
from .textures import NO_TEXTURES, TextureBank

_SUNLIT_PROBABILITY = 0.2


def render_front_view(seed: int, *, textures: TextureBank = NO_TEXTURES) -> tuple[Field, Mask]:
    """Render temperatures and the mask of visible eyes. No pixel is udder."""
    rng = np.random.default_rng([seed, 2])
    is_sunlit, air_c = sample_weather(rng, _SUNLIT_PROBABILITY)
    poll = (rng.normal(0, 0.14), rng.triangular(0.65, 1.45, 1.65))
    pen = _sample_camera(rng, poll)
    paint_barn(pen, rng, air_c)
    background = pen.celsius.copy()
    surfaces = sample_surfaces(pen, rng, air_c, textures)
    for side in (-1, 1):
        scale = rng.uniform(0.65, 1)
        origin = (side * rng.uniform(0.55, 1.1), 0.7 * (1 - scale))
        neighbor_pen = pen.make_child(origin, scale=(scale, scale))
        if rng.random() < 0.22 and neighbor_pen.is_visible(make_box((0, 0.8), (0.8, 1.6))):
            neighbor_poll = (rng.normal(0, 0.12), rng.uniform(0.7, 1.6))
            neighbor = FrontPainter(neighbor_pen, rng, surfaces)
            neighbor.paint_body(neighbor_poll)
            neighbor.paint_head(neighbor_poll)
    painter = FrontPainter(pen, rng, surfaces)
    painter.paint_body(poll)
    if rng.random() < 0.35:  # a feed barrier or head gate, behind the head
        _paint_head_gate(pen, rng, air_c, poll)
    painter.paint_head(poll)
    if is_sunlit:
        apply_sunlight(pen, rng, background)
    distort_scene(pen, rng)
    if rng.random() < 0.45:
        heights_m = list(rng.uniform(0.3, 1.6, rng.integers(1, 4)))
        rail_pen = pen.make_child((0, 0), rng.normal(0, 0.12))
        paint_rails(rail_pen, rng, air_c + 12 * is_sunlit, heights_m, posts=int(rng.integers(3)))
    return capture_still(pen.celsius, rng), pen.mask


def _sample_camera(rng: np.random.Generator, poll: Pair) -> Pen:
    target = rng.choice(["whole", "head", "chest"], p=[0.3, 0.47, 0.23])
    if target == "whole":
        width_m, center = rng.uniform(1.6, 4), (0.0, 0.9)
    elif target == "head":
        width_m, center = rng.uniform(0.5, 1.6), (poll[0], poll[1] - 0.25)
    else:
        width_m, center = rng.uniform(0.6, 1.6), (0.0, 0.8)
    offset = width_m * rng.uniform((-0.25, -0.15), (0.25, 0.15))
    return Pen.from_camera(center + offset, width_m, rng.normal(0, 0.07), rng.random() < 0.5)


def _paint_head_gate(pen: Pen, rng: np.random.Generator, air_c: float, poll: Pair) -> None:
    steel_c, thickness_m = air_c + rng.uniform(-1, 5), rng.uniform(0.025, 0.07)
    gap_m, tilt = rng.uniform(0.15, 0.3), rng.normal(0, 0.12)
    bars = [make_box((poll[0] + n * gap_m, 1), (thickness_m, 2.4), tilt) for n in (-3, -1, 1, 3)]
    top = make_box((0, poll[1] + rng.uniform(0.05, 0.3)), (12, thickness_m))
    bottom = make_box((0, poll[1] - rng.uniform(0.55, 0.9)), (12, 0.04 + 0.3 * rng.random() ** 3))
    for bar in (*bars, top, bottom):
        pen.fill_path(bar, steel_c, rim_c=-1, rim_m=0.012)
