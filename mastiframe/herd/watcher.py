"""One poll of a watched directory: measure complete files, and store finished observations."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mastiframe.domain.observations import ObservationKey
from mastiframe.domain.passages import TagReport
from mastiframe.herd import ingestion, resumption
from mastiframe.herd.captures import make_path_key
from mastiframe.herd.deduplication import MeasuredObservation
from mastiframe.herd.file_monitor import FileMonitor, WatchedFile, compute_file_state
from mastiframe.herd.passages import adopt_stored_captures, name_stored_passages
from mastiframe.herd.service import DAY_S, Herd, IngestionResult, Setup
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import make_file_key
from mastiframe.pipeline.discovery import exclude_visible_light_images
from mastiframe.pipeline.runner import Pipeline
from mastiframe.sdk.identifiers import IdentityInputs

# A backlog is stored in batches, so that a restart does not measure all of it again.
_MAX_BATCH_FILES = 500

Manifest = Mapping[str, ManifestEntry] | None


class Watcher:
    def __init__(self, pipeline: Pipeline, setup: Setup, herd: Herd) -> None:
        self.pipeline, self.setup, self.herd = pipeline, setup, herd
        self.settings = pipeline.config.watch
        self.monitor = FileMonitor(herd.load_watched_states())
        self._measured: dict[tuple[tuple[Path, str], ...], ingestion.MeasuredKey] = {}
        """Observations that are not stored yet, by `_get_version`."""
        self._log_version: object = None
        self.tag_report: TagReport | None = None

    def _select_settled(self) -> list[WatchedFile]:
        """Return the oldest pending files and their groups, unless a group is still changing."""
        files = self.monitor.files
        pending = sorted((files[path] for path in self.monitor.pending), key=lambda f: f.mtime)
        changing = {file.group_key for file in pending if file.unchanged_s < self.settings.settle_s}
        mtimes_by_group = defaultdict(list)
        for file in [file for file in pending if file.group_key not in changing][:_MAX_BATCH_FILES]:
            mtimes_by_group[file.group_key].append(file.mtime)
        return [
            file
            for file in (files.values() if mtimes_by_group else ())
            if (mtimes := mtimes_by_group.get(file.group_key))
            and mtimes[0] - DAY_S / 4 <= file.mtime <= mtimes[-1] + DAY_S / 4
        ]

    def _skip_visible_light_images(self) -> None:
        """Detection opens files, so it is limited to those modified around a pending one."""
        files = self.monitor.files
        new = {file.path for file in self._select_settled()} & self.monitor.pending
        minutes = {files[path].mtime // 60 + step for path in new for step in (-1, 0, 1)}
        near = [path for path, file in files.items() if file.mtime // 60 in minutes]
        if skipped := set(near).difference(exclude_visible_light_images(near, set(near) - new)):
            self._store_batch([], skipped)

    def _store_batch(
        self, measured: Sequence[MeasuredObservation], paths: Collection[Path], **resumes: str
    ) -> IngestionResult:
        """Store `measured` with the state of `paths` in one transaction, which a kill undoes."""
        states = resumes | {make_path_key(path): self.monitor.files[path].state for path in paths}
        with self.herd.open_transaction() as db:
            measured = adopt_stored_captures(db, measured)
        result = self.herd.add_observations(measured, self.setup, states)
        self.monitor.stored_states |= states
        self.monitor.pending.difference_update(paths)
        return result

    def _get_version(self, key: ObservationKey) -> tuple[tuple[Path, str], ...]:
        return tuple((path, self.monitor.files[path].state) for path in key.files)

    def _measure_pending(self, manifest: Manifest) -> None:
        files = self._select_settled()
        if manifest is not None:  # a file may precede its manifest row
            files = [f for f in files if f.entry or f.unchanged_s >= self.settings.wait_s]
            manifest = {make_file_key(file.path): file.entry for file in files if file.entry}
        paths = [file.path for file in files] + resumption.find_neighbors(self.monitor, files)
        grouped = self.pipeline.group_files(paths, manifest)
        pending = (key for key in grouped if self.monitor.pending.intersection(key.files))
        resumed = (resumption.resume_sequence(self.monitor, key) for key in pending)
        keys = {self._get_version(key): key for key in resumed}
        self._measured = {v: self._measured[v] for v in keys if v in self._measured}
        if new := {version: key for version, key in keys.items() if version not in self._measured}:
            self.pipeline.reload_outlines()  # a camera may reuse a file name
            measured = ingestion.measure_keys(self.pipeline, list(new.values()))
            self._measured |= zip(new, measured, strict=True)

    def process_files(self, paths: Sequence[Path], manifest: Manifest) -> IngestionResult | None:
        """Poll `paths`, the directory's current files. Return what was stored, if anything."""
        self.monitor.update_files(paths, manifest or {})
        self._skip_visible_light_images()
        self._measure_pending(manifest)
        awaited = {
            (entry.cow_key, entry.side)
            for entry in (manifest.values() if manifest and self._measured else ())
            if not (entry.path.exists() or make_path_key(entry.path) in self.monitor.stored_states)
        }
        ready, ready_paths, resumes = list[MeasuredObservation](), list[Path](), dict[str, str]()
        for version, (measured, resume) in self._measured.items():
            files = [self.monitor.files[path] for path, _ in version]
            may_grow = any(
                o.missing or not o.is_valid or (o.cow_key, o.side) in awaited
                for o, _ in measured
                if not o.passage or o.passage.is_whole_file
            )
            is_early = may_grow and min(file.unchanged_s for file in files) < self.settings.wait_s
            if not is_early and all(compute_file_state(f.path, f.entry) == f.state for f in files):
                ready += measured
                ready_paths += (file.path for file in files)
                resumes |= resumption.encode_resume_point(resume)
        return self._store_batch(ready, ready_paths, **resumes) if ready_paths else None

    def process_tag_log(self, inputs: IdentityInputs) -> IngestionResult | None:
        """Name stored passages, if they or the log have changed. Return those that were named."""
        if inputs.rfid is None:
            return None
        states = [compute_file_state(path, None) for path in (inputs.rfid, inputs.tags) if path]
        idle_s = time.time() - inputs.rfid.stat().st_mtime
        is_growing = not self.settings.once and idle_s < self.settings.wait_s
        if (version := (states, is_growing, self.herd.get_data_version())) == self._log_version:
            return None
        inputs = replace(inputs, is_growing=is_growing)
        result, self.tag_report = name_stored_passages(self.pipeline, self.herd, self.setup, inputs)
        self._log_version = version
        return result
