"""Groups files into observations. One cow's eye must never be compared with another's udder."""

import filecmp
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import combinations
from pathlib import Path
from typing import Any

from mastiframe.config.registry import create_components
from mastiframe.domain import file_names
from mastiframe.domain.clocks import align_times, compute_interval, is_plausible_time
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation, ObservationKey
from mastiframe.errors import InputError
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import make_file_key
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.sdk.identifiers import FileIdentifier, IdentityInputs

_AMBIGUOUS_NAME_NOTE = (
    "The file name does not identify one cow, so the file stands alone; name her in a manifest."
)
_UNLISTED_NOTE = "The manifest does not list it."
_UNLISTED_WARNING = (
    "The manifest names no cow for it, so she was compared with neither her other side nor her "
    "earlier visits. Name her in the manifest."
)
_UNJOINED_WARNING = (
    " may show the same visit, and could not be joined to it. Replace that file, or state its cow "
    "and time in a manifest."
)
_SAVED_TOGETHER_NOTE = (
    "The files state no time, so only those saved together in one folder were joined; a manifest "
    "with a time column settles which belong together."
)
UNIDENTIFIED_MESSAGES = (_AMBIGUOUS_NAME_NOTE, _UNLISTED_NOTE, _UNLISTED_WARNING)
"""These no longer apply once another identifier has named the cow."""

log = logging.getLogger("mastiframe")


@dataclass(frozen=True)
class _TimedFile:
    entry: ManifestEntry
    time: datetime | None
    """None if the file is missing."""
    mtime_scope: Path | None = None
    """Its directory, if `time` is only when it was saved. Copying resets that time."""
    is_readable: bool = True

    @property
    def is_joinable(self) -> bool:
        """False for an unreadable file, and for an implausible time, which may repeat."""
        if not (self.is_readable and self.time):
            return False
        return bool(self.mtime_scope) or is_plausible_time(self.time)

    @property
    def clock_key(self) -> tuple[Path | None, date | None]:
        """Only files with equal keys have comparable times."""
        return self.mtime_scope, None if isinstance(self.entry.time, datetime) else self.entry.time


def _read_mtime(path: Path) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp(path.stat().st_mtime)
    return None


def _read_time(reader: RecordingReader, entry: ManifestEntry) -> _TimedFile:
    try:
        camera_time, is_readable = reader.read_first_frame(entry.path).time, True
    except InputError:
        camera_time, is_readable = None, False
    if time := entry.time if isinstance(entry.time, datetime) else camera_time:
        return _TimedFile(entry, time, None, is_readable)
    return _TimedFile(entry, _read_mtime(entry.path), entry.path.parent, is_readable)


def _split_into_visits(
    files: Sequence[_TimedFile], interval: timedelta
) -> Iterator[list[_TimedFile]]:
    """Split the files of one cow and side into visits that last no longer than `interval`."""
    by_clock = defaultdict(list)
    for file in files:
        if file.time and file.is_joinable:
            by_clock[file.clock_key].append((file.time, file))
        else:
            yield [file]
    for pairs in by_clock.values():
        sort_times = align_times(time for time, _ in pairs)
        visit: list[_TimedFile] = []
        first_by_offset: dict[timedelta | None, datetime] = {}
        order = sorted(range(len(pairs)), key=lambda i: (sort_times[i], pairs[i][1].entry.path))
        for time, file in (pairs[index] for index in order):
            if any(compute_interval(time, first) > interval for first in first_by_offset.values()):
                yield visit
                visit, first_by_offset = [], {}
            visit.append(file)
            first_by_offset.setdefault(time.utcoffset(), time)
        yield visit


def _has_name_collision(paths: Sequence[Path]) -> bool:
    """Whether the directories may name two cows, as when two different files share a name.

    `eye/1234_left.jpg` and `udder/1234_left.jpg` do not collide.
    """
    if file_names.has_multiple_cow_directories(paths) and len({path.name for path in paths}) > 1:
        return True
    by_name = defaultdict(list)
    for path in paths:
        by_name[path.name, file_names.find_region_words(path.parent.name)].append(path)
    pairs = (pair for same_name in by_name.values() for pair in combinations(same_name, 2))
    return any(not filecmp.cmp(*pair, shallow=False) for pair in pairs)


