"""The udder at 300x300 on black, cut into nine zones, each reduced to six color products."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.sdk import Clip, Colormap, Extraction, FeatureRow, UdderView, validation

_SIZE, _GRID_SIZE = 300, 3
_PAIRS = ((0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2))
_FEATURE_NAMES = tuple(
    f"zone{zone + 1}_{'rgb'[i]}{'rgb'[j]}" for zone in range(9) for i, j in _PAIRS
)


def _split_zones(image: NDArray[Any]) -> NDArray[np.float64]:
    """Return an array indexed by zone, pixel and channel, with zones in row-major order."""
    side = len(image) // _GRID_SIZE
    tiles = image.reshape(_GRID_SIZE, side, _GRID_SIZE, side, -1).swapaxes(1, 2)
    return tiles.reshape(_GRID_SIZE**2, side**2, -1).astype(np.float64)


def compute_gram_features(crop: NDArray[Any]) -> NDArray[np.float64]:
    zones = _split_zones(crop)
    first, second = zip(*_PAIRS, strict=True)
    return (zones.swapaxes(1, 2) @ zones)[:, first, second]


class NineZones:
    """`palette` and `range_c` are those of `Colormap`. `per_pixel` divides by the udder area."""

    def __init__(self, palette: str, range_c: Sequence[float], per_pixel: bool) -> None:
        self.colormap = Colormap(palette, range_c)
        self.per_pixel = validation.validate_bool("extractor.per_pixel", per_pixel)

    def _compute_features(self, view: UdderView) -> FeatureRow:
        rgb = self.colormap.render_frame(view.frame)
        products = compute_gram_features(view.crop_image(rgb, _SIZE))
        if self.per_pixel:
            products /= np.maximum(_split_zones(view.crop_image(view.udder, _SIZE)).sum(axis=1), 1)
        return FeatureRow(_FEATURE_NAMES, products.ravel(), view.kind)

    def extract(self, clips: Sequence[Clip]) -> Extraction:
        return UdderView.of(clips).extraction(self._compute_features)

    def background(self, clips: Sequence[Clip]) -> Mapping[str, float]:
        view = UdderView.of(clips).select_background()
        return self._compute_features(view) if view else {}
