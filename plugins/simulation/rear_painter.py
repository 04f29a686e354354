"""Paint an animal from behind, from her forelegs to her tail."""

from dataclasses import dataclass

import numpy as np

from mastiframe import BACKGROUND, UDDER

from .drawing import Field, Pen, make_ellipse, make_limb, smooth_polyline
from .rear_anatomy import SIDES, RearAnatomy, build_teat_outline
from .surfaces import Surfaces

QUARTER_LABELS = {"LR": 3, "RR": 4}
"""Mask values of the rear quarters. Fore teats keep the value `UDDER`."""


@dataclass
class RearPainter:
    """`quarter_c` is the mean skin temperature of "LR" and "RR". It affects no random draw."""

    pen: Pen
    rng: np.random.Generator
    anatomy: RearAnatomy
    surfaces: Surfaces
    quarter_c: dict[str, float]

    def __post_init__(self) -> None:
        self.x, self.y = map(self.pen.get_coordinates, (0, 1))
        self.coat = self._compute_coat()

    def paint_animal(self) -> None:
        self._paint_trunk()
        # A full udder bulges out behind the thighs; a slack one hangs between them.
        is_udder_nearest = self.rng.random() < (0.35 if self.anatomy.species == "cow" else 0.7)
        if is_udder_nearest:
            self._paint_hind_legs()
        self._paint_udder()
        if not is_udder_nearest:
            self._paint_hind_legs()
        self._paint_creases(is_udder_nearest)
        self._paint_perineum()
        if self.anatomy.species != "cow" or self.rng.random() < 0.2:
            self._paint_long_hair()
        self._paint_tail()

    def paint_dirt(self) -> None:
        """Dung specks, and at times a wet lower udder, which cross the udder's outline."""
        pen, rng, surfaces = self.pen, self.rng, self.surfaces
        region = pen.rasterize_shapes([self.anatomy.udder], 0.03)
        region *= pen.celsius > (surfaces.skin_c + surfaces.air_c) / 2
        dirt = np.clip(surfaces.specks + 0.4 * surfaces.hair - rng.uniform(0.7, 2.4), 0, 1)
        if rng.random() < 0.25:
            level_m = self.anatomy.udder_bottom_m + rng.uniform(0, 0.2)
            dirt += np.clip((level_m - self.y) * 12 + 0.35 * surfaces.mottle, 0, 0.9)
        pen.blend_temperature(surfaces.air_c, rng.uniform(0.1, 0.35) * dirt * region)

    def paint_cluster(self) -> None:
        """A milking cluster: a teat cup on each teat, the claw and the milk hose."""
        pen, rng, anatomy, surfaces = self.pen, self.rng, self.anatomy, self.surfaces
        shell_c = surfaces.air_c + (surfaces.skin_c - surfaces.air_c) * rng.uniform(0.1, 0.6)
        milk_c = surfaces.skin_c - rng.uniform(0, 5)
        claw = np.array([rng.normal(0, 0.03), max(anatomy.udder_bottom_m - 0.3, 0.08)])
        radius_m = max(0.024, 1.4 * anatomy.teat_radius_m)
        for base, tip in anatomy.fore_teats + anatomy.rear_teats:
            direction = (tip - base) / np.linalg.norm(tip - base) + 3 * (claw - base)
            cup = base + np.outer([0.03, 0.045, 0.15, 0.17], direction / np.linalg.norm(direction))
            pen.fill_limb([cup[-1], (cup[-1] + claw) / 2 - (0, 0.02), claw], [0.01], milk_c)
            pen.fill_limb(cup, [radius_m], shell_c + 0.2 * surfaces.mottle, rim_c=-1, rim_m=0.01)
        hose = np.array([claw, np.add(claw, (0.1, -0.15)), (rng.normal(0, 1), -0.2)])
        pen.fill_limb(hose, [0.013], milk_c)
        pen.fill_ellipse(claw, (0.055, 0.045), milk_c, rim_c=2, rim_m=0.02)

    def _compute_coat(self) -> Field:
        """The coat, with the escutcheon: thin hair from the vulva to the udder's attachment."""
        rng, anatomy, surfaces = self.rng, self.anatomy, self.surfaces
        radii = (anatomy.udder_half_width_m * rng.uniform(0.3, 0.7), rng.uniform(0.1, 0.25))
        weight = self.pen.rasterize_shapes([make_ellipse((0, anatomy.udder_top_m), radii)], 0.025)
        skin = surfaces.skin_c - 0.3 + surfaces.skin_detail + 0.2 * surfaces.hair
        return surfaces.coat + rng.uniform(0.2, 1) * weight * (skin - surfaces.coat)

    def _paint_trunk(self) -> None:
        pen, rng, surfaces = self.pen, self.rng, self.surfaces
        coat, contrast_c = self.coat, surfaces.contrast_c
        offset_m = rng.normal(0, 0.1)
        cooling = ((0.1, -0.4 * surfaces.coat_above_air_c), (0.8, -contrast_c))
        for side in SIDES:
            x = offset_m + side * rng.uniform(0.08, 0.17)
            joints = [(x, 0.9), (x, 0.56), (x, 0.48), (x, 0.4), (x + rng.normal(0, 0.02), 0.12)]
            outline = make_limb(joints, [0.08, 0.036, 0.048, 0.028, 0.034])
            pen.fill_path(outline, coat, rim_c=contrast_c, ramp_c=cooling)
        belly = (offset_m / 2, rng.uniform(0.95, 1.08)), tuple(rng.uniform(0.3, 0.42, 2))
        underside = ((0.6, (surfaces.skin_c - surfaces.coat_c) * rng.random()), (1, -contrast_c))
        pen.fill_ellipse(*belly, coat, rim_c=1.5 * contrast_c, rim_m=0.06, ramp_c=underside)
        pen.fill_path(self.anatomy.rump, coat, rim_c=contrast_c, rim_m=0.04)

    def _paint_hind_legs(self) -> None:
        pen, rng, anatomy, surfaces = self.pen, self.rng, self.anatomy, self.surfaces
        # The inner thigh is thinly haired, and can be as warm as the udder.
        proximity = pen.rasterize_shapes([anatomy.udder], rng.uniform(0.03, 0.09))
        weight = np.clip(rng.uniform(0.1, 1.9) * proximity * (1 + 0.25 * surfaces.mottle), 0, 1)
        skin = surfaces.skin_c + rng.uniform(-1.8, 0.5) + surfaces.skin_detail
        coat = self.coat + weight * (skin - self.coat)
        cooling = ((0.05, -surfaces.coat_above_air_c * rng.uniform(0.05, 0.5)), (0.7, 0))
        rim_c = surfaces.contrast_c * rng.uniform(0.3, 1.5)
        for outline, hock in zip(anatomy.hind_legs, anatomy.hocks, strict=True):
            fade_y = (anatomy.udder_top_m, 1.3)
            pen.fill_path(outline, coat, rim_c=rim_c, ramp_c=cooling, fade_y=fade_y)
            pen.add_spot(hock, (0.025, 0.05), surfaces.coat_c + rng.uniform(-3, 2), strength=0.7)

    def _paint_udder(self) -> None:
        pen, rng, anatomy, surfaces = self.pen, self.rng, self.anatomy, self.surfaces
        top, bottom = anatomy.udder_top_m, anatomy.udder_bottom_m
        skin = self._compute_udder_skin()
        teat_cooling_c = (surfaces.skin_c - surfaces.air_c) * rng.uniform(0.02, 0.33)
        for index, teat in enumerate(anatomy.fore_teats + anatomy.rear_teats):
            is_fore = index < len(anatomy.fore_teats)
            label = UDDER if is_fore else QUARTER_LABELS["LR" if teat[0, 0] < 0 else "RR"]
            # In the teat's own coordinates the base is the origin, and the tip is on -y.
            dx, dy = teat[1] - teat[0]
            teat_pen = pen.make_child(teat[0], np.arctan2(dx, -dy))
            outline = build_teat_outline(np.hypot(dx, dy), anatomy.teat_radius_m)
            cooling = ((-np.hypot(dx, dy), -teat_cooling_c - 0.5 * is_fore), (0.015, 0.0))
            teat_pen.fill_path(outline, skin, label, rim_c=0.5, rim_m=0.008, ramp_c=cooling)
        fade_m = rng.uniform(0.02, 0.14)
        body_label = 255
        pen.fill_path(
            anatomy.udder,
            skin,
            body_label,
            rim_c=rng.uniform(0, 1.2) + 0.07 * (surfaces.skin_c - surfaces.air_c) * rng.random(),
            rim_m=rng.uniform(0.02, 0.06),
            fade_y=(top - min(fade_m, 0.3 * (top - bottom)), top + 0.01),
        )
        body = pen.mask == body_label
        pen.mask[body] = np.where(self.x[body] < 0, QUARTER_LABELS["LR"], QUARTER_LABELS["RR"])

    def _compute_udder_skin(self) -> Field:
        pen, rng, anatomy, surfaces = self.pen, self.rng, self.anatomy, self.surfaces
        width, height = anatomy.udder_half_width_m, anatomy.udder_height_m
        top, center_y = anatomy.udder_top_m, float(anatomy.udder_center_m[1])
        left_c, right_c = self.quarter_c["LR"], self.quarter_c["RR"]
        skin = left_c + (right_c - left_c) * np.clip(0.5 + self.x / (0.25 * width), 0, 1)
        skin += surfaces.skin_detail
        skin += rng.uniform(-0.6, 2.4) * np.clip((self.y - center_y) / height + 0.06, -0.6, 0.3)
        # The cleft is a warm fold, or a cool line where it is open to the air.
        cleft_y = np.linspace(anatomy.cleft_top_m - 0.02, top - height * rng.uniform(0, 0.55), 5)
        cleft = smooth_polyline(np.c_[rng.normal(0, 0.003, 5), cleft_y])
        blur_m = rng.uniform(0.003, 0.016)
        cleft_c = rng.uniform(0.5, 3) if rng.random() < 0.7 else -rng.uniform(0.4, 2.8)
        taper = np.clip((float(cleft_y[-1]) - self.y) / (0.3 * height), 0, 1)
        skin += cleft_c * taper * pen.rasterize_shapes([cleft], blur_m, 1.5 * blur_m)
        veins = []
        for _ in range(rng.integers(2, 8)):
            steps = rng.normal((0, -0.11 * height), (0.13 * width, 0.04 * height), (6, 2))
            start = (rng.uniform(-0.8, 0.8) * width, top - rng.uniform(0, 0.4) * height)
            veins.append(smooth_polyline(start + np.cumsum(steps, axis=0)))
        skin += 1.2 * rng.random() ** 2 * pen.rasterize_shapes(veins, 0.005, 0.007)
        if rng.random() < 0.5:  # folds of slack skin, fanning out from the attachment
            folds = [
                smooth_polyline([(0.4 * x, top + 0.1), (0.6 * x, top - 0.3 * dy), (x, top - dy)])
                for x, dy in rng.uniform((-width, 0.2 * height), (width, 0.7 * height), (7, 2))
            ]
            skin += rng.uniform(-1, 1.3) * pen.rasterize_shapes(folds, 0.004, 0.005)
        # Hair cools the exposed rear face of each quarter.
        patch_y, radii = center_y + rng.normal(0, 0.12 * height), (0.3 * width, 0.25 * height)
        patches = [make_ellipse((side * 0.45 * width, patch_y), radii) for side in SIDES]
        hair_c = 2.6 * rng.random() ** 2
        density = 1 + 0.2 * surfaces.hair + 0.3 * surfaces.specks
        skin -= hair_c * (pen.rasterize_shapes(patches, 0.03) * density - 0.25)
        return np.asarray(skin, np.float32)

    def _paint_creases(self, is_udder_nearest: bool) -> None:
        """The hot fold where a thigh touches the udder."""
        pen, rng, anatomy = self.pen, self.rng, self.anatomy
        blur_m = rng.uniform(0.005, 0.022)
        udder = pen.rasterize_shapes([anatomy.udder], blur_m)
        legs = pen.rasterize_shapes(anatomy.hind_legs, blur_m)
        near, far = (udder, legs) if is_udder_nearest else (legs, udder)
        weight = 4 * near * (1 - near) * np.minimum(2 * far, 1)
        weight *= np.clip((anatomy.udder_top_m - self.y) * 9, 0, 1)
        weight *= rng.uniform(0.4, 1.2) * (1 + 0.2 * self.surfaces.mottle)
        pen.blend_temperature(self.surfaces.core_c + rng.uniform(-0.3, 0.5), weight)

    def _paint_perineum(self) -> None:
        pen, rng, surfaces = self.pen, self.rng, self.surfaces
        y = max(rng.uniform(1.14, 1.22), self.anatomy.udder_top_m + 0.13)
        pen.add_spot((0, y + 0.05), (rng.uniform(0.04, 0.08), 0.12), surfaces.skin_c, strength=1.1)
        vulva = surfaces.skin_c - rng.uniform(0, 2) + surfaces.skin_detail
        pen.fill_ellipse((0, y), (0.028, 0.055), vulva, rim_c=-1.2, rim_m=0.008)
        pen.add_spot((0, y), (0.006, 0.04), surfaces.core_c)
        pen.add_spot((0, y + 0.11), (0.025, 0.022), surfaces.core_c, strength=1.3)

    def _paint_long_hair(self) -> None:
        """Wool or long hair with a ragged edge, over the rump, thighs and top of the udder."""
        pen, rng, anatomy, surfaces = self.pen, self.rng, self.anatomy, self.surfaces
        edge_y = anatomy.udder_top_m + rng.uniform(-0.15, 0.3) * anatomy.udder_height_m
        arch = rng.uniform(0.02, 0.2) * np.minimum((self.x / anatomy.udder_half_width_m) ** 2, 2)
        body = pen.rasterize_shapes([anatomy.rump, *anatomy.hind_legs], 0.025)
        depth = np.minimum((self.y + arch - edge_y) * 14, 3.5 * (body - 0.3))
        raggedness = surfaces.specks if anatomy.species == "ewe" else surfaces.hair
        cover = np.clip(3 * (depth + rng.uniform(0.1, 0.32) * raggedness), 0, 1)
        tips_c = surfaces.coat_above_air_c * rng.uniform(0, 0.25)
        pen.blend_temperature(surfaces.coat - tips_c, cover)
        pen.mask[cover > 0.5] = BACKGROUND

    def _paint_tail(self) -> None:
        pen, rng, surfaces = self.pen, self.rng, self.surfaces
        is_cow = self.anatomy.species == "cow"
        probabilities = [0.35, 0.45, 0.2] if is_cow else [0.15, 0.2, 0.65]
        pose = rng.choice(["hanging", "aside", "docked"], p=probabilities)
        length_m = rng.uniform(0.1, 0.3) if pose == "docked" else rng.uniform(0.6, 1.1)
        swing_m = rng.normal(0, 0.035)
        if pose == "aside":
            swing_m = rng.choice(SIDES) * rng.uniform(0.2, 0.6)
        fraction = np.array([0, 0.15, 0.4, 0.65, 0.85, 1])
        joints = np.c_[swing_m * fraction ** rng.uniform(0.7, 1.6), 1.45 - length_m * fraction]
        switch_m = rng.uniform(0.015, 0.045)
        radii = np.array([0.045, 0.034, 0.024, 0.02, switch_m, 0.5 * switch_m])
        outline = make_limb(joints, radii * rng.uniform(0.8, 1.15 if is_cow else 1.5))
        cover = pen.rasterize_shapes([outline], 0.007)
        lower = np.clip((1.35 - self.y) / length_m, 0, 1)
        cover = np.clip(2.5 * (cover * (1 + 0.35 * lower * surfaces.hair) - 0.3), 0, 1)
        cooling_c = surfaces.coat_above_air_c * rng.uniform(0.1, 0.75)
        pen.blend_temperature(surfaces.coat - lower * (cooling_c - 0.5 * surfaces.hair), cover)
        pen.mask[cover > 0.5] = BACKGROUND
