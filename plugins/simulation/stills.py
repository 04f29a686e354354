"""Independent outlined frames, as varied as possible, for training a segmenter."""

from dataclasses import replace
from typing import Literal

import numpy as np

from mastiframe import BACKGROUND, UDDER, Mask

from .anatomy import Cow, Pose
from .cow import paint_cow
from .drawing import Field, Pen
from .front import render_front_view
from .rear import render_rear_view
from .scenery import paint_barn, paint_clutter, paint_rails
from .sensor import capture_still
from .surfaces import apply_sunlight, sample_seed, sample_weather
from .textures import NO_TEXTURES, TextureBank, sample_texture

_VIEWS, _VIEW_PROBABILITIES = ("side", "rear", "front", "empty"), (0.33, 0.3, 0.15, 0.22)
_SUNLIT_PROBABILITY = 0.15


def choose_view(seed: int) -> str:
    """Return the view that `render_still` renders for `seed`."""
    return str(np.random.default_rng(seed).choice(_VIEWS, p=_VIEW_PROBABILITIES))


def render_still(seed: int, textures: TextureBank = NO_TEXTURES) -> tuple[Field, Mask]:
    """Temperatures and mask of a side, rear or front view, or of a scene with no cow."""
    match choose_view(seed):
        case "side":
            return render_side_view(seed, textures=textures)
        case "rear":
            # One udder in five has a warm quarter, so that asymmetry is in the training data.
            rng = np.random.default_rng([seed, 5])
            quarter: Literal["LR", "RR"] = "LR" if rng.random() < 0.5 else "RR"
            warm_c = rng.uniform(0.5, 3) * (rng.random() < 0.2)
            view = render_rear_view(seed, warm_quarter=quarter, warm_c=warm_c, textures=textures)
            return view.celsius, view.mask
        case "front":
            return render_front_view(seed, textures=textures)
        case _:
            return render_empty_scene(seed)


def render_empty_scene(seed: int) -> tuple[Field, Mask]:
    """Render a barn or warm objects, with an empty mask."""
    rng = np.random.default_rng([seed, 3])
    if rng.random() < 0.12:
        pen, air_c = Pen.from_camera(rng.uniform(0, 1.2, 2), rng.uniform(1, 4)), rng.uniform(0, 32)
        paint_barn(pen, rng, air_c)
        _paint_random_rails(pen, rng, air_c)
    else:
        pen = Pen.from_camera((0, 0), 1.0)
        paint_clutter(pen, rng)
    return capture_still(pen.celsius, rng), pen.mask


def render_side_view(seed: int, *, textures: TextureBank = NO_TEXTURES) -> tuple[Field, Mask]:
    """Render a cow from the side, from her whole body to a close-up of the eye or udder."""
    rng = np.random.default_rng([seed, 4])
    is_sunlit, air_c = sample_weather(rng, _SUNLIT_PROBABILITY)
    cow, pose = _sample_cow(rng, air_c), Pose.sample_one(rng)
    pen = _sample_camera(rng, cow, pose)
    paint_barn(pen, rng, air_c)
    background = pen.celsius.copy()
    if rng.random() < 0.15:  # in the next lane
        size = rng.uniform(0.55, 0.8)
        facing = (size * rng.choice([-1, 1]), size)
        neighbor = pen.make_child((rng.uniform(-1.8, 1.8), 0.9 * (1 - size)), scale=facing)
        paint_cow(neighbor, _sample_cow(rng, air_c), Pose.sample_one(rng))
    if rng.random() < 0.2:  # ahead or behind in the same lane
        neighbor = pen.make_child((rng.choice([-1, 1]) * rng.uniform(2.5, 3.1), 0))
        paint_cow(neighbor, _sample_cow(rng, air_c), Pose.sample_one(rng))
    paint_cow(pen, cow, pose)
    _add_real_texture(pen, sample_seed(rng), textures, background)
    if is_sunlit:
        apply_sunlight(pen, rng, background)
    if rng.random() < 0.55:
        _paint_random_rails(pen, rng, air_c)
    return capture_still(pen.celsius, rng), pen.mask


def _add_real_texture(pen: Pen, seed: int, textures: TextureBank, background: Field) -> None:
    rng = np.random.default_rng(seed)
    coat = (pen.celsius != background) & (pen.mask == BACKGROUND)
    udder = pen.mask == UDDER
    for tiles, region, max_std_c in ((textures.skin, udder, 0.35), (textures.coat, coat, 0.5)):
        if tiles and region.any():
            std_c = rng.uniform(0.1, max_std_c)
            pen.celsius[...] += std_c * sample_texture(pen, tiles, sample_seed(rng)) * region


def _sample_cow(rng: np.random.Generator, air_c: float) -> Cow:
    """Mostly healthy, but every condition of a walk appears, so none is out of distribution."""
    cow = Cow.sample_one(rng, air_c).add_heat(rng.uniform(1, 2.5) * (rng.random() < 0.08))
    wet_c = rng.uniform(2, 6) * (rng.random() < 0.1)
    return replace(
        cow,
        udder_c=cow.udder_c - wet_c,
        inflamed_c=cow.eye_c + rng.uniform(0.5, 3) if rng.random() < 0.2 else None,
        udder_dirt=rng.random() ** 2 * (rng.random() < 0.4),
        eye_hidden=rng.random() < 0.06,
    )


def _sample_camera(rng: np.random.Generator, cow: Cow, pose: Pose) -> Pen:
    kind = rng.choice(["whole", "lane", "eye", "udder"], p=[0.24, 0.36, 0.2, 0.2])
    if kind == "whole":
        width_m, center = rng.uniform(2.6, 4.6), rng.normal((0.4, 0.85), (0.35, 0.15))
    elif kind == "lane":
        width_m, center = rng.uniform(1.4, 2.7), rng.uniform((-1.4, 0.75), (2.2, 1.05))
    else:
        on_eye = kind == "eye"
        width_m = rng.uniform(0.3, 1.4) if on_eye else rng.uniform(0.6, 1.6)
        subject = cow.locate_eye(pose) if on_eye else cow.locate_udder()
        center = subject + width_m * rng.uniform((-0.33, -0.24), (0.33, 0.24))
    roll = rng.normal(0, 0.04 if rng.random() < 0.7 else 0.2)
    return Pen.from_camera(center, width_m, roll, mirrored=rng.random() < 0.5)


def _paint_random_rails(pen: Pen, rng: np.random.Generator, air_c: float) -> None:
    heights_m = list(rng.uniform(0.2, 1.6, rng.integers(4)))
    paint_rails(pen, rng, air_c, heights_m, posts=int(rng.integers(3)))
