"""The barn around a cow, and scenes with no animal in them."""

import numpy as np
from numpy.random import Generator

from .drawing import (
    Field,
    Pen,
    cut_corners,
    make_affine,
    make_box,
    make_ellipse,
    make_limb,
    map_points,
)


def paint_barn(pen: Pen, rng: Generator, air_c: float) -> None:
    """A wall, a floor, and the fittings behind the lane."""
    wall_c = air_c + rng.uniform(-2.5, 2)
    pen.celsius[...] = wall_c + rng.uniform(0.1, 0.9) * _sample_noise(pen, rng, 12)
    if rng.random() < 0.3:  # a sunlit roof, or open sky
        roof = make_box((0, rng.uniform(6.3, 7.2)), (30, 10), rng.normal(0, 0.05))
        pen.fill_path(roof, pen.celsius + rng.uniform(-14, 12))
    for _ in range(rng.integers(4)):
        panel = make_box(rng.uniform((-2, 0.3), (2, 2)), tuple(rng.uniform(0.15, 1.4, 2)))
        pen.fill_path(panel, pen.celsius + rng.uniform(-3, 4))
    floor = air_c + rng.uniform(-3, 1.5) + rng.uniform(0.2, 1) * _sample_noise(pen, rng, 5, 0.25)
    pen.fill_box((0, rng.uniform(-4.9, -4.55)), (30, 10), floor)
    if rng.random() < 0.7:
        steel_c, gap_m = air_c + rng.uniform(-1.5, 3.5), rng.uniform(0.18, 1.1)
        for x in np.arange(rng.uniform(-2.6, -2), 2.6, gap_m):
            pen.fill_box((x, 0.9), (0.03 + 0.04 * gap_m, 1.5), steel_c)
        for y in np.linspace(rng.uniform(0.2, 0.6), 1.65, rng.integers(2, 5)):
            pen.fill_box((0, y), (12, 0.045), steel_c)


def paint_rails(pen: Pen, rng: Generator, air_c: float, heights_m: list[float], posts: int) -> None:
    """The side of the lane that stands between camera and cow."""
    steel_c, tilt = air_c + rng.uniform(-1, 3), rng.normal(0, 0.015)
    bars = [make_box((0, y), (12, rng.uniform(0.03, 0.075)), tilt) for y in heights_m]
    bars += [make_box((x, 1), (w, 4)) for x, w in rng.uniform((-1.6, 0.04), (1.8, 0.1), (posts, 2))]
    for bar in bars:
        pen.fill_path(bar, steel_c, rim_c=-0.8, rim_m=0.01)


def paint_clutter(pen: Pen, rng: Generator) -> None:
    """Anything but a cow, in a view about one unit wide around the origin."""
    base_c = rng.uniform(5, 32) if rng.random() < 0.8 else rng.uniform(-25, 90)
    # Most objects are about as warm as skin, so that warmth alone never means an udder.
    spread_c = abs(37 - base_c) + 1 if rng.random() < 0.6 else 10 ** rng.uniform(-0.3, 2.2)
    relief = _sample_noise(pen, rng, 10 ** rng.uniform(-0.2, 1.2), 10 ** rng.uniform(-0.7, 0.7))
    pen.celsius[...] = base_c + spread_c * 10 ** rng.uniform(-2.3, -0.6) * relief
    for _ in range(rng.integers(3)):  # horizon, wall, table or a smooth gradient
        angle = float(rng.choice([0, np.pi / 2, np.pi, rng.uniform(0, 6.3)]))
        plane = pen.make_child(rng.uniform(-0.3, 0.3, 2), angle)
        level = pen.celsius + spread_c * rng.uniform(-0.5, 0.5)
        plane.fill_box((0, -2), (6, 4), level, fade_y=(-(10 ** rng.uniform(-2.5, 0)), 0))
    grain = spread_c * rng.uniform(0, 0.1) * _sample_noise(pen, rng, 10 ** rng.uniform(-0.3, 0.8))
    for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4, 6, 8])):
        size = 10 ** rng.uniform(-1.2, -0.1)
        angle = rng.normal(0, 0.06) if rng.random() < 0.5 else rng.uniform(0, 6.3)
        shape = (size, size * rng.uniform(0.7, 1.4))
        local = pen.make_child(rng.uniform(-0.4, 0.4, 2) * (1, 0.75), angle, shape)
        rise_c = spread_c * (rng.uniform(0.4, 1.05) if rng.random() < 0.8 else -rng.random() / 2)
        _PAINTERS[rng.integers(len(_PAINTERS))](local, rng, base_c + rise_c + grain, rise_c)


