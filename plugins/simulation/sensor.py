"""Lens blur and detector noise."""

from functools import cache

import cv2
import numpy as np

from .drawing import HEIGHT, WIDTH, Field


@cache
def _get_noise_pool() -> Field:
    """Return standard normal values. A random slice is far cheaper than a frame of new draws."""
    return np.random.default_rng(0).standard_normal(8 * WIDTH * HEIGHT, np.float32)


def apply_sensor(scene: Field, rng: np.random.Generator, blur_px: float, noise_c: float) -> Field:
    """Blur, then add a microbolometer's pixel noise and fainter column stripes."""
    celsius: Field = cv2.GaussianBlur(scene, (0, 0), blur_px)
    start = rng.integers(_get_noise_pool().size - scene.size)
    celsius += np.float32(noise_c) * _get_noise_pool()[start:][: scene.size].reshape(scene.shape)
    celsius += np.float32(0.3 * noise_c) * rng.standard_normal(scene.shape[1], np.float32)
    return celsius


def _apply_random_sensor(scene: Field, rng: np.random.Generator) -> Field:
    """The scene through a random camera, which may have a small detector scaled up."""
    noise_c = 10 ** rng.uniform(-1.7, -0.7)
    if rng.random() > 0.22:
        return apply_sensor(scene, rng, rng.triangular(0.4, 0.6, 1.6), noise_c)
    width = int(rng.choice([80, 120, 160, 160, 160, 160]))
    small = cv2.resize(scene, (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
    scaling = int(rng.choice([cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    return cv2.resize(apply_sensor(small, rng, 0.5, noise_c), (WIDTH, HEIGHT), None, 0, 0, scaling)


def apply_motion_blur(celsius: Field, length_px: int) -> Field:
    """Motion blur, mostly along the lane."""
    return cv2.blur(celsius, (length_px, max(length_px // 3, 1)))


def capture_still(scene: Field, rng: np.random.Generator) -> Field:
    """The scene through a random camera, at times with motion blur."""
    celsius = _apply_random_sensor(scene, rng)
    is_blurred = rng.random() < 0.06
    return apply_motion_blur(celsius, 2 * int(rng.integers(1, 4)) + 1) if is_blurred else celsius
