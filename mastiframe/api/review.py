"""The review queue: accept, reject or redraw a frame's outlines, and undo that."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

import msgspec

from mastiframe.api.workspace import Workspace
from mastiframe.domain.frames import Frame
from mastiframe.domain.observations import Observation, Verdict
from mastiframe.errors import ConflictError, NotFoundError, UsageError
from mastiframe.herd import corrections, edits, frame_store, ingestion
from mastiframe.herd.repository import records, reviews
from mastiframe.herd.repository.reviews import FrameDetails, StoredFrame
from mastiframe.herd.review_state import ReviewDecision, Shapes, merge_changes


@dataclass(frozen=True)
class QueueEntry:
    frame_id: int
    observation_id: int
    cause: str
    """`suspect`, `unsure` or `missed`."""
    details: FrameDetails


@dataclass(frozen=True)
class ReviewItem:
    frame: StoredFrame
    observations: dict[int, Observation]
    """Those measured from the frame, by id, the worst verdict first. A rear view has two."""
    siblings: list[StoredFrame]
    """Their other frames, such as the one that shows the eye."""

    @property
    def shapes(self) -> Shapes:
        """The reviewed shapes. A divider that nobody has moved follows a redrawn udder."""
        shapes, details = self.frame.review.shapes, self.frame.details
        for picture in next(iter(self.observations.values())).pictures:
            is_same = (
                picture.index == self.frame.index
                and picture.path
                and picture.path.name == details.file_name
            )
            if is_same and shapes.divider == details.shapes.divider:
                return msgspec.structs.replace(shapes, divider=picture.divider)
        return shapes


def list_review_queue(workspace: Workspace) -> list[QueueEntry]:
    """Return the unreviewed frames: the latest day's first, and its suspects before the rest."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        return [QueueEntry(*row) for row in reviews.list_queue(db)]


def load_observations(workspace: Workspace, observation_ids: list[int]) -> dict[int, Observation]:
    """Return those of the observations that exist, with their pictures."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        observations = records.load_as_judged(db, observation_ids)
        return dict(zip(observations, records.attach_pictures(db, observations), strict=True))


def list_observation_frames(workspace: Workspace, observation_id: int) -> list[StoredFrame]:
    """Return an observation's stored frames, the udder's first."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        digests = reviews.load_digests_by_path(db, observation_id).values()
        return sorted(
            reviews.load_capture_frames(db, digests),
            key=lambda frame: "udder" not in frame.details.hottest,
        )


def request_review(workspace: Workspace, observation_id: int) -> list[StoredFrame]:
    """Store the frames of an observation that is not in the queue, and return them.

    Raises:
        UsageError: if its camera files are gone, or have changed.
    """
    pipeline = workspace.load_pipeline()
    for observation in load_observations(workspace, [observation_id]).values():
        with workspace.open_herd() as herd:
            frame_store.store_observation_frames(
                herd.database, pipeline, observation_id, observation
            )
    if not (frames := list_observation_frames(workspace, observation_id)):
        raise UsageError("This picture is no longer kept. Import its file again to correct it.")
    return frames


def load_review_item(workspace: Workspace, frame_id: int) -> ReviewItem:
    """Return a frame with its current review. Raises `NotFoundError` if it is no longer kept."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        frame = reviews.load_stored_frame(db, frame_id)
        observation_ids = reviews.find_observation_ids(db, frame.digest)
    if not (stored := load_observations(workspace, observation_ids)):
        raise NotFoundError("The visit that this picture belongs to has been deleted.")
    ids = sorted(stored, key=lambda key: list(Verdict).index(stored[key].verdict))
    siblings = [item for item in list_observation_frames(workspace, ids[0]) if item.id != frame_id]
    return ReviewItem(frame, {key: stored[key] for key in ids}, siblings)


def load_frame(workspace: Workspace, frame_id: int) -> Frame:
    """Return a stored frame's temperatures or picture. Raises `NotFoundError`."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        return reviews.load_pixels(db, reviews.load_stored_frame(db, frame_id))


@contextmanager
def _change_review(workspace: Workspace, frame_id: int) -> Iterator[tuple[Connection, StoredFrame]]:
    """After the block, measure and judge the frame's observations again, in its transaction."""
    pipeline = workspace.load_pipeline()
    setup = ingestion.create_setup(pipeline)
    with workspace.open_herd() as herd, herd.open_transaction(write=True) as db:
        frame = reviews.load_stored_frame(db, frame_id)
        was_reviewed = {
            key: bool(
                reviews.find_reviewed_digests(db, reviews.load_digests_by_path(db, key).values())
            )
            for key in reviews.find_observation_ids(db, frame.digest)
        }
        yield db, frame
        for key, is_reviewed in was_reviewed.items():
            observation = corrections.compute_reviewed_observation(
                db, pipeline, key, not is_reviewed
            )
            edits.replace_measurement(herd, key, observation, setup)


def save_review(
    workspace: Workspace,
    frame_id: int,
    decision: ReviewDecision,
    changes: Mapping[str, Any] | None = None,
    base_review_id: int | None = None,
) -> ReviewItem:
    """Store a review, judge the cow's milking again, and return the result.

    Args:
        decision: `rejected` means that the picture supports no verdict.
        changes: new values for any of `udder` and `eye` (lists of polygons of (x, y) pixels) and
            `divider` (the two ends of the line between the quarters).
        base_review_id: the `Review.id` that the changes were made to. Other parts that have been
            changed since are kept. None stands for the current review.

    Raises:
        ConflictError: if the same part has been changed since `base_review_id`.
        UsageError: if `changes` is malformed.
    """
    try:
        decision = msgspec.convert(decision, ReviewDecision)
        parsed = msgspec.convert(changes or {}, Shapes)
    except msgspec.ValidationError as error:
        raise UsageError(f"the review is malformed ({error})") from error
    with _change_review(workspace, frame_id) as (db, frame):
        base = (
            frame.review
            if base_review_id is None
            else reviews.load_earlier_review(db, frame, base_review_id)
        )
        parsed.check_bounds(frame.details.shape)
        parts = {part: getattr(parsed, part) for part in changes or {}}
        reviews.insert_review(
            db, frame_id, decision, merge_changes(base, frame.review, decision, parts)
        )
    return load_review_item(workspace, frame_id)


def undo_review(workspace: Workspace, frame_id: int, review_id: int | None = None) -> ReviewItem:
    """Undo a frame's latest review, and return the result.

    Raises:
        ConflictError: if `review_id` is given and is not the latest.
    """
    with _change_review(workspace, frame_id) as (db, frame):
        if review_id not in (None, frame.review.id):
            raise ConflictError("Someone else has just changed this picture. Look at it again.")
        reviews.mark_review_undone(db, frame.review.id)
    return load_review_item(workspace, frame_id)