def _may_be_same_visit(other: _TimedFile, file: _TimedFile, interval: timedelta) -> bool:
    """Compare the best times that both files have. `file` is joinable."""
    is_captured = not (other.mtime_scope or file.mtime_scope)
    if is_captured and other.time and file.time and is_plausible_time(other.time):
        return compute_interval(other.time, file.time) <= interval
    if other.entry.time and file.entry.time:
        return compute_interval(other.entry.time, file.entry.time) <= interval
    if other.entry.path.parent != file.entry.path.parent:
        return False
    other_mtime, mtime = _read_mtime(other.entry.path), _read_mtime(file.entry.path)
    return not (other_mtime and mtime) or compute_interval(other_mtime, mtime) <= interval


def _make_unidentified(path: Path) -> ObservationKey:
    stem = path.stem
    is_ambiguous = file_names.guess_cow_and_side(stem) or file_names.parse_file_identity(stem)
    notes = (_AMBIGUOUS_NAME_NOTE,) if is_ambiguous else ()
    view, source = file_names.parse_file_view(stem), IdentitySource.NONE
    return ObservationKey(stem, files=(path,), identity_source=source, view=view, notes=notes)


def drop_resolved_warnings(observations: Iterable[Observation]) -> list[Observation]:
    """Remove each warning about an unjoined file that has both an eye and an udder.

    Joining it could not reveal a rise that its row does not show.
    """
    observations, is_resolved = list(observations), dict[str, bool]()
    for o in observations:
        is_complete = o.is_valid and o.delta_c is not None and not o.is_known
        for warning in (path.name + _UNJOINED_WARNING for path in o.files):
            is_resolved[warning] = is_resolved.get(warning, True) and is_complete
    return [
        replace(o, context_warnings=tuple(w for w in o.context_warnings if not is_resolved.get(w)))
        for o in observations
    ]


@dataclass(frozen=True)
class _Grouper:
    reader: RecordingReader
    interval: timedelta
    source: IdentitySource

    def _make_key(self, entries: Sequence[ManifestEntry], **fields: Any) -> ObservationKey:
        first, files = entries[0], tuple(entry.path for entry in entries)
        quarters = {entry.path: entry.quarter for entry in entries if entry.quarter}
        fields |= {"farm": first.farm, "view": first.view, "shown_quarters": quarters}
        fields |= {"identity_source": self.source}
        return ObservationKey(first.cow, first.side, first.time, files, **fields)

    def _join_side(
        self, entries: Sequence[ManifestEntry], guesses: Sequence[ManifestEntry]
    ) -> Iterator[ObservationKey]:
        """Yield the visits of one cow and side. The file names of `guesses` may also denote it."""
        if len(entries) == 1 and not guesses:
            yield self._make_key(entries)
            return
        files = [_read_time(self.reader, entry) for entry in entries]
        unjoined = [_read_time(self.reader, entry) for entry in guesses]
        unjoined += [file for file in files if not file.is_joinable]
        for visit in _split_into_visits(files, self.interval):
            first = visit[0]
            warnings = tuple(
                other.entry.path.name + _UNJOINED_WARNING
                for other in unjoined
                if first.is_joinable and _may_be_same_visit(other, first, self.interval)
            )
            notes = (_SAVED_TOGETHER_NOTE,) if first.mtime_scope and first.is_readable else ()
            yield self._make_key([f.entry for f in visit], notes=notes, context_warnings=warnings)

    def join_entries(
        self, entries: Iterable[ManifestEntry], guesses: Iterable[ManifestEntry] = ()
    ) -> list[ObservationKey]:
        sides, guessed_sides = _index_sides(entries), _index_sides(guesses)
        return [key for side in sides for key in self._join_side(sides[side], guessed_sides[side])]


