"""The geometry of an animal seen from behind.

She stands on y = 0 with her midline at x = 0 and her left side at -x. Lengths are metres for a
cow; ewes and goats use the same coordinates, scaled up to a cow's height.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .drawing import Pair, Points, cut_corners, make_affine, make_limb, map_points

Species = Literal["cow", "ewe", "goat"]
SIDES = (-1, 1)

# Lower and upper bounds of: the udder's half width, its height, the y of its top, attachment
# width / half width, cleft depth / height, teat length, teat radius, teat angle from vertical,
# teat x / half width.
_UDDER_BOUNDS: dict[Species, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "cow": (
        (0.12, 0.26, 0.90, 0.35, 0.02, 0.035, 0.010, -0.25, 0.35),
        (0.23, 0.56, 1.06, 0.85, 0.20, 0.085, 0.018, 0.40, 0.70),
    ),
    "ewe": (
        (0.14, 0.26, 0.86, 0.40, 0.00, 0.030, 0.015, 0.20, 0.55),
        (0.25, 0.52, 1.02, 0.90, 0.25, 0.075, 0.026, 1.35, 0.95),
    ),
    "goat": (
        (0.12, 0.32, 0.88, 0.35, 0.12, 0.060, 0.018, -0.05, 0.45),
        (0.21, 0.56, 1.02, 0.75, 0.45, 0.130, 0.034, 0.60, 0.75),
    ),
}


@dataclass(frozen=True, eq=False)
class RearAnatomy:
    species: Species
    udder_half_width_m: float
    udder_top_m: float
    udder_bottom_m: float
    cleft_top_m: float
    udder: Points
    rear_teats: list[Points]
    """For each side, the (x, y) of the base and the tip."""
    fore_teats: list[Points]
    teat_radius_m: float
    rump: Points
    hind_legs: list[Points]
    hocks: list[Pair]

    @property
    def udder_height_m(self) -> float:
        return self.udder_top_m - self.udder_bottom_m

    @property
    def udder_center_m(self) -> Points:
        return np.array([0, (self.udder_top_m + self.udder_bottom_m) / 2])


def sample_rear_anatomy(rng: np.random.Generator, species: Species) -> RearAnatomy:
    values = map(float, rng.uniform(*_UDDER_BOUNDS[species]))
    width, height, top, attachment, cleft, length, radius, angle, teat_x = values
    height = min(max(height, 1.4 * width), (2.4 if species == "ewe" else 3.0) * width)
    widest, squareness, bulge = rng.uniform((0.48, 0.8, 0.45), (0.72, 1.0, 1.0))
    halves, rear_teats, fore_teats = [], [], []
    fore_offset = rng.normal(0, 0.025)
    has_fore_teats = species == "cow" and rng.random() < 0.6
    for side in SIDES:
        # x / half width and distance below the top / height, from the attachment to the cleft.
        profile = np.array([
            (0.4 * attachment, -0.02), (attachment, 0.08),
            (attachment + bulge * (1 - attachment), 0.5 * widest), (1.06, widest),
            (squareness, 0.75 + 0.25 * widest), (min(teat_x, 0.62), 1.04),
            (0.22, 1.01 - 0.2 * cleft), (0.05, 1 - 0.6 * cleft),
        ])  # fmt: skip
        scale = np.array([side * width, -height]) * rng.normal(1, (0.06, 0.045))
        halves.append((profile + rng.normal(0, 0.02, profile.shape)) * scale + (0, top))
        root = np.array([teat_x, 1 - 0.9 * max(teat_x - 0.58, 0) ** 1.3]) * scale + (0, top)
        joints = [(0, 0), (0, -length * rng.uniform(0.85, 1.15))]
        teat_angle = side * angle + rng.normal(0, 0.1)
        rear_teats.append(map_points(make_affine(root, teat_angle), joints))
        fore_x = root[0] + side * rng.uniform(0.2, 0.4) * width + fore_offset
        fore_root = np.clip(fore_x, -0.72 * width, 0.72 * width), root[1] + rng.uniform(0.01, 0.04)
        if has_fore_teats:
            fore_teats.append(map_points(make_affine(fore_root, teat_angle + 0.2 * side), joints))
    cleft_top = top - height * (1 - cleft)
    outline = np.concatenate([halves[0], [(0, cleft_top)] * 2, halves[1][::-1]])
    hip = rng.uniform(0.25, 0.34) + 0.07 * (species == "ewe")
    legs = [_sample_hind_leg(rng, side, hip, halves[side > 0]) for side in SIDES]
    rump = np.array([(0.07, 1.47), (0.5 * hip, 1.41), (hip, 1.45), (1.05 * hip, 1.2), (hip, 0.95)])
    rump = np.concatenate([rump, [(0.12, top - 0.2), (-0.12, top - 0.2)], rump[::-1] * (-1, 1)])
    return RearAnatomy(
        species=species,
        udder_half_width_m=width,
        udder_top_m=top,
        udder_bottom_m=top - height,
        cleft_top_m=cleft_top,
        udder=cut_corners(outline, 3),
        rear_teats=rear_teats,
        fore_teats=fore_teats,
        teat_radius_m=radius,
        rump=cut_corners(rump + rng.normal(0, 0.012, rump.shape), 3),
        hind_legs=[outline for outline, _ in legs],
        hocks=[hock for _, hock in legs],
    )


def build_teat_outline(length_m: float, radius_m: float) -> Points:
    """A teat that hangs from the origin, with a conical root inside the udder."""
    return make_limb([(0, 0.045), (0, 0), (0, -length_m)], np.array([2.7, 1.2, 0.8]) * radius_m)


def _sample_hind_leg(
    rng: np.random.Generator, side: int, hip: float, udder_half: Points
) -> tuple[Points, Pair]:
    """The outline and the hock's position. The inner edge follows the udder's side."""
    girth = rng.uniform(0.8, 1.2)
    udder_x, udder_y = np.abs(udder_half[:4, 0]) * rng.uniform(0.8, 1.08), udder_half[:4, 1]
    inner, top = udder_x[3], udder_y[0]
    hock = inner + rng.uniform(0.01, 0.11)
    foot = hock + rng.uniform(-0.04, 0.1)
    hock_y = min(rng.uniform(0.44, 0.54), udder_y[3] - 0.1)
    # Each row: y, inner x, outer x.
    sections = np.array([
        (1.32, 0.04, 0.95 * hip),
        (top + 0.08, 0.02 + 0.3 * udder_x[0], 1.08 * hip),
        (udder_y[1], udder_x[1], max(1.1 * hip, inner + 0.15)),
        (udder_y[2], udder_x[2], max(hip, inner + 0.16 * girth)),
        (udder_y[3], inner, inner + 0.14 * girth),
        (hock_y + 0.07, hock - 0.04 * girth, hock + 0.05 * girth),
        (hock_y, hock - 0.068 * girth, hock + 0.068 * girth),
        (hock_y - 0.1, hock - 0.036 * girth, hock + 0.04 * girth),
        (0.19, foot - 0.032 * girth, foot + 0.032 * girth),
        (0.13, foot - 0.058 * girth, foot + 0.058 * girth),
        (0.08, foot - 0.04 * girth, foot + 0.04 * girth),
        (-0.01, foot - 0.07, foot + 0.07),
    ])  # fmt: skip
    outline = np.concatenate([sections[:, [1, 0]], sections[::-1, [2, 0]]]) * (side, 1)
    return cut_corners(outline + rng.normal(0, 0.004, outline.shape)), (side * hock, hock_y)
