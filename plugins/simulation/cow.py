"""Paint a cow in side view, back to front."""

import numpy as np

from mastiframe import EYE, UDDER

from .anatomy import EYE_ON_HEAD, Cow, Pose
from .drawing import Field, Pen, cut_corners, make_box, make_ellipse

_EYE_OUTLINE = [
    (-0.05, 0), (-0.025, 0.03), (0.02, 0.03), (0.058, 0), (0.025, -0.028), (-0.025, -0.028),
]  # fmt: skip


def paint_cow(pen: Pen, cow: Cow, pose: Pose) -> None:
    """Paint `cow` at the origin of `pen`, and label the eye and udder in its mask."""
    pen = pen.apply_affine(cow.body_affine)
    if pen.is_visible(make_box((0.35, 0.95), (3.1, 2.0))):
        _Painter(pen, cow, pose).paint_animal()


class _Painter:
    def __init__(self, pen: Pen, cow: Cow, pose: Pose) -> None:
        self.pen, self.cow, self.pose = pen, cow, pose
        # Every frame makes the same random draws in the same order, so the pattern is stable.
        self.rng = rng = np.random.default_rng(cow.seed)
        self.excess_c = cow.coat_c - cow.air_c
        self.contrast_c = 0.35 + 0.16 * (cow.eye_c - cow.coat_c)
        self.mottle = pen.render_noise(cow.seed, (2.6, 3.2), 2.0)
        hair_m, hair_angle = rng.uniform(0.5, 1.3), rng.uniform(-1.2, 0.4)
        self.hair = pen.render_noise(cow.seed // 3, (hair_m, 4 * hair_m), 0.5, hair_angle)
        self.specks = pen.render_noise(cow.seed // 7, (1.3, 1.7), 1.0)
        self.coat = self._compute_coat()

    def paint_animal(self) -> None:
        pen, cow, pose = self.pen, self.cow, self.pose
        inner_thigh_c = min(cow.udder_c - cow.coat_c, self.rng.uniform(1, 6))
        self._paint_leg(hind=True, far=True, top_c=inner_thigh_c - self.rng.uniform(0.3, 1.2))
        self._paint_leg(hind=False, far=True, top_c=inner_thigh_c / 2)
        tail_ramp_c = ((0.5, -0.7 * self.excess_c), (1.3, 0))
        pen.fill_path(cow.make_tail(pose), self.coat, ramp_c=tail_ramp_c)
        self._paint_trunk()
        self._paint_udder()
        self._paint_leg(hind=True, far=False, top_c=0)
        self._paint_leg(hind=False, far=False, top_c=0)
        self._paint_warm_skin()
        self._paint_head(pen.apply_affine(cow.make_head_affine(pose)))

    def _compute_coat(self) -> Field:
        rng = self.rng
        patches = np.tanh(6 * self.pen.render_noise(self.cow.seed // 11, (6, 7), 3.0))
        relief = rng.uniform(0.25, 0.8) * self.mottle + rng.uniform(0.05, 0.45) * self.hair
        relief += rng.uniform(0, 0.8) * patches
        relief -= rng.uniform(0, 2) * np.maximum(self.hair - rng.uniform(0.8, 2.2), 0)
        mud = np.clip(2 * (self.specks - 0.4 * self.mottle - rng.uniform(1.5, 4.2)), 0, 1)
        coat = self.cow.coat_c + self.contrast_c * relief - 0.35 * self.excess_c * mud
        return np.minimum(coat, self.cow.eye_c - 1.0)

    def _paint_leg(self, hind: bool, far: bool, top_c: float) -> None:
        foot_c = -self.excess_c * self.rng.uniform(0.1, 0.4)
        self.pen.fill_path(
            self.cow.make_leg(self.pose, hind, far),
            np.minimum(self.coat, self.cow.udder_c - top_c),
            rim_c=self.contrast_c * self.rng.uniform(0.3, 1.3),
            ramp_c=((0.05, foot_c), (0.62 if far else 0.8, top_c)),
            fade_y=None if far else (0.9, 1.2) if hind else (0.72, 1.0),
        )

    def _paint_trunk(self) -> None:
        pen, cow, rng = self.pen, self.cow, self.rng
        back = ((0.8, 0.0), (1.5, -self.contrast_c * rng.uniform(0, 1.5)))
        pen.fill_path(cow.make_trunk(), self.coat, rim_c=self.contrast_c, rim_m=0.05, ramp_c=back)
        # With x and y swapped, the neck can fade into the shoulder as a leg fades into the trunk.
        transposed = pen.apply_affine(np.eye(3)[[1, 0, 2]])
        neck = cow.make_neck(self.pose)[:, ::-1]
        transposed.fill_path(neck, self.coat, rim_c=self.contrast_c, fade_y=(0.72, 0.5))
        along = np.linspace(-0.25, 0.3, 12)
        milk_vein = np.c_[along, 0.70 + 0.1 * along**2 + rng.normal(0, 0.016, along.size)]
        vein_c = rng.uniform(0.2, 0.7) * (cow.udder_c - cow.coat_c)
        warm_coat = np.minimum(self.coat + vein_c, cow.udder_c)
        pen.fill_limb(milk_vein, [0.016], warm_coat, rim_c=vein_c, rim_m=0.015)

    def _find_coat(self, celsius: Field) -> Field:
        return np.abs(celsius - self.coat) < 2.5 * self.contrast_c

    def _paint_udder(self) -> None:
        cow, rng = self.cow, self.rng
        pen = self.pen.make_child((-0.45, 0.76), scale=cow.udder_size)
        depth_c = min(rng.uniform(0.7, 2.4), 0.3 + 0.6 * abs(cow.udder_c - cow.coat_c))
        veins = np.exp(-np.minimum((self.mottle * 5) ** 2, 20)) * rng.uniform(0, 0.5)
        relief = 0.2 * self.mottle + rng.uniform(0.03, 0.2) * self.hair + veins
        skin = np.minimum(cow.udder_c - depth_c * (1 - relief), cow.udder_c - 0.1)
        teat_c = self.excess_c * rng.uniform(0.03, 0.3)
        for far in (True, False):
            tip = ((-0.37, -teat_c - 0.3 * far), (-0.25, 0.0))
            for teat in cow.make_teats(far):
                pen.fill_path(teat, skin, UDDER, rim_c=0.4, rim_m=0.01, ramp_c=tip)
        fade = (rng.uniform(-0.05, 0.02), rng.uniform(0.08, 0.16))
        pen.fill_path(cow.make_udder(), skin, UDDER, rim_c=0.5 * depth_c, fade_y=fade)
        udder = pen.mask == UDDER
        groin = rng.uniform((-0.04, -0.14), (0.08, -0.08))
        pen.add_spot(groin, (0.085, 0.11), cow.udder_c, -0.4, strength=1.3, where=udder)
        quarter, radius = rng.uniform((0.04, -0.17), (0.16, -0.11)), rng.uniform(0.07, 0.12)
        if cow.inflamed_c is not None:
            pen.add_spot(quarter, (radius, 0.9 * radius), cow.inflamed_c, strength=1.4, where=udder)
        if cow.udder_dirt:
            dirt = np.clip(1.5 * (self.specks + 4 * cow.udder_dirt - 2.5), 0, 1) * udder
            pen.celsius[...] -= dirt * (1.5 + 0.2 * self.excess_c)

    def _paint_warm_skin(self) -> None:
        """Folds and bald spots, which are as warm as the udder without being it."""
        pen, cow, rng = self.pen, self.cow, self.rng
        coat = self._find_coat(pen.celsius) & (pen.mask == 0)
        armpit_c = cow.udder_c - rng.uniform(0, 1.5)
        pen.add_spot((0.43, 0.74), (0.05, 0.1), armpit_c, 0.3, strength=rng.random(), where=coat)
        for _ in range(rng.integers(5)):
            center, radii = rng.uniform((-0.7, 0.9), (0.7, 1.3)), rng.uniform(0.012, 0.06, 2)
            bald_c = cow.udder_c - rng.uniform(0, 2)
            pen.add_spot(center, tuple(radii), bald_c, strength=rng.uniform(0.4, 1.2), where=coat)

    def _paint_head(self, pen: Pen) -> None:
        cow, rng = self.cow, self.rng
        face = np.minimum(self.coat + rng.uniform(-0.7, 0.7), cow.eye_c - 1.5)
        if rng.random() < 0.25:
            horn = [(0.03, 0), (0.0, 0.07), (0.04, 0.14), (0.1, rng.uniform(0.14, 0.2))]
            cool_tip = ((0.0, 0.0), (0.18, -0.7 * self.excess_c))
            pen.fill_limb(horn, [0.028, 0.022, 0.014, 0.005], face, ramp_c=cool_tip)
        forehead = ((-0.12, 0.0), (0.03, -self.contrast_c * rng.uniform(0.3, 2)))
        pen.fill_path(cow.make_head(), face, rim_c=self.contrast_c, rim_m=0.02, ramp_c=forehead)
        muzzle_c = cow.coat_c - self.excess_c * rng.uniform(0, 0.45)
        pen.add_spot((0.52, -0.085), (0.04, 0.055), muzzle_c, where=self._find_coat(pen.celsius))
        nostril_c = cow.eye_c - rng.uniform(0.5, 5)
        pen.add_spot((0.51, -0.065), (0.02, 0.012), nostril_c, 0.6, strength=1.4)
        pen.add_spot((0.47, -0.14), (0.05, 0.006), cow.eye_c - rng.uniform(1, 4))
        eye_scale, eye_angle = rng.uniform(0.85, 1.15), rng.uniform(-0.1, 0.45)
        cornea_c = rng.uniform(0.9, 2.2)
        if not cow.eye_hidden:
            eye_pen = pen.make_child(EYE_ON_HEAD, eye_angle, (eye_scale, eye_scale))
            paint_eye(eye_pen, cow.eye_c, cornea_c, self.hair)
        # An ear that hangs forward is what hides an eye.
        ear_angle = -0.05 if cow.eye_hidden else self.pose.ear_angle
        ear = pen.make_child((0.03, -0.08), ear_angle)
        ear_c = face - self.excess_c * rng.uniform(0.05, 0.4)
        ear.fill_ellipse((0.1, 0), (0.11, rng.uniform(0.04, 0.06)), ear_c, rim_c=self.contrast_c)
        if not cow.eye_hidden:
            ear.add_spot((0.02, 0), (0.04, 0.022), cow.eye_c - rng.uniform(0.4, 3), strength=0.9)


def paint_eye(pen: Pen, eye_c: float, cornea_c: float, hair: Field) -> None:
    """Paint an eye at the origin: `eye_c` at the inner corner (+x), the cornea `cornea_c` lower."""
    pen.add_spot((0.005, 0), (0.058, 0.042), eye_c - 1.2, strength=1.1)
    lids = np.minimum(eye_c - 0.7 + 0.15 * hair, eye_c - 0.2)
    pen.fill_path(cut_corners(_EYE_OUTLINE), lids, EYE, rim_c=0.4 * cornea_c, rim_m=0.012)
    cornea = make_ellipse((-0.006, 0), (0.022, 0.014))
    pen.fill_path(cornea, eye_c - cornea_c, EYE, rim_c=-0.5 * (cornea_c - 0.5), rim_m=0.008)
    pen.add_spot((-0.008, 0.017), (0.026, 0.005), eye_c - 2 * cornea_c, strength=0.7)  # lashes
    pen.add_spot((0.026, -0.002), (0.016, 0.014), eye_c, strength=2.0)
