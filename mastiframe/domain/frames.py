"""Frames, the lazy recordings that hold them, and the masks drawn on them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.anatomy import Line, Quarter, View

BACKGROUND, EYE, UDDER = 0, 1, 2
CLASS_NAMES = ("background", "eye", "udder")
REGIONS = {"eye": EYE, "udder": UDDER}

Mask = NDArray[np.uint8]
"""One class number per pixel, at its frame's size."""


BoolMask = NDArray[np.bool_]
"""True inside one region."""


@dataclass(frozen=True, eq=False)
class QuarterLayout:
    """What is known about the positions of the quarters in one frame."""

    view: View | None = None
    divider: Line | None = None
    """The cleft in a rear view, or the line between fore and rear in a side view."""
    outlines: Mapping[Quarter, BoolMask] = field(default_factory=dict)
    """Each quarter's pixels. They take precedence over `divider`."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One upright image. It has temperatures, a picture, or both."""

    celsius: NDArray[np.float32] | None = None
    """Height x width; NaN where a pixel has no temperature."""
    picture: NDArray[np.uint8] | None = None
    """Height x width grey levels, or height x width x 3 in RGB."""
    path: Path | None = None
    index: int = 0
    time: datetime | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The values that `celsius` was computed with, such as emissivity."""
    valid_range_c: tuple[float, float] | None = None
    """Readings at or beyond these ends are clipped or uncalibrated."""
    error_c: float = 0.0
    """The maximum error of a reading that the file's encoding causes."""
    problem: str | None = None
    """Why `celsius` is missing or cannot support a verdict, and what to do about it."""
    approximate: bool = False
    """Whether `celsius` was read from a picture's greys or colours, and not from measurements."""
    layout: QuarterLayout = field(default_factory=QuarterLayout)
    """Set by the pipeline, not by a source."""

    @property
    def image(self) -> NDArray[Any]:
        """The temperatures if there are any, otherwise the picture."""
        image = self.celsius if self.celsius is not None else self.picture
        if image is None:
            raise ValueError("a frame needs temperatures or a picture")
        return image

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width in pixels."""
        return self.image.shape[0], self.image.shape[1]


class Recording(Sequence[Frame]):
    """The frames of one file, decoded on demand. Several threads may read at once.

    A subclass supplies `__len__` and `read_frame`, and needs no closing.
    """

    thermal = True
    """False for an ordinary picture or video, which may be of visible light."""

    def __init__(self, path: Path, format: str, damage: str | None = None) -> None:
        self.path = path
        self.format = format
        self.damage = damage
        """The cause if part of the file is unreadable, as in a truncated video."""

    @abstractmethod
    def read_frame(self, index: int) -> Frame:
        """Decode frame `index`, from 0 to `len(self) - 1`, or raise `InputError`."""

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return list(map(self.read_frame, range(len(self))[index]))
        return self.read_frame(range(len(self))[index])

    def __iter__(self) -> Iterator[Frame]:
        return map(self.read_frame, range(len(self)))

    def __repr__(self) -> str:
        return f"<{self.format}, {len(self)} frames: {self.path}>"
