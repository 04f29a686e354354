"""Geometric and photometric augmentation of a frame and its mask."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mastiframe import BACKGROUND, Mask

from ..preprocessing import resize_image, standardize_image

Image = NDArray[Any]


def _sample_transform(
    mask: Mask, scale: NDArray[Any], crop: tuple[int, int], rng: Generator
) -> NDArray[Any]:
    """The 3x3 map from frame to crop, in coordinates whose pixel corners are whole numbers."""
    zoom_sigma = 0.15 if rng.random() < 0.5 else 0.5
    is_oblique = rng.random() < 0.15
    stretch = rng.normal(0, 0.18 if is_oblique else 0.06, 2)
    zoom = np.exp(np.clip(rng.normal(0, zoom_sigma), -0.85, 1.2) + stretch) * scale
    angle = np.radians(rng.normal(0, 20 if is_oblique else 7))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation @ np.diag(zoom * [rng.choice([-1, 1]), 1])

    size, view = np.array(mask.shape[::-1]), np.array(crop[::-1]) / zoom
    foreground = np.flatnonzero(mask)
    if len(foreground) and rng.random() < 0.8:
        row, column = divmod(rng.choice(foreground), mask.shape[1])
        center = np.array([column, row]) + rng.uniform(-0.4, 0.4, 2) * view
    else:
        center = rng.random(2) * size
    # Mostly inside the frame, as a screened picture is.
    max_offset = np.abs(size - view) / 2 + 0.06 * view
    center = np.clip(center, size / 2 - max_offset, size / 2 + max_offset)
    shift = np.array(crop[::-1]) / 2 - linear @ center
    return np.block([[linear, shift[:, None]], [np.array([[0, 0, 1]])]])


def _warp_image(
    image: Image, transform: NDArray[Any], shape: tuple[int, int], **options: Any
) -> NDArray[Any]:
    # OpenCV puts whole numbers at pixel centres.
    matrix = transform[:2].copy()
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    return cv2.warpAffine(image, matrix, shape[::-1], **options)


def _add_rail(image: Image, target: Mask, rng: Generator) -> None:
    """A cold bar across the view. What it hides is no longer eye or udder."""
    angle = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.15)
    center, direction = rng.random(2), np.array([np.cos(angle), np.sin(angle)]) * 2
    thickness = rng.uniform(0.01, 0.07)
    for canvas, value in ((image, rng.uniform(0, 0.45)), (target, BACKGROUND)):
        start, end = np.rint(
            [center - direction, center + direction] * np.array(canvas.shape[::-1])
        )
        width = max(round(thickness * len(canvas)), 1)
        cv2.line(canvas, start.astype(int).tolist(), end.astype(int).tolist(), value, width)


def _add_sunlight(image: Image, rng: Generator) -> Image:
    """Make patches of coat and ground, or all of the cold background, hotter than skin."""
    if rng.random() < 0.35:
        pivot = rng.uniform(0.5, 1) * float(image.mean())
        return np.maximum(image, pivot + rng.uniform(1, 4) * (pivot - image))
    grid = rng.standard_normal(rng.integers(3, 10, 2), np.float32)
    field = cv2.resize(grid, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    sunlit = np.clip((field - rng.uniform(0.3, 1.2)) * rng.uniform(1, 6), 0, 1)
    return image + sunlit * rng.uniform(0.15, 0.9)


def _equalize_histogram(image: Image, rng: Generator) -> Image:
    """Blend in the automatic gain control that many cameras apply to their pictures."""
    gray = cv2.convertScaleAbs(image, alpha=255)
    weight = rng.uniform(0.3, 1)
    return (1 - weight) * image + weight / 255 * cv2.equalizeHist(gray).astype(np.float32)


def _add_overlay(image: Image, rng: Generator) -> None:
    """Draw the readings, cross-hair and scale bar that cameras burn into their pictures."""
    height, width = image.shape
    overlay = np.zeros(image.shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        origin = (rng.random(2) * (width, height)).astype(int).tolist()
        text = f"{rng.uniform(5, 45):.1f} C"
        cv2.putText(overlay, text, origin, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 0.7), 255)
    if rng.random() < 0.5:
        cv2.drawMarker(overlay, (width // 2, height // 2), 255, markerSize=int(rng.integers(8, 30)))
    image[overlay > 127] = rng.choice([0, 1, 1])
    if rng.random() < 0.5:
        bar = image[height // 6 : -height // 6, -width // 20 : -width // 50]
        bar[...] = np.linspace(1, 0, len(bar))[:, None]


def _augment_intensity(image: Image, rng: Generator) -> Image:
    """Randomize the contrast, sharpness and noise of an image with values from 0 to 1."""
    shape = image.shape[0], image.shape[1]
    if rng.random() < 0.18:
        image = _add_sunlight(image, rng)
        image /= max(float(image.max()), 1)
    if rng.random() < 0.3:  # a fixed scale that cuts off the cold background
        floor = rng.uniform(0, 0.9) * float(np.clip(image.mean(), 0, 0.6))
        image = (image - floor) / (1 - floor)
    image = cv2.pow(np.clip(image, 0, 1), float(np.exp(rng.normal(0, 0.35))))
    if rng.random() < 0.15:
        image = _equalize_histogram(image, rng)
    if rng.random() < 0.4:  # a low-frequency gain field
        image = image * resize_image(rng.normal(1, 0.08, (3, 4)).astype(np.float32), shape)
    if rng.random() < 0.25:  # a coarse sensor
        factor = rng.uniform(1.3, 3.5)
        image = resize_image(
            resize_image(image, (round(shape[0] / factor), round(shape[1] / factor))), shape
        )
    if rng.random() < 0.4:
        image += rng.standard_normal(shape, np.float32) * float(rng.uniform(0, 0.06) * image.std())
    if rng.random() < 0.12:
        _add_overlay(image, rng)
    return image


def make_decoy(image: Image, mask: Mask, rng: Generator) -> Image:
    """A frame with real texture and no eye or udder: a part of `image`, turned any way.

    A part that shows some of a region has warm and cold exchanged, as half of the others do.
    """
    shape = image.shape[0], image.shape[1]
    rotation_count, fraction = int(rng.integers(4)), rng.uniform(0.35, 1)
    height, width = (max(round(side * fraction), 1) for side in shape)
    top, left = rng.integers(shape[0] - height + 1), rng.integers(shape[1] - width + 1)
    window = np.s_[top : top + height, left : left + width]
    sign = -1 if mask[window].any() or rng.random() < 0.5 else 1
    return resize_image(sign * np.rot90(image[window], rotation_count), shape)


def augment_frame(
    image: Image,
    mask: Mask,
    input_shape: tuple[int, int],
    crop: tuple[int, int],
    stride: int,
    rng: Generator,
) -> tuple[Image, Mask]:
    """A standardised crop around the scale of `input_shape`, and its mask at the logits' size."""
    transform = _sample_transform(mask, np.divide(input_shape, mask.shape)[::-1], crop, rng)
    low, high = float(image.min()), float(image.max())
    image = (image - low) / max(high - low, 1e-6)
    zoom = np.sqrt(abs(np.linalg.det(transform)))
    if zoom < 0.7:  # warping alone would alias
        image = cv2.GaussianBlur(image, (0, 0), 0.35 / zoom)
    border = cv2.BORDER_REPLICATE if rng.random() < 0.3 else cv2.BORDER_CONSTANT
    image = _warp_image(
        image, transform, crop, borderMode=border, borderValue=rng.uniform(-0.1, 0.5)
    )
    target_transform = np.diag([1 / stride, 1 / stride, 1]) @ transform
    target = _warp_image(
        mask, target_transform, (crop[0] // stride, crop[1] // stride), flags=cv2.INTER_NEAREST
    )
    if rng.random() < 0.12:
        _add_rail(image, target, rng)
    image = standardize_image(_augment_intensity(image, rng) * np.float32(high - low))
    return image * float(np.exp(rng.normal(0, 0.15))) + float(rng.normal(0, 0.2)), target
