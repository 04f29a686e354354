"""Measures observations again from their reviewed frames."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import msgspec

from mastiframe.domain.features import Features
from mastiframe.domain.frames import EYE, REGIONS, UDDER, Frame, Mask
from mastiframe.domain.observations import Observation, Thumbnail
from mastiframe.domain.outline_quality import describe_unsure_outline, has_unsure_outline
from mastiframe.errors import InputError
from mastiframe.herd.deduplication import MeasuredObservation
from mastiframe.herd.frame_store import read_evidence_frames, store_frames
from mastiframe.herd.repository import records, reviews
from mastiframe.herd.repository.reviews import StoredFrame
from mastiframe.pipeline.runner import Pipeline

_REJECTED = "The picture was rejected at review. Take a new one."
_ACCEPTED = "The outline was checked at review."


class _Measurement(msgspec.Struct):
    """The fields of an `Observation` that a review changes, and that undoing it restores."""

    features: dict[str, float]
    score: float | None
    parameters: dict[str, Any]
    missing: tuple[str, ...]
    problems: tuple[str, ...]
    cautions: tuple[str, ...]
    notes: tuple[str, ...]
    pictures: tuple[Thumbnail, ...]


def _make_key(observation: Observation, digests: Iterable[str]) -> str:
    """The two observations of a rear view share their captures."""
    return " ".join(
        [*sorted(digests), observation.side or "" if observation.view == "rear" else ""]
    )


def _save_unreviewed(db: Connection, observation: Observation, digests: Iterable[str]) -> None:
    fields = {name: getattr(observation, name) for name in _Measurement.__struct_fields__}
    content = records.encode_json(msgspec.to_builtins(fields, enc_hook=records.encode_scalar))
    reviews.set_unreviewed_measurement(db, _make_key(observation, digests), content.encode())


def _build_view(db: Connection, stored: StoredFrame, is_alone: bool) -> tuple[Frame, Mask]:
    frame, details, shapes = reviews.load_pixels(db, stored), stored.details, stored.review.shapes
    mask = shapes.rasterize_mask(details.shape)
    for name, label in REGIONS.items():
        if getattr(shapes, name) != getattr(details.shapes, name):
            continue
        if name in details.hottest:  # simplifying the outline may have cut that pixel off
            row, column = details.hottest[name]
            mask[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = label
        elif not is_alone:  # another frame of the video gave this region's reading
            mask[mask == label] = 0
    # The model's line does not fit a redrawn udder, so only a moved line is passed on.
    divider = shapes.divider if shapes.divider != details.shapes.divider else None
    layout = replace(frame.layout, divider=divider)
    return replace(frame, path=Path(details.file_name), layout=layout), mask


def _measure_frames(
    db: Connection,
    pipeline: Pipeline,
    observation: Observation,
    frames: Sequence[StoredFrame],
    is_alone: bool,
) -> Observation:
    """An unsure outline on a frame that nobody has accepted still supports no verdict."""
    views, trusted = [], [frame.review.decision == "accepted" for frame in frames]
    problems: list[str] = []
    for frame, is_trusted in zip(frames, trusted, strict=True):
        pixels, mask = _build_view(db, frame, is_alone)
        if not is_trusted and describe_unsure_outline("eye") in observation.missing:
            mask[mask == EYE] = 0
        if not is_trusted and (mask == UDDER).any():
            problems += {describe_unsure_outline("udder")}.intersection(observation.problems)
        views.append((pixels, mask))
    assert pipeline.measurer
    result = pipeline.measurer.measure_frames(observation, views, trusted)
    if pipeline.fitted:
        row = Features.from_rows([result.features], pipeline.fitted.kind)
        [result] = pipeline.score_rows([result], row)
    return replace(result, problems=tuple(dict.fromkeys((*result.problems, *problems))))


def _apply_reviews(
    db: Connection, pipeline: Pipeline, observation: Observation, frames: Sequence[StoredFrame]
) -> Observation:
    """Return the unreviewed `observation` as the reviews of its `frames` make it."""
    if not any(frame.review.decision for frame in frames):
        return observation
    if not (kept := [frame for frame in frames if frame.review.decision != "rejected"]):
        return replace(observation, features={}, score=None, missing=(), problems=(_REJECTED,))
    is_changed = kept != frames or any(f.review.shapes != f.details.shapes for f in frames)
    result = observation
    if (
        is_changed
        or observation.problems
        or observation.udder_c is None
        or has_unsure_outline(observation)
    ):
        result = _measure_frames(db, pipeline, observation, kept, is_alone=len(frames) == 1)
    is_same_udder = all(frame.review.shapes.udder == frame.details.shapes.udder for frame in kept)
    if is_same_udder or observation.passage:
        # An outline settles neither a wet udder nor a doubt about which cow was passing.
        result = replace(
            result, cautions=tuple(dict.fromkeys(observation.cautions + result.cautions))
        )
    return replace(result, notes=(*result.notes, _ACCEPTED))


def compute_reviewed_observation(
    db: Connection, pipeline: Pipeline, observation_id: int, is_first_review: bool
) -> Observation:
    """Return a stored observation, measured as its frames' current reviews say."""
    [observation] = records.attach_pictures(db, records.load_observations(db, [observation_id]))
    digests = reviews.load_digests_by_path(db, observation_id).values()
    content = reviews.load_unreviewed_measurement(db, _make_key(observation, digests))
    if is_first_review or content is None:
        _save_unreviewed(db, observation, digests)
    else:
        fields = msgspec.json.decode(
            content, type=_Measurement, dec_hook=lambda _, text: Path(text)
        )
        observation = replace(observation, **msgspec.structs.asdict(fields))
    return _apply_reviews(db, pipeline, observation, reviews.load_capture_frames(db, digests))


def _correct_observation(
    db: Connection, pipeline: Pipeline, measured: MeasuredObservation
) -> Observation:
    assert pipeline.measurer
    (observation, captures), reader = measured, pipeline.measurer.reader
    digests = [capture.digest for capture in captures]
    evidence = read_evidence_frames(reader, observation)
    store_frames(db, evidence, {capture.path: capture.digest for capture in captures}, "")
    frames = reviews.load_capture_frames(db, digests)
    for frame in frames if pipeline.config.herd.replace else ():  # `source` settings may differ
        paths = [path for path in observation.files if path.name == frame.details.file_name]
        with suppress(InputError, IndexError, ValueError):
            [path] = observation.files if len(observation.files) == 1 else paths
            reviews.update_pixels(db, frame.id, reader.open(path)[frame.index])
    _save_unreviewed(db, observation, digests)
    return _apply_reviews(db, pipeline, observation, frames)


def apply_stored_reviews(
    db: Connection, pipeline: Pipeline | None, measured: Sequence[MeasuredObservation]
) -> list[MeasuredObservation]:
    """Return `measured`, with the reviews of any file that was screened and reviewed before."""
    digests = (capture.digest for _, captures in measured for capture in captures)
    reviewed = reviews.find_reviewed_digests(db, digests)
    return [
        (_correct_observation(db, pipeline, item), item[1])
        if pipeline and any(capture.digest in reviewed for capture in item[1])
        else item
        for item in measured
    ]
