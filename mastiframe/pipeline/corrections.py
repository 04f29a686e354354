"""Selects the camera files whose outlines a user has corrected."""

__lazy_modules__ = [f"mastiframe.io.annotations.{name}" for name in ("labelme", "picture_check")]

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mastiframe.domain.file_names import parse_frame_index
from mastiframe.domain.frames import Recording
from mastiframe.domain.observations import Measurement
from mastiframe.io.annotations.labelme import Labelme
from mastiframe.io.annotations.picture_check import has_image_mismatch
from mastiframe.io.annotations.picture_sidecars import find_sidecar
from mastiframe.io.cache import compute_digest, hash_file
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.pipeline.segmented_clip import SegmentedClip
from mastiframe.sdk.outlines import OutlineSegmenter

_DIGEST_LENGTH = 12

log = logging.getLogger("mastiframe")


def _is_correction(document: Labelme, recording: Recording) -> bool:
    # Cameras and other tools also write STEM.json.
    if not isinstance(document.content, dict) or "shapes" not in document.content:
        return False
    if document.is_unchecked:
        return False
    index = parse_frame_index(document.image_path.stem)
    with translate_read_errors(recording.path):
        is_stale = index >= len(recording) or has_image_mismatch(document, recording[index])
    if is_stale or (document.content["shapes"] and not document.regions):
        cause = "outlines another picture" if is_stale else "has no shape labelled eye or udder"
        log.warning("%s %s, so the model outlined %s", document.path, cause, recording.path.name)
        return False
    return True


def has_annotation_file(path: Path, frame_count: int) -> bool:
    """Whether the camera file `path`, of `frame_count` frames, has an annotation file beside it."""
    return bool(OutlineSegmenter().list_files(path, frame_count) or find_sidecar(path))


class CorrectionSegmenter(OutlineSegmenter):
    """Reads the annotation files `paths`, which are those of one camera file."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__()
        self.paths = paths


def find_corrections(recording: Recording) -> CorrectionSegmenter | None:
    """Return a segmenter for the annotation files beside `recording`, if one is a correction.

    An unmodified proposal of `segment` is none. Raises `InputError` if a file is malformed.
    """
    if paths := OutlineSegmenter().list_files(recording.path, len(recording)):
        is_corrected = any(_is_correction(Labelme.read_file(path), recording) for path in paths)
        return CorrectionSegmenter(paths) if is_corrected else None
    return CorrectionSegmenter([path]) if (path := find_sidecar(recording.path)) else None


def record_corrections(measurement: Measurement, clips: Sequence[SegmentedClip]) -> Measurement:
    """Add a note on the corrections that `clips` use, and their digest as `correction`."""
    segmenters = (c.segmenter for c in clips if isinstance(c.segmenter, CorrectionSegmenter))
    if not (paths := [path for segmenter in segmenters for path in segmenter.paths]):
        return measurement
    note = f"The outlines are those in {', '.join(path.name for path in paths)}, not the model's."
    digest = compute_digest(*(hash_file(path)[0] for path in paths))[:_DIGEST_LENGTH]
    return replace(
        measurement,
        extraction=replace(measurement.extraction, notes=(*measurement.extraction.notes, note)),
        parameters={**measurement.parameters, "correction": digest},
        opposite=measurement.opposite and record_corrections(measurement.opposite, clips),
    )
