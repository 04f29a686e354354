"""Skin and coat texture extracted from real outlined frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from mastiframe import BACKGROUND, UDDER, Frame, Mask, OutlinedFrame

from .drawing import HEIGHT, WIDTH, Field, Pen, make_affine

_PATCH_PX, _STRIDE_PX, _TILE_PX = 24, 16, 192
_TILE_COUNT = 8
_PATCHES_PER_FRAME = 6
_MAX_LOADED_FRAMES = 240
_SIGMA_PX = 6.0
"""Of the high-pass filter."""
_MIN_RELATIVE_STD = 1e-3
_MAX_GRAY_CHROMA = 4


@dataclass(frozen=True, eq=False)
class TextureBank:
    """Seamless tiles of zero mean and unit variance. Empty means procedural texture only."""

    skin: tuple[Field, ...] = ()
    coat: tuple[Field, ...] = ()


NO_TEXTURES = TextureBank()


def build_texture_bank(frames: Sequence[OutlinedFrame]) -> TextureBank:
    """Extract tiles from a deterministic sample of the `frames` whose data set labels udders."""
    rng = np.random.default_rng(0)
    candidates = [frame for frame in frames if UDDER in frame.labelled]
    skin: list[Field] = []
    coat: list[Field] = []
    for index in rng.permutation(len(candidates))[:_MAX_LOADED_FRAMES]:
        frame, mask = candidates[index].load()
        if UDDER not in mask or (image := _get_intensity(frame)) is None:
            continue
        image, mask = _limit_resolution(image, mask)
        udder, finite = mask == UDDER, np.isfinite(image)
        if not (udder & finite).any():
            continue
        low, udder_level = np.percentile(image[finite], 5), np.median(image[udder & finite])
        if udder_level <= low:
            continue
        image = np.where(finite, (image - low) / (udder_level - low), 0).astype(np.float32)
        # The coat is unlabeled: take background pixels nearer the udder's level than the barn's.
        warm = cv2.medianBlur(image, 5) > 0.55
        skin += _extract_patches(image, udder & finite, rng)
        coat += _extract_patches(image, (mask == BACKGROUND) & finite & warm, rng)
    return TextureBank(_build_tiles(skin, rng), _build_tiles(coat, rng))


def sample_texture(pen: Pen, tiles: Sequence[Field], seed: int) -> Field:
    """A frame of unit-variance texture: from `tiles` for 85 % of seeds, otherwise procedural."""
    rng = np.random.default_rng(seed)
    if not tiles or rng.random() < 0.15:
        size_m = rng.uniform(0.5, 1.6)
        return pen.render_noise(seed, (size_m, size_m * rng.uniform(1, 2)), 1.0, rng.normal(0, 0.5))
    # 1 to 2.5 pixels a texel avoids both aliasing and magnified compression artefacts.
    texel_px = np.clip(rng.uniform(0.002, 0.005) * pen.pixels_per_m, 0.8, 2.5)
    scale = (texel_px * rng.choice([-1, 1]), texel_px * rng.uniform(0.9, 1.3))
    matrix = make_affine(rng.uniform(0, _TILE_PX * texel_px, 2), rng.normal(0, 0.6), scale)
    tile = tiles[int(rng.integers(len(tiles)))]
    return cv2.warpAffine(tile, matrix[:2], (WIDTH, HEIGHT), borderMode=cv2.BORDER_WRAP)


def _get_intensity(frame: Frame) -> Field | None:
    """None for a false-colour picture, whose brightness is not monotonic in temperature."""
    image = frame.image.astype(np.float32)
    if image.ndim == 2:
        return image
    return image[..., 1] if np.ptp(image[::8, ::8], axis=2).mean() < _MAX_GRAY_CHROMA else None


def _limit_resolution(image: Field, mask: Mask) -> tuple[Field, Mask]:
    if image.shape[1] <= WIDTH:
        return image, mask
    size = (WIDTH, max(image.shape[0] * WIDTH // image.shape[1], 1))
    resized_mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA), resized_mask.astype(np.uint8)


def _extract_patches(image: Field, region: Field, rng: np.random.Generator) -> list[Field]:
    """High-pass patches that lie inside `region`, with a margin for coarse outlines."""
    kernel = np.ones((_PATCH_PX + 7, _PATCH_PX + 7), np.uint8)
    centers = np.argwhere(cv2.erode(region.astype(np.uint8), kernel, borderValue=(0,)))
    if not len(centers):
        return []
    # Normalised convolution keeps pixels outside the region out of the low-pass image.
    weight = region.astype(np.float32)
    total, count = (cv2.GaussianBlur(x, (0, 0), _SIGMA_PX) for x in (image * weight, weight))
    detail = image - total / np.maximum(count, 1e-6)
    corners = rng.choice(centers, min(_PATCHES_PER_FRAME, len(centers))) - _PATCH_PX // 2
    patches = [detail[row:, column:][:_PATCH_PX, :_PATCH_PX] for row, column in corners]
    return [patch - patch.mean() for patch in patches if patch.std() > _MIN_RELATIVE_STD]


def _build_tiles(patches: list[Field], rng: np.random.Generator) -> tuple[Field, ...]:
    """Overlap-add patches of similar contrast, so that tiles range from smooth to rough."""
    if not patches:
        return ()
    ordered = np.stack(sorted(patches, key=np.std))
    edge = np.sin(np.pi * (np.arange(_PATCH_PX) + 0.5) / _PATCH_PX)
    window = np.outer(edge, edge)
    tiles = []
    for group in np.array_split(ordered, min(_TILE_COUNT, len(ordered))):
        tile, energy = np.zeros((2, _TILE_PX, _TILE_PX))
        for corner in product(range(0, _TILE_PX, _STRIDE_PX), repeat=2):
            index = np.ix_(*((start + np.arange(_PATCH_PX)) % _TILE_PX for start in corner))
            patch = group[rng.integers(len(group))][:, :: rng.choice([-1, 1])]
            tile[index] += window * patch / patch.std()
            energy[index] += window**2
        tile /= np.sqrt(energy)
        tiles.append(((tile - tile.mean()) / tile.std()).astype(np.float32))
    return tuple(tiles)
