"""Passages in the herd file: each is stored once, and can be named after it was stored."""

import time
from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from mastiframe.domain.passages import Passage, TagReport, parse_frame_id
from mastiframe.herd.captures import make_path_key
from mastiframe.herd.deduplication import MeasuredObservation
from mastiframe.herd.repository import passages, records
from mastiframe.herd.service import DAY_S, Herd, IngestionResult, Setup
from mastiframe.pipeline.runner import Pipeline
from mastiframe.sdk.identifiers import IdentityInputs

# Between passages of one cow that were centered in different files.
_OTHER_FILE_DISTANCE = 10**6


def _measure_distances(new: Passage, old: Passage) -> Iterator[int]:
    """Yield the frames between the two centers, if `new` includes the center of `old`."""
    old_id, old_index = parse_frame_id(old.frame_id)
    new_id, new_index = parse_frame_id(new.frame_id)
    for span in new.spans if new.side == old.side else ():
        if span.recording_id == old_id and span.first <= old_index <= span.last:
            yield abs(new_index - old_index) if new_id == old_id else _OTHER_FILE_DISTANCE


def adopt_stored_captures(
    db: Connection, measured: Sequence[MeasuredObservation]
) -> list[MeasuredObservation]:
    """Give each passage the captures of its stored record, so that it is recognized.

    Its center frame moves when the model changes, or when the next file completes the passage.
    """
    new = {index: o.passage for index, (o, _) in enumerate(measured) if o.passage}
    recording_ids = {span.recording_id for passage in new.values() for span in passage.spans}
    paths = {make_path_key(path) for index in new for path in measured[index][0].files}
    stored = records.load_observations(db, passages.find_by_recordings(db, recording_ids, paths))
    pairs = sorted(
        (distance, index, key)
        for key, record in stored.items()
        for index, passage in new.items()
        if record.passage and not (passage.is_whole_file and record.passage.is_whole_file)
        for distance in _measure_distances(passage, record.passage)
    )
    keys_by_index: dict[int, list[int]] = {}
    for _, index, key in pairs:
        if index not in keys_by_index and key in stored:
            keys_by_index[index] = [key]
            del stored[key]
    # The end of a file may have cut one cow into two records.
    for _, index, key in pairs:
        if key in stored and (old := stored.pop(key).passage) and old.is_truncated:
            keys_by_index[index].append(key)
    adopted = list(measured)
    for index, keys in keys_by_index.items():
        captures = [capture for key in keys for capture in passages.load_captures(db, key)]
        adopted[index] = measured[index][0], captures
    return adopted


def name_stored_passages(
    pipeline: Pipeline, herd: Herd, setup: Setup, inputs: IdentityInputs
) -> tuple[IngestionResult | None, TagReport | None]:
    """Name the unnamed records of the last `herd.picture_days` that `inputs` now identify.

    Returns:
        The records that were stored under their names, if any, and how the reads matched.
    """
    with herd.open_transaction() as db:
        added_after = time.time() - herd.config.herd.picture_days * DAY_S
        stored = records.load_observations(db, passages.find_nameable(db, added_after))
    identified, report = pipeline.identify_passages(list(stored.values()), inputs)
    named = {key: o for key, o in zip(stored, identified, strict=True) if o is not stored[key]}
    if not named:
        return None, report
    with herd.open_transaction() as db:
        captures = [passages.load_captures(db, key) for key in named]
        measured = list(zip(records.attach_pictures(db, named), captures, strict=True))
    return herd.add_observations([pair for pair in measured if pair[1]], setup), report
