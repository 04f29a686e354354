"""Frame selection, coloring and cropping for extractors that classify an image of the udder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.frames import UDDER, Frame, Mask
from mastiframe.domain.observations import Evidence, Extraction
from mastiframe.domain.validation import validate_choice, validate_number
from mastiframe.errors import UsageError
from mastiframe.io.images import convert_to_gray
from mastiframe.sdk.protocols import Clip

_PALETTES = {"inferno": cv2.COLORMAP_INFERNO, "jet": cv2.COLORMAP_JET, "grey": None}
# A video's largest mask is often a segmentation error.
_AREA_QUANTILE = 0.75
_NO_SCALE = "The picture holds no temperatures; it is comparable only with others of its scale."


class Colormap:
    """A mapping from temperatures to RGB.

    Args:
        palette: `inferno`, `jet` or `grey`.
        range_c: The temperatures of the palette's two ends, at least 1 °C apart.

    Raises:
        UsageError: An argument is invalid. The message names it as an `extractor` setting.
    """

    def __init__(self, palette: str, range_c: Sequence[float]) -> None:
        if not isinstance(range_c, list | tuple) or len(range_c) != 2:
            raise UsageError("extractor.range_c must be two temperatures, such as [30,40]")
        low = validate_number("extractor.range_c", range_c[0])
        self.range_c = low, validate_number("the top of extractor.range_c", range_c[1], low + 1)
        self._colormap = _PALETTES[validate_choice("extractor.palette", palette, _PALETTES)]

    def render_frame(self, frame: Frame) -> NDArray[Any]:
        """Return `frame` as uint8 RGB. A frame without temperatures keeps its colors."""
        image = frame.image if frame.celsius is None else convert_to_gray(frame, self.range_c)
        if frame.celsius is not None and self._colormap is not None:
            return cv2.cvtColor(cv2.applyColorMap(image, self._colormap), cv2.COLOR_BGR2RGB)
        return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


@dataclass(frozen=True, eq=False)
class UdderView:
    """The `frame` that represents an observation, and its `mask`."""

    frame: Frame
    mask: Mask

    @staticmethod
    def of(clips: Sequence[Clip]) -> "UdderView":
        """Return the frame of `clips` at the 75th percentile of udder area.

        Frames with temperatures take precedence. If no frame has an udder, it is the first frame.
        The selection is cached for the `clips` that the pipeline passes to an extractor.
        """
        return (clips if isinstance(clips, ObservationClips) else ObservationClips(clips)).view

    @property
    def udder(self) -> NDArray[np.uint8]:
        """A mask with 1 for the udder and 0 elsewhere."""
        return (self.mask == UDDER).view(np.uint8)

    @property
    def kind(self) -> str:
        """The `FeatureRow.kind` of features that are computed from this frame."""
        if self.frame.celsius is not None:
            return "temperatures"
        image = self.frame.image
        has_color = image.ndim == 3 and np.ptp(image[::4, ::4], axis=2).mean() > 3
        return "colour pictures" if has_color else "grey pictures"

    @property
    def bounding_square(self) -> tuple[int, int, int]:
        """The left, top and side of the udder's bounding square, which may exceed the frame."""
        left, top, width, height = cv2.boundingRect(self.udder)
        side = max(width, height)
        return left - (side - width) // 2, top - (side - height) // 2, side

    def crop_image(self, image: NDArray[Any], size: int) -> NDArray[Any]:
        """Return `bounding_square` of `image` at `size` x `size`, with 0 outside the udder."""
        left, top, side = self.bounding_square
        masked = cv2.bitwise_and(image, image, mask=self.udder)
        shift = np.array([[1, 0, -left], [0, 1, -top]], np.float32)
        square = cv2.warpAffine(masked, shift, (side, side), flags=cv2.INTER_NEAREST)
        method = cv2.INTER_AREA if side > size else cv2.INTER_LINEAR
        return cv2.resize(square, (size, size), interpolation=method)

    def select_background(self) -> Self | None:
        """Return a view whose udder is all but `bounding_square`, or None if that is empty."""
        left, top, side = self.bounding_square
        mask = np.full_like(self.mask, UDDER)
        mask[max(top, 0) : top + side, max(left, 0) : left + side] = 0
        return type(self)(self.frame, mask) if mask.any() else None

    def extraction(self, features: Callable[[Self], Mapping[str, float]]) -> Extraction:
        """Return an `Extraction` of `features(self)`, with this view as its evidence.

        If there is no udder, or the frame has a `problem`, it has that reason and no features.
        """
        evidence = (Evidence(self.frame, self.mask),)
        if not self.udder.any():
            return Extraction({}, evidence, missing=("No udder was found; retake from the side.",))
        if self.frame.celsius is None:
            return Extraction(features(self), evidence, notes=(_NO_SCALE,))
        if self.frame.problem:
            return Extraction({}, evidence, problems=(self.frame.problem,))
        return Extraction(features(self), evidence)


class ObservationClips[ClipT: Clip](tuple[ClipT, ...]):
    """The clips of one observation. It caches their `UdderView`, which streams every frame."""

    @cached_property
    def view(self) -> UdderView:
        candidates = sorted(
            (frame.celsius is not None, area, clip_index, frame_index)
            for clip_index, clip in enumerate(self)
            for frame_index, (frame, mask) in enumerate(clip)
            if (area := int(np.count_nonzero(mask == UDDER)))
        )
        candidates = [item for item in candidates if item[0]] or candidates or [(False, 0, 0, 0)]
        *_, clip_index, frame_index = candidates[round(_AREA_QUANTILE * (len(candidates) - 1))]
        return UdderView(*self[clip_index][frame_index])
