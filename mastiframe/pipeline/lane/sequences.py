"""Keys of lane recordings, which a camera may write as several files, and of their passages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from operator import eq
from pathlib import Path

from mastiframe.domain.annotations import PICTURE_SUFFIXES
from mastiframe.domain.clocks import is_plausible_time
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Measurement, ObservationKey
from mastiframe.pipeline.frame_reader import RecordingReader

_MAX_GAP_S = 2.5
_OVERLAP_WARNING = (
    "She overlapped another cow, so it is not clear whose eye and udder these are. Check both "
    "cows, or let them pass one at a time."
)
# These have one frame or no times, and opening each twice would slow a directory of stills.
_STILL_SUFFIXES = {".is2", ".bmt", ".irg", ".csv", ".txt", ".npy", ".npz", ".xls", ".xlsx"}
_STILL_SUFFIXES |= PICTURE_SUFFIXES


@dataclass(frozen=True)
class _TimedRecording:
    path: Path
    camera: object
    start: datetime
    end: datetime


def may_be_sequence_part(path: Path) -> bool:
    """Return False for a file type that cannot continue another file."""
    return path.suffix.lower() not in _STILL_SUFFIXES


def _read_times(path: Path, reader: RecordingReader) -> _TimedRecording | None:
    with suppress(Exception):  # measuring meets the same error, and reports it for this file
        first = (recording := reader.open_and_retain(path))[0]
        if first.time and is_plausible_time(first.time) and (end := recording[-1].time):
            camera = first.parameters.get("camera"), first.shape, first.time.tzinfo is None
            return _TimedRecording(path, camera, first.time, end) if end > first.time else None
    return None


def _find_sequences(paths: Iterable[Path], reader: RecordingReader) -> list[tuple[Path, ...]]:
    """Return each run of two or more of `paths` in which a file starts as the previous one ends.

    Its files share a directory and a camera. Of two cameras' files, the nearest name continues.
    """
    by_directory = defaultdict(list)
    for path in filter(may_be_sequence_part, paths):
        by_directory[path.parent].append(path)
    sequences: list[list[_TimedRecording]] = []
    for members in (members for members in by_directory.values() if len(members) > 1):
        recordings = filter(None, (_read_times(path, reader) for path in members))
        candidates: list[list[_TimedRecording]] = []
        for recording in sorted(recordings, key=lambda r: r.start.timestamp()):
            start_s, name = recording.start.timestamp(), recording.path.name
            candidates = [c for c in candidates if start_s - c[-1].end.timestamp() <= _MAX_GAP_S]
            previous = [
                c
                for c in candidates
                if c[-1].camera == recording.camera and c[-1].end <= recording.start
            ]
            if previous:
                nearest = max(previous, key=lambda c: sum(map(eq, c[-1].path.name, name)))
                nearest.append(recording)
            else:
                candidates.append([recording])
                sequences.append(candidates[-1])
    return [tuple(r.path for r in sequence) for sequence in sequences if len(sequence) > 1]


def join_sequences(keys: Sequence[ObservationKey], reader: RecordingReader) -> list[ObservationKey]:
    """Return `keys` with one key in place of the unidentified files of each lane recording."""
    sequences = _find_sequences((k.files[0] for k in keys if not (k.is_known or k.view)), reader)
    by_file = {path: sequence for sequence in sequences for path in sequence}
    return [
        replace(key, files=sequence) if sequence else key
        for key in keys
        if not (sequence := by_file.get(key.files[0])) or sequence[0] == key.files[0]
    ]


def make_part_keys(parts: Sequence[Measurement]) -> Iterator[ObservationKey]:
    """Yield an unidentified key for each of `parts`, with a label that tells it from the others."""
    labels: set[str] = set()
    for number, part in enumerate(parts, 1):
        label, side = part.files[0].stem, None
        if part.passage and not part.passage.is_whole_file:
            side = part.passage.side
            label = f"passage {part.time:%H:%M:%S}" if part.time else f"passage {number} of {label}"
            label += f" ({number})" * (label in labels)
        labels.add(label)
        key = ObservationKey(label, side, files=part.files, identity_source=IdentitySource.NONE)
        is_overlapping = side and part.passage and part.passage.is_ambiguous
        yield replace(key, context_warnings=(_OVERLAP_WARNING,)) if is_overlapping else key
