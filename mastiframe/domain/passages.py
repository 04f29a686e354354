"""One cow's passage through a lane recording, and the tag reads that may identify her."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

_INDEX_DIGITS = 8


class FrameSpan(NamedTuple):
    """The frames `first` to `last`, inclusive, of one file."""

    recording_id: str
    """A digest of the file's first frame, which survives renaming, copying and growth."""
    first: int
    last: int


def make_frame_id(recording_id: str, index: int) -> str:
    """Return a hexadecimal id. Those of one recording sort by `index`."""
    return f"{recording_id}{index:0{_INDEX_DIGITS}x}"


def parse_frame_id(frame_id: str) -> tuple[str, int]:
    """Invert `make_frame_id`."""
    return frame_id[:-_INDEX_DIGITS], int(frame_id[-_INDEX_DIGITS:], 16)


@dataclass(frozen=True)
class Passage:
    """Where and when one cow crossed the view. Times are the camera's, and None if it has none.

    Attributes:
        frame_id: The frame in which she was nearest the center, from `make_frame_id`.
        spans: The frames from her first detection to her last, in each file.
        side: The side that she shows, which follows from her walking direction.
        start_time: The time of her first detection.
        end_time: The time of her last detection.
        eye_time: When her eye crossed the center of the view, if that was recorded.
        udder_time: The same for her udder.
        is_ambiguous: Whether she overlapped another cow, so that no tag may name her.
        is_truncated: Whether the recording began or ended while she was in view.
        is_whole_file: Whether she is the file's only cow, and the whole file was measured.
    """

    frame_id: str
    spans: tuple[FrameSpan, ...]
    side: str
    start_time: datetime | None = None
    end_time: datetime | None = None
    eye_time: datetime | None = None
    udder_time: datetime | None = None
    is_ambiguous: bool = False
    is_truncated: bool = False
    is_whole_file: bool = False


@dataclass(frozen=True)
class ResumePoint:
    """Where to scan from if another file continues the recording: no cow is in view there."""

    files: tuple[Path, ...]
    start_frame: int
    """An index in the first of `files`."""


@dataclass(frozen=True)
class TagRead:
    """One row of a tag reader's log.

    Attributes:
        tag: The electronic id as text, or the visual id if the row has none.
        cow: The visual id, or else the number from the tag list, or else `tag`.
        time: The reader's time.
    """

    tag: str
    cow: str
    time: datetime


@dataclass(frozen=True)
class TagReport:
    """How a tag reader's log matched a run's passages.

    Attributes:
        clock_offset_s: The reader's clock minus the camera's at the latest milking that could be
            matched, or None if none could.
        is_offset_estimated: False if `identifier.clock_offset_s` stated it.
        unseen: The first read of each tag that was read around the recording, and named nobody.
        named_count: The number of passages that a tag named.
        passage_count: The number of passages.
        summary: The same in sentences, for farm staff.
    """

    clock_offset_s: float | None
    is_offset_estimated: bool
    unseen: tuple[TagRead, ...]
    named_count: int
    passage_count: int
    summary: str