def _sample_noise(pen: Pen, rng: Generator, period: float, aspect: float = 1.0) -> Field:
    smoothness = float(rng.choice([1.0, 2.0, 3.0]))
    return pen.render_noise(int(rng.integers(2**16)), (period, period * aspect), smoothness)


def _paint_building(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    gable = [(-0.7, -0.5), (0.7, -0.5), (0.7, 0.4), (0, rng.uniform(0.4, 0.9)), (-0.7, 0.4)]
    pen.fill_path(gable, surface - rise_c / 2)
    pane = surface - rise_c * rng.choice([0, 0.9])
    for x in np.linspace(-0.5, 0.5, rng.integers(2, 6)):
        for y in (-0.25, 0.15):
            pen.fill_box((x, y), (0.15, 0.24), pane, rim_c=-0.2 * rise_c)


def _paint_pipes(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    route = np.cumsum(rng.normal(0, 0.6, (5, 2)), axis=0)
    if rng.random() < 0.5:
        route = np.repeat(route, 2, axis=0)
        route = np.c_[route[1:, 0], route[:-1, 1]]
    radius = 10 ** rng.uniform(-2.2, -1)
    for strand in range(rng.integers(1, 5)):
        pen.fill_limb(route + 4 * radius * strand, [radius], surface, rim_c=0.3 * rise_c)


def _paint_machine(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    pen.fill_box((0, 0), (1.2, 0.9), surface - rise_c * rng.uniform(0.3, 0.8))
    for _ in range(rng.integers(3, 12)):
        shape = make_box if rng.random() < 0.7 else make_ellipse
        part = shape(rng.uniform(-0.45, 0.45, 2), tuple(rng.uniform(0.03, 0.3, 2)))
        pen.fill_path(part, surface - rise_c * rng.random(), rim_c=0.2 * rise_c)
    _paint_lamps(pen, rng, surface, rise_c)


def _paint_radiator(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    fins = rng.integers(4, 14)
    for x in np.linspace(-0.6, 0.6, fins):
        fin = make_limb([(x, -0.4), (x, -0.3), (x, 0.3), (x, 0.4)], [0.45 / fins])
        pen.fill_path(fin, surface, ramp_c=((-0.4, -rise_c / 2), (0.3, 0)))


def _paint_lamps(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    for _ in range(rng.integers(1, 5)):
        radii = 10 ** rng.uniform(-1.6, -0.5) * rng.uniform(0.6, 1.4, 2)
        peak_c = float(surface[0, 0]) + rise_c * rng.uniform(0, 0.3)
        pen.add_spot(rng.normal(0, 0.3, 2), tuple(radii), peak_c, strength=rng.uniform(0.7, 3))


def _paint_cup(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    foot = rng.uniform(0.15, 0.35)
    handle = [(0.25, 0.25), (0.52, 0.25), (0.52, -0.1), (0.2, -0.2)]
    pen.fill_limb(handle, [0.04], surface - rise_c / 2)
    wall = [(-0.35, 0.4), (0.35, 0.4), (0.35, 0), (foot, -0.4), (-foot, -0.4), (-0.35, 0)]
    lip_c = ((0.1, 0), (0.4, -rise_c * rng.uniform(0, 0.6)))
    pen.fill_path(
        cut_corners(wall, int(rng.integers(3))), surface, rim_c=0.2 * rise_c, ramp_c=lip_c
    )
    pen.fill_ellipse((0, 0.38), (0.32, rng.uniform(0.03, 0.2)), surface, rim_c=0.3 * rise_c)


def _paint_blob(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    outline = make_ellipse((0, 0), (0.5, rng.uniform(0.25, 0.5)))[::4]
    outline += rng.normal(0, rng.uniform(0, 0.14), outline.shape)
    pen.fill_path(cut_corners(outline, 3), surface, rim_c=rng.uniform(0, 0.6) * rise_c, rim_m=0.12)


def _paint_plant(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    slimness = rng.uniform(0.1, 0.7)
    for _ in range(rng.integers(4, 16)):
        tip, length = rng.normal(0, 0.45, 2), rng.uniform(0.1, 0.35)
        pen.fill_limb(np.array([(0, -0.8), tip / 2, tip]), [0.008], surface)
        leaf = make_ellipse(tip, (length, length * slimness), rng.uniform(0, 3.2))
        pen.fill_path(leaf, surface - rise_c * rng.uniform(0, 0.6), rim_c=0.15 * rise_c)


def _paint_hand(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    cool_tips = ((0.1, 0), (0.7, -rise_c * rng.uniform(0, 0.5)))
    fan = rng.uniform(0.18, 0.33)
    for angle in (*(fan * np.arange(-1.5, 2)), 1.25):
        finger = map_points(make_affine((0, -0.1), angle), [(0, 0.1), (0, 0.45), (0, 0.7)])
        pen.fill_limb(finger, [0.07, 0.05, 0.04], surface, rim_c=0.1 * rise_c, ramp_c=cool_tips)
    arm = make_limb([(0, 0.1), (0, -0.1), (0, -0.35), (0, -1.5)], [0.19, 0.22, 0.13, 0.2])
    pen.fill_path(arm, surface, rim_c=0.08 * rise_c)


def _paint_animal(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    fur = surface - rise_c * rng.uniform(0, 0.5)
    for x in rng.uniform(-0.35, 0.35, rng.integers(5)):
        pen.fill_limb([(x, 0), (x + rng.normal(0, 0.1), -0.6)], [0.04, 0.015], fur)
    pen.fill_limb([(-0.4, 0), (-0.8, rng.normal(0, 0.2)), (-1.1, 0)], [0.04, 0.02, 0.01], fur)
    _paint_blob(pen, rng, fur, rise_c / 2)
    head = pen.make_child((0.5, rng.uniform(0, 0.4)), scale=(0.4, 0.4))
    _paint_blob(head, rng, surface, rise_c)


def _paint_person(pen: Pen, rng: Generator, surface: Field, rise_c: float) -> None:
    clothes = surface - rise_c * rng.uniform(0.2, 0.6)
    for side in (-1, 1):
        hand = (side * rng.uniform(0.3, 0.6), rng.uniform(-0.6, 0.2))
        pen.fill_limb([(side * 0.2, 0.1), (side * 0.38, -0.2), hand], [0.08, 0.06, 0.04], surface)
        pen.fill_limb([(side * 0.12, -0.5), (side * 0.18, -1.5)], [0.14, 0.07], clothes)
    pen.fill_path(cut_corners(make_box((0, -0.25), (0.6, 1))), clothes, rim_c=0.15 * rise_c)
    hair = ((0.45, 0), (0.6, -rise_c * rng.uniform(0, 0.5)))
    pen.fill_ellipse((0, 0.4), (0.14, 0.19), surface, rim_c=0.15 * rise_c, ramp_c=hair)


_PAINTERS = (
    _paint_building, _paint_pipes, _paint_machine, _paint_radiator, _paint_lamps, _paint_cup,
    _paint_blob, _paint_blob, _paint_plant, _paint_hand, _paint_animal, _paint_person,
)  # fmt: skip
