"""Restricts clips to one side of the udder, and attaches what is known of their quarters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mastiframe.domain import quarter_geometry as geometry
from mastiframe.domain.anatomy import Line, Quarter, View, infer_view
from mastiframe.domain.frames import BACKGROUND, EYE, UDDER, BoolMask, Frame, Mask, QuarterLayout
from mastiframe.domain.observations import Evidence
from mastiframe.errors import InputError
from mastiframe.sdk.outlines import OutlineSegmenter

_CLEFT_WIDTH_RATIO = 0.08
"""The width of the band at the cleft that belongs to neither side, relative to the udder's."""


def resolve_sides(
    clips: Sequence[Any], side: str | None, view: View | None
) -> tuple[list[str | None], View | None]:
    """Return the sides to measure and the view, from the stated ones and the clips' labels.

    Raises `InputError` if a file's quarter labels exclude the stated `side`.
    """
    labeled: set[Quarter] = set()
    for clip in clips:
        if isinstance(segmenter := getattr(clip, "segmenter", None), OutlineSegmenter):
            quarters = segmenter.list_quarters(clip.recording.path, len(clip))
            if side and quarters and side not in {quarter.side for quarter in quarters}:
                cause = f"is named as her {side} side, but its outlines are labelled"
                names = " and ".join(sorted(quarters))
                raise InputError(clip.recording.path, f"{cause} {names}; correct one or the other")
            labeled |= quarters
    view = infer_view(labeled) or view
    if side or not (labeled or view == View.REAR):
        return [side], view
    return ["left", "right"] if view == View.REAR else [*sorted({q.side for q in labeled})], view


def _split_rear_view(
    frame: Frame, udder: BoolMask, divider: Line | None
) -> tuple[QuarterLayout, BoolMask]:
    """Return the layout of both rear quarters, and the band at the cleft."""
    udder = geometry.select_main_udder(udder)
    divider = divider or geometry.find_cleft(frame.image, udder)
    offsets, columns = (
        geometry.compute_line_offsets(divider, udder.shape),
        geometry.find_window(udder)[1],
    )
    # From behind, her left is the image's left.
    outlines = {Quarter.LR: udder & (offsets < 0), Quarter.RR: udder & (offsets >= 0)}
    band = np.abs(offsets) < _CLEFT_WIDTH_RATIO / 2 * (columns.stop - columns.start)
    return QuarterLayout(View.REAR, divider, outlines), band


@dataclass(frozen=True, eq=False)
class QuarterClip:
    """`clip` with the udder pixels of `side` only, and with `Frame.layout` set.

    `quarter` is set for a close-up, whose whole udder outline is that quarter. Other attributes
    are those of `clip`.
    """

    clip: Any
    side: str
    view: View | None
    quarter: Quarter | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.clip, name)

    def __len__(self) -> int:
        return len(self.clip)

    def __iter__(self) -> Iterator[tuple[Frame, Mask]]:
        return (self._restrict_frame(*item) for item in self.clip)

    def __getitem__(self, index: int) -> tuple[Frame, Mask]:
        return self._restrict_frame(*self.clip[index])

    def _restrict_frame(self, frame: Frame, mask: Mask) -> tuple[Frame, Mask]:
        segmenter = getattr(self.clip, "segmenter", None)
        is_annotated = isinstance(segmenter, OutlineSegmenter)
        layout = segmenter.read_layout(frame) if segmenter and is_annotated else frame.layout
        is_rear = self.view == View.REAR
        layout = replace(layout, view=View.REAR if is_rear else View(self.side))
        if not (is_rear or layout.outlines or self.quarter):
            return replace(frame, layout=layout), mask
        excluded = np.zeros(mask.shape, bool)
        if (udder := mask == UDDER).any() and not layout.outlines:
            if self.quarter:
                layout = replace(layout, outlines={self.quarter: udder})
            else:
                layout, excluded = _split_rear_view(frame, udder, layout.divider)
        regions = [region for q, region in layout.outlines.items() if q.side == self.side]
        if len(regions) < len(layout.outlines):
            excluded |= udder & ~np.any([np.zeros_like(udder), *regions], axis=0)
        excluded &= udder
        if is_rear and not self.clip.trusted:  # an eye that is seen from behind is another cow's
            excluded |= mask == EYE
        return replace(frame, layout=layout), np.where(excluded, np.uint8(BACKGROUND), mask)


def restore_udder(evidence: Evidence) -> Evidence:
    """Return `evidence` from a `QuarterClip` with the other side's pixels back in its mask."""
    layout = evidence.frame.layout
    if not layout.outlines:
        return evidence
    mask = np.where(np.any([*layout.outlines.values()], axis=0), np.uint8(UDDER), evidence.mask)
    return replace(evidence, mask=mask, layout=layout)
