"""The average and the maximum of each of B3's last feature maps, cached by content."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.sdk import (
    Clip,
    Colormap,
    Evidence,
    Extraction,
    FeatureRow,
    InputError,
    Network,
    UdderView,
    UsageError,
    cache_array,
    cache_file,
    compute_digest,
    validation,
)

from .prepare import GRID_SIZE, SIZE, apply_clahe, augment_image, occlude_cells
lazy from .backbone import export_graph

GRAPH_FILE = "extractor.onnx"


@cache
def _list_feature_names(count: int) -> tuple[str, ...]:
    return tuple(f"{kind}_{i}" for kind in ("average", "maximum") for i in range(count // 2))


def _get_cached_graph(weights: str) -> Path:
    key_parts: list[str | bytes] = [weights]
    if Path(weights).is_dir():
        # timm would drop back on a pickle.
        files = [Path(weights, name) for name in ("config.json", "model.safetensors")]
        if not all(map(Path.is_file, files)):
            raise UsageError(f"extractor.weights={weights} needs config.json and model.safetensors")
        key_parts = [file.read_bytes() for file in files]
    elif set(weights) & set(":/\\"):
        raise UsageError(f"extractor.weights must be a timm name or a directory, not {weights!r}")
    return cache_file(
        f"graphs/{compute_digest('1', *key_parts)}.onnx", lambda: export_graph(weights)
    )


class EfficientNet:
    """`weights` is a timm name or a directory, and `clahe` a clip limit. See also `Colormap`."""

    def __init__(self, weights: str, clahe: float, palette: str, range_c: Sequence[float]) -> None:
        self.weights = str(weights)
        self.clahe = validation.validate_number("extractor.clahe", clahe, 0, 40)
        self.colormap = Colormap(palette, range_c)
        self._network: Network | None = None
        self._load_lock = Lock()

    def load(self, directory: Path | None) -> None:
        self._graph = directory / GRAPH_FILE if directory else _get_cached_graph(self.weights)
        if not self._graph.is_file():
            raise InputError(self._graph, "is missing; copy the model directory again")
        self._digest = compute_digest(self._graph.read_bytes())

    def save(self, directory: Path) -> None:
        shutil.copyfile(self._graph, directory / GRAPH_FILE)

    def _pool_maps(self, rgb: NDArray[Any]) -> NDArray[np.float32]:
        with self._load_lock:  # A run without cache misses never loads the network.
            # Not bf16, so that cached features and stored classifiers suit every processor.
            self._network = self._network or Network(self._graph, float32=True)
        [maps] = self._network(np.ascontiguousarray(rgb.transpose(2, 0, 1)[None], np.float32))
        return np.concatenate([maps.mean(axis=(1, 2)), maps.max(axis=(1, 2))])

    def _preprocess_view(self, view: UdderView) -> NDArray[Any]:
        rgb = self.colormap.render_frame(view.frame)
        return apply_clahe(view.crop_image(rgb, SIZE), self.clahe)

    def _get_cached_row(
        self, key: str, get_rgb: Callable[[], NDArray[Any]], kind: str
    ) -> FeatureRow:
        values = cache_array(compute_digest(self._digest, key), lambda: self._pool_maps(get_rgb()))
        return FeatureRow(_list_feature_names(len(values)), values, kind)

    def _compute_features(self, view: UdderView) -> FeatureRow:
        pixels = self._preprocess_view(view)
        return self._get_cached_row(compute_digest(pixels.tobytes()), lambda: pixels, view.kind)

    def extract(self, clips: Sequence[Clip]) -> Extraction:
        return UdderView.of(clips).extraction(self._compute_features)

    def background(self, clips: Sequence[Clip]) -> Mapping[str, float]:
        view = UdderView.of(clips).select_background()
        return self._compute_features(view) if view else {}

    def copies(self, clips: Sequence[Clip], count: int) -> list[FeatureRow]:
        view = UdderView.of(clips)
        pixels, kind = self._preprocess_view(view), view.kind
        key = compute_digest(pixels.tobytes())

        def extract_copy(index: int) -> FeatureRow:
            rng = np.random.default_rng([int(key, 16), index])
            return self._get_cached_row(
                f"{key} copy {index}", lambda: augment_image(pixels, rng), kind
            )

        return list(map(extract_copy, range(count)))

    def explain(
        self, clips: Sequence[Clip], score: Callable[[NDArray[Any]], NDArray[Any]]
    ) -> Evidence:
        """Map the drop in `score` when each grid cell of the udder is occluded.

        Activation maps are unusable, because B3 aggregates the whole image in one corner cell.
        """
        view = UdderView.of(clips)
        pixels, udder = self._preprocess_view(view), view.crop_image(view.udder, SIZE)
        key = compute_digest(self._digest, pixels.tobytes(), udder.tobytes(), "flattened")

        def compute_rows() -> NDArray[Any]:
            return np.array(list(map(self._pool_maps, (pixels, *occlude_cells(pixels, udder)))))

        baseline, *occluded = score(cache_array(key, compute_rows))
        drop = np.maximum(baseline - np.array(occluded), 0).reshape(GRID_SIZE, GRID_SIZE)
        left, top, side = view.bounding_square
        resized = cv2.resize(drop.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
        shift = np.array([[1, 0, left], [0, 1, top]], np.float32)
        attention: Any = cv2.warpAffine(resized, shift, view.frame.shape[::-1])
        return Evidence(view.frame, view.mask, attention=attention)