def _index_sides(entries: Iterable[ManifestEntry]) -> Mapping[object, list[ManifestEntry]]:
    sides = defaultdict[object, list[ManifestEntry]](list)
    for entry in entries:
        sides[entry.cow_key, entry.side, entry.view].append(entry)
    return sides


def _group_by_name(
    entries: Sequence[ManifestEntry], unclaimed: Sequence[Path], grouper: _Grouper
) -> list[ObservationKey]:
    """Join `entries` unless their names collide. Each of `unclaimed` stands alone."""
    names = ((path, file_names.guess_cow_and_side(path.stem)) for path in unclaimed)
    keys = grouper.join_entries(entries, [ManifestEntry(p, *guess) for p, guess in names if guess])
    colliding = {key.cow_key for key in keys if _has_name_collision(key.files)}
    paths = [*unclaimed, *(path for key in keys if key.cow_key in colliding for path in key.files)]
    return [*(key for key in keys if key.cow_key not in colliding), *map(_make_unidentified, paths)]


def _make_unlisted(path: Path, entry: ManifestEntry | None) -> ObservationKey:
    """`entry` is the manifest's row for `path`, if it has one with no cow."""
    key = replace(_make_unidentified(path), context_warnings=(_UNLISTED_WARNING,))
    if entry is None:
        log.warning("%s: not in the manifest, so it stands alone under its own name", path)
        return replace(key, notes=(_UNLISTED_NOTE,))
    log.warning("%s: the manifest names no cow for it, so it stands alone", path)
    quarters = {path: entry.quarter} if entry.quarter else {}
    return replace(key, side=entry.side, view=entry.view, shown_quarters=quarters, notes=())


def _find_missing(
    files: Sequence[Path], manifest: Mapping[str, ManifestEntry]
) -> list[ManifestEntry]:
    """Return the entries whose file does not exist. Each gets a row, with that error."""
    present = set(map(make_file_key, files))
    unused = [entry for key, entry in manifest.items() if entry.cow and key not in present]
    if skipped := [entry.path for entry in unused if entry.path.exists()]:
        message = "%d files in the manifest were not among those to screen, such as %s"
        log.warning(message, len(skipped), skipped[0])
    return [entry for entry in unused if not entry.path.exists()]


def group_files(
    files: Sequence[Path],
    manifest: Mapping[str, ManifestEntry] | None,
    reader: RecordingReader,
    interval: timedelta,
    identifiers: Iterable[object] | None = None,
) -> list[ObservationKey]:
    """Return one key per cow, side and visit. A visit lasts no longer than `interval`.

    The first `FileIdentifier` of `identifiers` that knows a file names it. By default that is
    `manifest`, which is keyed by `make_file_key`, or without one the file's name.
    """
    if identifiers is None:
        identifiers = create_components("identifier", {"name": ["manifest", "file_name"]}).values()
    inputs, unclaimed = IdentityInputs(manifest), list(files)
    entries = defaultdict[IdentitySource, list[ManifestEntry]](list)
    for identifier in (item for item in identifiers if isinstance(item, FileIdentifier)):
        results = {path: identifier.identify_file(path, inputs) for path in unclaimed}
        entries[identifier.source] += filter(None, results.values())
        unclaimed = [path for path, entry in results.items() if entry is None]
    if manifest is not None:
        entries[IdentitySource.MANIFEST] += _find_missing(files, manifest)
    by_name = entries.pop(IdentitySource.FILE_NAME, [])
    groupers = {source: _Grouper(reader, interval, source) for source in IdentitySource}
    keys = [key for source in entries for key in groupers[source].join_entries(entries[source])]
    if manifest is not None:
        return [*keys, *(_make_unlisted(path, inputs.find_entry(path)) for path in unclaimed)]
    return keys + _group_by_name(by_name, unclaimed, groupers[IdentitySource.FILE_NAME])
