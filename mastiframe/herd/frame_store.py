"""Copies the frames that need review from camera files into the herd file."""

from collections.abc import Mapping
from sqlite3 import Connection

import numpy as np

from mastiframe.domain.frames import Frame
from mastiframe.domain.observations import Evidence, Observation, Thumbnail, Verdict
from mastiframe.domain.outline_quality import has_unsure_outline
from mastiframe.errors import InputError
from mastiframe.herd.captures import make_path_key
from mastiframe.herd.database import Database
from mastiframe.herd.repository import records, reviews
from mastiframe.herd.review_state import Shapes
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.pipeline.runner import Pipeline
from mastiframe.pipeline.thumbnails import render_thumbnails


def find_review_cause(observation: Observation) -> str:
    """Return `suspect`, `unsure` or `missed`, or "" if `observation` needs no review."""
    if observation.verdict == Verdict.SUSPECT:
        return "suspect"
    if has_unsure_outline(observation):
        return "unsure"
    if observation.verdict == Verdict.NORMAL or not observation.pictures:
        return ""
    if not any("udder" in picture.outlines for picture in observation.pictures):
        return "missed"
    has_temperatures = any(picture.scale_c for picture in observation.pictures)
    return "unsure" if observation.problems and has_temperatures else ""


def read_evidence_frames(
    reader: RecordingReader, observation: Observation
) -> list[tuple[Thumbnail, Frame]]:
    """Read the frame behind each thumbnail. Empty if a file is gone or holds another picture."""
    thumbnails = [picture for picture in observation.pictures if not picture.caption]
    try:
        frames = [reader.open(t.path)[t.index] for t in thumbnails if t.path]
    except InputError, IndexError, OSError:
        return []
    # Cameras reuse file names.
    rendered = render_thumbnails([Evidence(f, np.zeros(f.shape, np.uint8)) for f in frames])
    is_same = [picture.jpeg for picture in rendered] == [picture.jpeg for picture in thumbnails]
    return list(zip(thumbnails, frames, strict=True)) if is_same else []


def store_frames(
    db: Connection,
    evidence: list[tuple[Thumbnail, Frame]],
    digests_by_path: Mapping[str, str],
    cause: str,
) -> None:
    """Make `evidence` the stored frames of its captures, except captures that have a review."""
    reviewed = reviews.find_reviewed_digests(db, digests_by_path.values())
    keys = set()
    for thumbnail, frame in evidence:
        assert thumbnail.path
        # A passage has one capture, even if it spans two files.
        only_digest = next(iter(digests_by_path.values())) if len(digests_by_path) == 1 else None
        digest = digests_by_path.get(make_path_key(thumbnail.path), only_digest)
        if digest and digest not in reviewed:
            shapes, hottest = Shapes.parse_thumbnail(thumbnail), dict(thumbnail.hottest)
            details = reviews.FrameDetails(thumbnail.path.name, frame.shape, shapes, hottest)
            reviews.upsert_frame(db, digest, frame, details, cause)
            keys.add((digest, frame.index))
    stored = reviews.load_capture_frames(db, {digest for digest, _ in keys})
    reviews.delete_frames(db, [item.id for item in stored if (item.digest, item.index) not in keys])


def store_observation_frames(
    database: Database, pipeline: Pipeline, observation_id: int, observation: Observation
) -> None:
    """Store the frames behind `observation.pictures`, if its files still hold them."""
    if pipeline.measurer and (
        evidence := read_evidence_frames(pipeline.measurer.reader, observation)
    ):
        with database.open_transaction(write=True) as db:
            digests_by_path = reviews.load_digests_by_path(db, observation_id)
            store_frames(db, evidence, digests_by_path, find_review_cause(observation))


def store_review_frames(
    database: Database, pipeline: Pipeline | None, observations: Mapping[int, Observation]
) -> None:
    """Store the frames of those `observations` that need review.

    Each has its own transaction, so that readers never wait for a large commit.
    """
    if pipeline is None:
        return
    candidates = {
        key: o
        for key, o in observations.items()
        if o.verdict != Verdict.NORMAL or has_unsure_outline(o)
    }
    with database.open_transaction() as db:
        with_pictures = records.attach_pictures(db, candidates)
    for key, observation in zip(candidates, with_pictures, strict=True):
        if find_review_cause(observation):
            store_observation_frames(database, pipeline, key, observation)
