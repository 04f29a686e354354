"""Coat, skin, dirt and sunlight for stills."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mastiframe import BACKGROUND, EYE

from .drawing import HEIGHT, WIDTH, Field, Pen, map_points
from .textures import TextureBank, sample_texture

MAX_SUNLIT_C = 50.0
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The temperatures and textures of one animal, over the whole frame."""

    air_c: float
    core_c: float
    """The warmest visible skin: skin folds and the inner corner of the eye."""
    skin_c: float
    coat_c: float
    contrast_c: float
    """The amplitude of the coat's texture."""
    mottle: Field
    hair: Field
    specks: Field
    """These three have zero mean and unit variance."""
    skin_detail: Field
    """Deviation of bare skin from `skin_c`, in °C."""
    coat: Field

    @property
    def coat_above_air_c(self) -> float:
        return self.coat_c - self.air_c


def sample_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def sample_weather(rng: np.random.Generator, sunlit_probability: float) -> tuple[bool, float]:
    """Whether the scene is sunlit, and the air temperature in °C."""
    is_sunlit = rng.random() < sunlit_probability
    return is_sunlit, rng.uniform(16, 28) if is_sunlit else rng.uniform(0, 32)


def sample_surfaces(
    pen: Pen, rng: np.random.Generator, air_c: float, textures: TextureBank, is_woolly: bool = False
) -> Surfaces:
    """From a clipped coat that is as warm as bare skin to a fleece near `air_c`."""
    core_c = 36.2 + 0.03 * air_c + rng.uniform(0, 1.7)
    skin_c = core_c - rng.uniform(0.6, 1.6) - (core_c - air_c) * rng.uniform(0, 0.07)
    insulation = rng.uniform(0.25, 0.75) if is_woolly else 0.42 * rng.random() ** 1.5
    coat_c = skin_c - (skin_c - air_c) * insulation
    contrast_c = 0.3 + 0.13 * abs(skin_c - coat_c)
    # cv2.BORDER_WRAP costs more the further a pixel is from the tile, so center the tile.
    frame_center = map_points(np.linalg.inv(pen.to_pixels), (WIDTH / 2, HEIGHT / 2))
    pen = pen.make_child(frame_center)
    mottle = pen.render_noise(sample_seed(rng), (rng.uniform(1.2, 2.6), rng.uniform(1.8, 3.2)), 2.0)
    hair_m = rng.uniform(0.3, 0.9)
    hair_period_m = (hair_m, hair_m * rng.uniform(2, 5))
    hair = pen.render_noise(sample_seed(rng), hair_period_m, 0.5, rng.normal(0, 0.35))
    specks = pen.render_noise(sample_seed(rng), (rng.uniform(0.6, 1.3), rng.uniform(0.8, 1.8)), 1.0)
    relief = rng.uniform(0.2, 0.7) * mottle + rng.uniform(0.05, 0.5) * hair
    relief += rng.uniform(0.15, 0.7) * sample_texture(pen, textures.coat, sample_seed(rng))
    relief -= rng.uniform(0, 1.5) * np.maximum(hair + 0.5 * mottle - rng.uniform(0.6, 2.2), 0)
    if is_woolly:  # warm partings between cool staples
        relief += rng.uniform(0.5, 2.5) * np.maximum(1 - 2.5 * np.abs(specks + 0.3 * hair), 0)
    mud = np.clip(1.5 * (specks - 0.5 * mottle - rng.uniform(1.3, 4)), 0, 1)
    coat = coat_c + contrast_c * relief - 0.35 * (coat_c - air_c) * mud
    skin_detail = rng.uniform(0.08, 0.38) * sample_texture(pen, textures.skin, sample_seed(rng))
    skin_detail += rng.uniform(0.1, 0.5) * mottle + 0.3 * rng.random() ** 2 * hair
    coat = np.minimum(coat, core_c - 0.6)
    return Surfaces(
        air_c, core_c, skin_c, coat_c, contrast_c, mottle, hair, specks, skin_detail, coat
    )


