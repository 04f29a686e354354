"""Continues a watched lane recording where the scan of its previous file left off."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from operator import attrgetter
from pathlib import Path

from mastiframe.domain.observations import ObservationKey
from mastiframe.domain.passages import ResumePoint
from mastiframe.herd.captures import make_path_key
from mastiframe.herd.file_monitor import FileMonitor, WatchedFile
from mastiframe.pipeline.lane.sequences import may_be_sequence_part

# A resume point is stored among the file states, under the key of its last file. No path has a
# prefix, since those keys are absolute.
_KEY_PREFIX = "resume:"


def _is_unidentified_recording(file: WatchedFile) -> bool:
    return file.group_key == file.path and may_be_sequence_part(file.path)


def find_neighbors(monitor: FileMonitor, new_files: Sequence[WatchedFile]) -> list[Path]:
    """Return the stored files that `new_files` may continue, or that may continue them."""
    new_paths = {file.path for file in new_files if _is_unidentified_recording(file)}
    files = [f for f in monitor.files.values() if new_paths and _is_unidentified_recording(f)]
    neighbors = set()
    for order in ("path", "mtime"):
        paths = [file.path for file in sorted(files, key=attrgetter("path.parent", order))]
        for index in (index for index, path in enumerate(paths) if path in new_paths):
            neighbors.update(paths[max(index - 1, 0) : index + 2])
    return sorted(neighbors - monitor.pending - new_paths)


def encode_resume_point(resume: ResumePoint | None) -> dict[str, str]:
    """Return the entry to store with the file states."""
    if resume is None:
        return {}
    state = json.dumps([resume.start_frame, [path.name for path in resume.files]])
    return {_KEY_PREFIX + make_path_key(resume.files[-1]): state}


def resume_sequence(monitor: FileMonitor, key: ObservationKey) -> ObservationKey:
    """Return `key` without the part of its recording whose passages are stored and complete."""
    stored = list(takewhile(lambda path: path not in monitor.pending, key.files))
    if key.is_known or not stored:
        return key
    state = monitor.stored_states.get(_KEY_PREFIX + make_path_key(stored[-1]))
    start_frame, names = json.loads(state) if state else (0, [stored[-1].name])
    paths = [stored[-1].with_name(name) for name in names]
    if not monitor.files.keys() >= set(paths):
        start_frame, paths = 0, [path for path in paths if path in monitor.files]
    return replace(key, files=(*paths, *key.files[len(stored) :]), start_frame=start_frame)
