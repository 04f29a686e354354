"""Measures a recording whole if it shows one cow, and otherwise one passage at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mastiframe.domain.frames import Frame, Mask, Recording
from mastiframe.domain.observations import Measurement
from mastiframe.errors import InputError
from mastiframe.pipeline.lane.association import CowTracks
from mastiframe.pipeline.lane.detections import Detection, paint_detection
from mastiframe.pipeline.lane.scanner import LaneScanner
from mastiframe.pipeline.segmented_clip import SegmentedClip
from mastiframe.sdk.protocols import Segmenter

_MIN_LANE_FRAMES = 8


class _SeveralCowsError(Exception):
    """Interrupts the extractor, which was reading the recording as one cow."""


class _PassageFrames(Recording):
    def __init__(self, scanner: LaneScanner, path: Path, scan_indices: Sequence[int]) -> None:
        super().__init__(path, "passage")
        self._scanner, self._scan_indices = scanner, scan_indices

    def __len__(self) -> int:
        return len(self._scan_indices)

    def read_frame(self, index: int) -> Frame:
        return self._scanner.read_frame(self._scan_indices[index])


class _PassageClip:
    """The frames that show one cow, with masks from which every other cow is removed."""

    is_isolated = True
    first_frame = None

    def __init__(
        self, scanner: LaneScanner, cow: CowTracks, path: Path, segmenter: Segmenter
    ) -> None:
        by_frame = defaultdict[int, list[Detection]](list)
        for detection in cow.detections:
            by_frame[detection.scan_index].append(detection)
        self.segmenter, self.trusted = segmenter, segmenter.trusted
        self._detections = list(by_frame.values())
        self.side = scanner.describe_passage(cow).side
        self.recording = _PassageFrames(scanner, path, list(by_frame))

    def __len__(self) -> int:
        return len(self.recording)

    def __iter__(self) -> Iterator[tuple[Frame, Mask]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> tuple[Frame, Mask]:
        frame = self.recording[index]
        mask = np.zeros(frame.shape, np.uint8)
        for detection in self._detections[index]:
            paint_detection(mask, detection)
        return frame, mask


class _ScannedClip:
    """`clip`, whose first pass also feeds the scanner, so that no frame is segmented twice."""

    def __init__(self, clip: SegmentedClip, first_pass: Iterator[tuple[Frame, Mask]]) -> None:
        self._clip, self._passes = clip, [first_pass]
        self.segmenter, self.trusted, self.recording = clip.segmenter, clip.trusted, clip.recording
        self.first_frame: Frame | None = None

    def __len__(self) -> int:
        return len(self._clip)

    def __iter__(self) -> Iterator[tuple[Frame, Mask]]:
        for frame, mask in self._passes.pop() if self._passes else self._clip:
            self.first_frame = self.first_frame or frame
            yield frame, mask

    def __getitem__(self, index: int) -> tuple[Frame, Mask]:
        return self._clip[index]


@dataclass(frozen=True)
class LaneSplitter:
    """The steps that a `Measurer` supplies for one request."""

    open_recording: Callable[[Path], Recording]
    open_clip: Callable[[Recording], SegmentedClip]
    measure_clips: Callable[[Sequence[Any]], Measurement]
    advance: Callable[[float], None]
    """Receives the fraction of a file that has been scanned since the last call."""

    def measure_file(self, path: Path, min_cow_count: int) -> Measurement:
        """Return `parts` if `min_cow_count` cows cross the view, or else measure the whole file."""
        recording, scanner = self.open_recording(path), LaneScanner(self.open_clip)
        clip = self.open_clip(recording)
        if len(recording) < _MIN_LANE_FRAMES:
            self.advance(1)
            return self.measure_clips([clip])
        frames = scanner.scan_recording(recording, 0, lambda: self.advance(1 / len(recording)))

        def stream_one_cow() -> Iterator[tuple[Frame, Mask]]:
            # `yield from` would close `frames`, which the split continues.
            for pair in frames:
                if scanner.crossing_count >= min_cow_count:
                    raise _SeveralCowsError
                yield pair

        try:
            measurement = self.measure_clips([_ScannedClip(clip, stream_one_cow())])
            for _ in stream_one_cow():  # an extractor need not read every frame
                pass
        except _SeveralCowsError:
            parts = self._measure_stream(scanner, recording, frames)
            return self._finish_split(scanner, parts)
        resume = scanner.finish_scan()
        if scanner.crossing_count >= min_cow_count:
            parts = [*self._measure_finished(scanner), *_describe_damage(recording)]
            return Measurement(parts=tuple(parts), resume=resume)
        if cow := max(scanner.finished, key=lambda cow: cow.main.support, default=None):
            passage = scanner.describe_passage(cow)
            # With a neighbor's udder in view, the extractor may have measured that one.
            is_ambiguous = passage.is_ambiguous or scanner.crossing_count > 1
            passage = replace(passage, is_whole_file=True, is_ambiguous=is_ambiguous)
            measurement = replace(measurement, passage=passage)
        return replace(measurement, resume=resume)

    def measure_sequence(self, paths: Sequence[Path], start_frame: int | None) -> Measurement:
        """Return the `parts` of consecutive files. See `ObservationKey.start_frame`."""
        scanner, parts = LaneScanner(self.open_clip), list[Measurement]()
        for position, path in enumerate(paths):
            recording = self.open_recording(path)
            start = 0 if position else start_frame or 0
            step = 1 / max(len(recording) - start, 1)
            frames = scanner.scan_recording(recording, start, lambda s=step: self.advance(s))  # type: ignore[misc]
            parts += self._measure_stream(scanner, recording, frames)
        result = self._finish_split(scanner, parts)
        if start_frame is None and not any(part.passage for part in result.parts or ()):
            # Nothing walked past, so these may be separate recordings of standing cows.
            splitter = replace(self, advance=lambda fraction: None)
            parts = [replace(splitter.measure_file(p, len(paths) + 1), files=(p,)) for p in paths]
            return replace(result, parts=tuple(part for part in parts if _has_content(part)))
        return result

    def _measure_stream(
        self, scanner: LaneScanner, recording: Recording, frames: Iterator[object]
    ) -> list[Measurement]:
        scanner.is_caching, parts = True, list[Measurement]()
        try:
            for _ in frames:
                parts += self._measure_finished(scanner)
        except InputError as error:  # the cows before a corrupt frame keep their results
            return [*parts, Measurement(frame_count=1, errors=(error,), files=(recording.path,))]
        return parts + _describe_damage(recording)

    def _finish_split(self, scanner: LaneScanner, parts: list[Measurement]) -> Measurement:
        resume = scanner.finish_scan()
        return Measurement(parts=(*parts, *self._measure_finished(scanner)), resume=resume)

    def _measure_finished(self, scanner: LaneScanner) -> Iterator[Measurement]:
        while scanner.finished:
            cow = scanner.finished.pop(0)
            passage, recordings = scanner.describe_passage(cow), scanner.get_recordings(cow)
            files = tuple(recording.path for recording in recordings)
            clip = _PassageClip(scanner, cow, files[0], self.open_clip(recordings[0]).segmenter)
            yield replace(
                self.measure_clips([clip]),
                time=passage.udder_time or passage.eye_time or passage.start_time,
                passage=passage,
                files=files,
            )


def _describe_damage(recording: Recording) -> list[Measurement]:
    if not recording.damage:
        return []
    error = InputError(recording.path, recording.damage)
    return [Measurement(frame_count=len(recording), errors=(error,), files=(recording.path,))]


def _has_content(measurement: Measurement) -> bool:
    return bool(measurement.extraction.features or measurement.errors)
