"""A source, a segmenter, an extractor and a rule. The classifier is scikit-learn's as it is."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mastiframe import sdk


class BarnFile(sdk.Recording):
    """`BARN`, then 60 rows of 80 little-endian 16-bit hundredths of a kelvin."""

    def __len__(self) -> int:
        return 1

    def read_frame(self, index: int) -> sdk.Frame:
        data = self.path.read_bytes()[4:]
        if len(data) != 2 * 60 * 80:
            raise sdk.InputError(self.path, "is cut off; copy it from the camera again")
        kelvin = np.frombuffer(data, "<u2").reshape(60, 80) / 100
        return sdk.Frame((kelvin - 273.15).astype(np.float32), path=self.path)


class BarnCamera:
    priority = 0

    def accepts(self, head: bytes) -> bool:
        return head.startswith(b"BARN")

    def open(self, path: Path) -> sdk.Recording:
        return BarnFile(path, "barn camera")


class WarmArea:
    trusted = False

    def __init__(self, above_c: float = 34.0) -> None:
        self.above_c = above_c

    def segment(self, frames: Sequence[sdk.Frame]) -> list[sdk.Mask]:
        regions = (sdk.intensity(frame) > self.above_c for frame in frames)
        return [(region * sdk.UDDER).astype(np.uint8) for region in regions]


class Quantiles:
    def extract(self, clips: Sequence[sdk.Clip]) -> sdk.Extraction:
        view = sdk.UdderView.of(clips)
        if view.frame.celsius is None:
            return sdk.Extraction({}, missing=("The file holds no temperatures.",))
        return view.extraction(self.compute_features)

    def compute_features(self, view: sdk.UdderView) -> dict[str, float]:
        median, top = np.nanquantile(view.frame.image[view.mask == sdk.UDDER], [0.5, 0.999])
        return {"median_c": float(median), "udder_c": float(top)}


class HotUdder:
    def __init__(self, limit_c: float) -> None:
        self.limit_c = limit_c

    def decide(
        self, observations: Sequence[sdk.Observation], history: sdk.History
    ) -> list[sdk.Decision | None]:
        return [self.decide_udder(observation.udder_c) for observation in observations]

    def decide_udder(self, udder_c: float | None) -> sdk.Decision | None:
        if udder_c is None:
            return None
        verdict = sdk.Verdict.SUSPECT if udder_c > self.limit_c else sdk.Verdict.NORMAL
        return sdk.Decision(verdict, f"The udder reads {udder_c:.1f} °C.", urgency=udder_c)