def apply_sunlight(pen: Pen, rng: np.random.Generator, background: Field) -> None:
    """Heat the barn and the animal. `background` is `pen.celsius` before she was painted."""
    # Coverage saturates at a difference of 1 °C, which excludes the faint tails of warm spots.
    # On the antialiased edge it is the pixel's difference relative to its neighbours'.
    difference = np.abs(pen.celsius - background)
    interior = cv2.erode(np.minimum(difference, 1), _NEIGHBORHOOD) ** 2
    edge = difference / np.maximum(cv2.dilate(difference, _NEIGHBORHOOD), 1)
    coverage = np.maximum(interior, edge)
    if rng.random() < 0.75:
        sunlit_pen = replace(pen, celsius=background.copy())
        _heat_background(sunlit_pen, rng)
        pen.celsius[...] += (1 - coverage) * (sunlit_pen.celsius - background)
    _heat_coat(pen, rng, coverage)


def _heat_background(pen: Pen, rng: np.random.Generator) -> None:
    """Sunlit ground and walls, often hotter than the animal, with shadows and a cold sky."""
    noise = pen.render_noise(sample_seed(rng), (rng.uniform(5, 16), rng.uniform(2, 6)), 2.0)
    lit = np.clip(rng.uniform(1, 4) * (noise + rng.uniform(-0.3, 2.5)), 0, 1)
    deviation = pen.celsius - pen.celsius[::8, ::8].mean()
    pen.blend_temperature(rng.uniform(30, 48) + 0.5 * deviation + 0.6 * noise, lit)
    if rng.random() < 0.3:
        sky = (pen.get_coordinates(1) + 0.06 * noise - rng.uniform(1, 1.7)) * 25
        pen.blend_temperature(rng.uniform(-10, 15), sky)


def _heat_coat(pen: Pen, rng: np.random.Generator, coverage: Field) -> None:
    """Sunlit patches, up to `MAX_SUNLIT_C`, where `coverage` is above zero.

    Eyes and udders are shaded, so they read cooler than the coat around them.
    """
    patches = pen.render_noise(sample_seed(rng), (rng.uniform(3, 8), rng.uniform(3, 8)), 3.0)
    hair = pen.render_noise(sample_seed(rng), (0.8, 2.0), 1.0, rng.normal(0, 0.5))
    exposure = patches + 0.1 * hair + rng.uniform(-2, -0.3) + 1.6 * pen.get_coordinates(1)
    exposure += rng.normal(0, 1) * pen.get_coordinates(0)
    lit = np.clip(10 ** rng.uniform(-0.5, 0.4) * exposure, 0, 1)
    kernel_px = int(np.clip(rng.uniform(0.04, 0.2) * pen.pixels_per_m, 3, 91)) | 1
    shade = cv2.blur((pen.mask != BACKGROUND).astype(np.float32), (kernel_px, kernel_px))
    lit *= np.maximum(1 - rng.uniform(1, 2) * shade, 0)
    # The wide kernel averages an eye away, so eyes get their own shade.
    eyes = cv2.dilate((pen.mask == EYE).astype(np.float32), _NEIGHBORHOOD, iterations=3)
    lit *= 1 - cv2.blur(eyes, (7, 7))
    gain_c = rng.uniform(5, 15) * (1 + rng.uniform(0.01, 0.07) * hair + 0.08 * patches)
    sunlit = np.minimum(pen.celsius + gain_c, MAX_SUNLIT_C)
    pen.blend_temperature(sunlit, lit * coverage)


def distort_scene(pen: Pen, rng: np.random.Generator) -> None:
    """Displace temperatures and mask by a smooth random field, for asymmetry and perspective."""
    amplitude_px = min(rng.uniform(0.003, 0.013) * pen.pixels_per_m, 7.0)
    grid = (amplitude_px * rng.standard_normal((2, 4, 5))).astype(np.float32)
    x, y = (cv2.resize(axis, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for axis in grid)
    x += np.arange(WIDTH, dtype=np.float32)
    y += np.arange(HEIGHT, dtype=np.float32)[:, None]
    for image, interpolation in ((pen.celsius, cv2.INTER_LINEAR), (pen.mask, cv2.INTER_NEAREST)):
        image[...] = cv2.remap(image, x, y, interpolation, borderMode=cv2.BORDER_REFLECT)
