"""Renders evidence frames as false-color thumbnails."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.frames import REGIONS
from mastiframe.domain.observations import Evidence, Thumbnail
from mastiframe.io.images import compute_display_range, convert_to_gray, encode_image, find_contours

_MAX_SIZE = 320
_SPAN_C = 14
_PALETTE = cv2.COLORMAP_INFERNO


def get_palette_colors(count: int = 9) -> list[str]:
    """Return `count` CSS colors from cold to hot, for a thumbnail's scale bar."""
    levels = np.linspace(0, 255, count).astype(np.uint8)[None]
    return [f"#{r:02x}{g:02x}{b:02x}" for b, g, r in cv2.applyColorMap(levels, _PALETTE)[0]]


def render_thumbnails(evidence: Sequence[Evidence]) -> tuple[Thumbnail, ...]:
    """Render `evidence` on one temperature scale, so that the thumbnails are comparable."""
    scale_c = compute_display_range((item.frame for item in evidence), _SPAN_C)
    return tuple(_render_thumbnail(item, scale_c) for item in evidence)


def _overlay_attention(image: NDArray[Any], attention: NDArray[Any]) -> NDArray[Any]:
    weight = cv2.resize(attention, image.shape[1::-1]) / max(float(attention.max()), 1e-12)
    gain = 0.4 + 0.6 * np.clip(weight, 0, 1)
    return (image * (gain if image.ndim == 2 else gain[..., None])).astype(np.uint8)


def _render_thumbnail(evidence: Evidence, scale_c: tuple[float, float] | None) -> Thumbnail:
    frame = evidence.frame
    height, width = frame.shape
    scale_c = None if frame.celsius is None else scale_c
    gray = convert_to_gray(frame, scale_c)
    if (zoom := _MAX_SIZE / max(height, width)) < 1:
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        gray = cv2.resize(gray, size, interpolation=cv2.INTER_AREA).astype(np.uint8)
    # Without temperatures the image stays gray, since colors would suggest a scale.
    image = cv2.applyColorMap(gray, _PALETTE) if scale_c else gray
    if evidence.attention is not None:
        image = _overlay_attention(image, evidence.attention)
    outlines = {
        name: "".join(
            "M" + " ".join(map(str, corners.ravel().tolist())) + "z"
            for corners in find_contours(evidence.mask == label, tolerance=max(height, width) / 400)
        )
        for name, label in REGIONS.items()
    }
    return Thumbnail(
        jpeg=encode_image(
            ".jpg", image, cv2.IMWRITE_JPEG_QUALITY, 65, cv2.IMWRITE_JPEG_OPTIMIZE, 1
        ),
        width=width,
        height=height,
        outlines={name: path for name, path in outlines.items() if path},
        hottest=dict(evidence.hottest),
        scale_c=scale_c if evidence.attention is None else None,
        path=frame.path,
        index=frame.index,
        caption="" if evidence.attention is None else "Lit where the model looked.",
        divider=evidence.layout.divider,
        quarter_labels={
            str(quarter): (int(np.median(rows)), int(np.median(columns)))
            for quarter, region in evidence.layout.outlines.items()
            for rows, columns in [np.nonzero(region)]
            if rows.size
        },
    )
