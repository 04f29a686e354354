"""Tracks which files of a watched directory are new, and for how long they have not changed."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from mastiframe.domain.file_names import parse_file_identity
from mastiframe.domain.identity import make_cow_key
from mastiframe.herd.captures import make_path_key
from mastiframe.io.cache import compute_digest
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import make_file_key

_TEMPORARY_SUFFIXES = (".part", ".partial", ".tmp", ".crdownload", ".filepart")


@dataclass
class WatchedFile:
    path: Path
    entry: ManifestEntry | None
    state: str
    """See `compute_file_state`."""
    mtime: float
    first_seen: float
    """The monotonic time at which the file first had `state`."""

    @property
    def group_key(self) -> object:
        """Equal for files that may belong to one observation."""
        if self.entry:
            return self.entry.cow_key, self.entry.side
        identity = parse_file_identity(self.path.stem)
        return (make_cow_key(identity[0]), identity[1]) if identity else self.path

    @property
    def unchanged_s(self) -> float:
        return monotonic() - self.first_seen


def compute_file_state(path: Path, entry: ManifestEntry | None) -> str:
    """Return a digest that changes with the file, its Labelme sidecar or its manifest `entry`."""
    metadata: list[object] = [entry and (entry.cow, entry.side, str(entry.time))]
    if entry and entry.farm:
        metadata.append(entry.farm)
    for file in (path, path.with_suffix(".json")):
        with suppress(OSError):
            stat = file.stat()
            metadata += [stat.st_size, stat.st_mtime_ns]
    return compute_digest(ascii(metadata))


class FileMonitor:
    """`stored_states` has the state in which each file was stored, by `make_path_key`."""

    def __init__(self, stored_states: Mapping[str, str]) -> None:
        self.stored_states = dict(stored_states)
        self.files: dict[Path, WatchedFile] = {}
        self.pending: set[Path] = set()
        """The `files` whose current state is not stored."""

    def update_files(self, paths: Iterable[Path], manifest: Mapping[str, ManifestEntry]) -> None:
        previous, self.files = self.files, {}
        for path in (path for path in paths if path.suffix.lower() not in _TEMPORARY_SUFFIXES):
            entry = manifest.get(make_file_key(path)) if manifest else None
            state = compute_file_state(path, entry)
            if path in previous and previous[path].state == state:
                self.files[path] = previous[path]
                continue
            with suppress(OSError):  # deleted since it was listed
                mtime = path.stat().st_mtime
                self.files[path] = WatchedFile(path, entry, state, mtime, monotonic())
                if self.stored_states.get(make_path_key(path)) != state:
                    self.pending.add(path)
        self.pending &= self.files.keys()
