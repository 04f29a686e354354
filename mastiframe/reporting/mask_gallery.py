"""Annotated and predicted masks side by side, as an HTML table."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from mastiframe.io.images import encode_image
from mastiframe.modeling.segmentation.gallery import MaskGallery
from mastiframe.reporting.html import render_template

# BGR by class, as in `page.css`. The background is never tinted.
_CLASS_COLORS = np.array([(0, 0, 0), (255, 208, 0), (90, 216, 0)])


def _render_tile(gray: NDArray[Any], mask: NDArray[Any]) -> bytes:
    tinted = 0.5 * (gray[..., None] + _CLASS_COLORS[mask])
    image = np.where(mask[..., None] > 0, tinted, gray[..., None]).astype(np.uint8)
    return encode_image(".jpg", image, cv2.IMWRITE_JPEG_QUALITY, 80)


def render_mask_gallery(galleries: Mapping[str, MaskGallery]) -> Markup:
    """Return a table with a row per frame, and a column per key of `galleries`.

    A gallery of other frames or annotations than the first is omitted.
    """
    if (first := next(iter(galleries.values()), None)) is None:
        return Markup()
    predictions = {
        title: gallery.tiles[:, 2]
        for title, gallery in galleries.items()
        if np.array_equal(gallery.tiles[:, :2], first.tiles[:, :2])
    }
    rows = []
    for index, (gray, annotation, _) in enumerate(first.tiles):
        masks = 0 * annotation, annotation, *(masks[index] for masks in predictions.values())
        rows.append((first.names[index], [_render_tile(gray, mask) for mask in masks]))
    titles = ["Picture", "Annotation", *predictions]
    return Markup(render_template("mask_gallery.jinja", titles=titles, rows=rows))
