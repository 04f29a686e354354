"""SQL for stored frames and their reviews.

A frame is keyed by its capture's digest and not by an observation, so that it outlives renaming,
replacement and a second screening of its file.
"""

import json
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

import msgspec

from mastiframe.domain.frames import Frame
from mastiframe.errors import NotFoundError
from mastiframe.herd.repository.records import IN_JSON_LIST, encode_json
from mastiframe.herd.review_state import Review, ReviewDecision, Shapes
from mastiframe.io.frame_codec import decode_frame, encode_frame

_IS_REVIEWED = "EXISTS (SELECT 1 FROM reviews WHERE frame = stored_frames.id AND NOT is_undone)"
_WITH_OBSERVATIONS = (
    "stored_frames CROSS JOIN captures USING (digest) "
    "CROSS JOIN observations ON observations.id = captures.observation"
)


class FrameDetails(msgspec.Struct, frozen=True):
    file_name: str
    shape: tuple[int, int]
    shapes: Shapes
    """The model's outlines."""
    hottest: dict[str, tuple[int, int]]
    """The row and column that gave each region's temperature, for those read from this frame."""


@dataclass(frozen=True)
class StoredFrame:
    id: int
    digest: str
    index: int
    details: FrameDetails
    review: Review


def _load_review(db: Connection, frame_id: int, details: FrameDetails, max_id: float) -> Review:
    query = (
        "SELECT id, decision, shapes FROM reviews WHERE frame = ?1 "
        "AND (id = ?2 OR (id < ?2 AND NOT is_undone)) ORDER BY id DESC LIMIT 1"
    )
    if row := db.execute(query, (frame_id, max_id)).fetchone():
        return Review(row[0], row[1], msgspec.json.decode(row[2], type=Shapes))
    return Review(0, None, details.shapes)


def load_earlier_review(db: Connection, frame: StoredFrame, review_id: int) -> Review:
    """Return the review `review_id` of `frame`, even if it has been undone."""
    return _load_review(db, frame.id, frame.details, review_id)


def _select_frames(db: Connection, column: str, values: Iterable[Any]) -> list[StoredFrame]:
    query = f"SELECT id, digest, frame_index, details FROM stored_frames WHERE {column}"
    frames = []
    for *key, text in db.execute(f"{query} {IN_JSON_LIST} ORDER BY id", [encode_json([*values])]):
        details = msgspec.json.decode(text, type=FrameDetails)
        review = _load_review(db, key[0], details, float("inf"))
        frames.append(StoredFrame(key[0], key[1], key[2], details, review))
    return frames


def load_capture_frames(db: Connection, digests: Iterable[str]) -> list[StoredFrame]:
    return _select_frames(db, "digest", digests)


def load_stored_frame(db: Connection, frame_id: int) -> StoredFrame:
    if not (frames := _select_frames(db, "id", [frame_id])):
        raise NotFoundError("This picture is no longer kept.")
    return frames[0]


def load_pixels(db: Connection, frame: StoredFrame) -> Frame:
    query = "SELECT pixels, metadata FROM stored_frames WHERE id = ?"
    pixels, metadata = db.execute(query, [frame.id]).fetchone()
    return decode_frame(pixels, json.loads(metadata))


def upsert_frame(
    db: Connection, digest: str, frame: Frame, details: FrameDetails, cause: str
) -> None:
    """Store `frame`. `cause` says why it is queued for review, and is empty if it is not."""
    pixels, metadata = encode_frame(frame)
    details_json = encode_json(msgspec.to_builtins(details, enc_hook=float))
    db.execute(
        "INSERT INTO stored_frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "cause = excluded.cause, details = excluded.details, metadata = excluded.metadata, "
        "pixels = excluded.pixels",
        (digest, frame.index, time.time(), cause, details_json, encode_json(metadata), pixels),
    )


def update_pixels(db: Connection, frame_id: int, frame: Frame) -> None:
    pixels, metadata = encode_frame(frame)
    query = "UPDATE stored_frames SET pixels = ?, metadata = ? WHERE id = ?"
    db.execute(query, (pixels, encode_json(metadata), frame_id))


def delete_frames(db: Connection, frame_ids: Collection[int]) -> None:
    db.execute(f"DELETE FROM stored_frames WHERE id {IN_JSON_LIST}", [encode_json([*frame_ids])])


def delete_expired_frames(db: Connection, added_before: float) -> None:
    """Reviewed frames never expire."""
    db.execute(f"DELETE FROM stored_frames WHERE added < ? AND NOT {_IS_REVIEWED}", [added_before])


def insert_review(db: Connection, frame_id: int, decision: ReviewDecision, shapes: Shapes) -> None:
    row = frame_id, time.time(), decision, msgspec.json.encode(shapes).decode()
    db.execute("INSERT INTO reviews (frame, time, decision, shapes) VALUES (?, ?, ?, ?)", row)


def mark_review_undone(db: Connection, review_id: int) -> None:
    db.execute("UPDATE reviews SET is_undone = 1 WHERE id = ?", [review_id])


def find_reviewed_digests(db: Connection, digests: Iterable[str]) -> set[str]:
    query = f"SELECT digest FROM stored_frames WHERE digest {IN_JSON_LIST} AND {_IS_REVIEWED}"
    return {digest for (digest,) in db.execute(query, [encode_json([*digests])])}


def load_digests_by_path(db: Connection, observation_id: int) -> dict[str, str]:
    query = "SELECT path, digest FROM captures WHERE observation = ?"
    return dict(db.execute(query, [observation_id]))


def find_observation_ids(db: Connection, digest: str) -> list[int]:
    query = "SELECT observation FROM captures WHERE digest = ? ORDER BY observation"
    return [key for (key,) in db.execute(query, [digest])]


def list_queue(db: Connection) -> list[tuple[int, int, str, FrameDetails]]:
    """Return (frame id, observation id, cause, details) of unreviewed frames.

    The latest day comes first, and within it the most urgent suspect.
    """
    rows = db.execute(
        "SELECT stored_frames.id, observations.id, iif(verdict = 'suspect', 'suspect', cause), "
        f"stored_frames.details, min(verdict != 'suspect') AS rank FROM {_WITH_OBSERVATIONS} "
        "WHERE cause != '' AND (cause != 'suspect' OR verdict = 'suspect') "
        f"AND NOT {_IS_REVIEWED} GROUP BY stored_frames.id "
        "ORDER BY date(coalesce(clock, 'now')) DESC, rank, urgency DESC, 1"
    )
    return [
        (row[0], row[1], row[2], msgspec.json.decode(row[3], type=FrameDetails)) for row in rows
    ]


def list_accepted_frames(db: Connection) -> list[tuple[int, str, str, bool]]:
    """Return (frame id, cow, farm, whether the cow is identified) of each accepted frame."""
    return db.execute(
        "SELECT stored_frames.id, cow, farm, max(identity_source != 'none') "
        f"FROM {_WITH_OBSERVATIONS} "
        "WHERE stored_frames.id IN (SELECT frame FROM (SELECT frame, decision, max(id) "
        "FROM reviews WHERE NOT is_undone GROUP BY frame) WHERE decision = 'accepted') "
        "GROUP BY stored_frames.id"
    ).fetchall()


def load_unreviewed_measurement(db: Connection, key: str) -> bytes | None:
    row = db.execute("SELECT json FROM unreviewed_measurements WHERE key = ?", [key]).fetchone()
    return row[0] if row else None


def set_unreviewed_measurement(db: Connection, key: str, content: bytes) -> None:
    db.execute("INSERT OR REPLACE INTO unreviewed_measurements VALUES (?, ?)", (key, content))
