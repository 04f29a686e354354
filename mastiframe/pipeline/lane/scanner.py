"""Follows cows through consecutive recordings, in memory that does not grow with their length."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from mastiframe.domain.frames import Frame, Mask, Recording
from mastiframe.domain.passages import FrameSpan, Passage, ResumePoint, make_frame_id
from mastiframe.io.cache import compute_digest
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.pipeline.lane.association import CowTracks, associate_tracks
from mastiframe.pipeline.lane.detections import Detection, detect_regions
from mastiframe.pipeline.lane.gating import scan_frames
from mastiframe.pipeline.lane.tracking import MAX_ABSENCE_S, Track, Tracker
from mastiframe.pipeline.segmented_clip import SegmentedClip

_DEFAULT_FRAME_INTERVAL_S = 1 / 15
_RECORDING_ID_DIGITS = 24
_MAX_PEER_COUNT, _MAX_PENDING_FOLLOWERS = 15, 4
# A detection within this many frames of either end of the scan may have been cut off.
_BOUNDARY_FRAMES = 2
_MIN_CROSSING_TRAVEL, _MIN_FINAL_TRAVEL = 0.5, 0.3
# A featureless flank can fill the view for this long while she walks.
_MIN_STOP_S = 0.7
# A video is decoded again from its start to go back, so more of it is kept.
_MAX_CACHED_FRAMES, _MAX_CACHED_VIDEO_FRAMES, _MAX_CACHED_BYTES = 128, 512, 160 * 2**20


@dataclass(frozen=True)
class _Source:
    recording: Recording
    recording_id: str
    offset: int
    """The scan index of the recording's frame 0."""


class LaneScanner:
    """Scans recordings in order. A scan index counts frames from the first one scanned."""

    def __init__(self, open_clip: Callable[[Recording], SegmentedClip]) -> None:
        self.finished: list[CowTracks] = []
        """Cows that have left for good, in order. The caller removes those that it has measured."""
        self.crossing_count = 0
        """How many cows so far have clearly crossed the view, finished or not."""
        self.is_caching = False
        """Whether to keep recent frames for `read_frame`."""
        self._open_clip, self._tracker = open_clip, Tracker()
        self._sources: list[_Source] = []
        self._frames: dict[int, Frame] = {}
        self._frame_count = self._finished_crossing_count = 0
        self._time_s = self._motion_s = self._unchanged_s = 0.0
        self._eye_leads = deque[float](maxlen=_MAX_PEER_COUNT)
        self._last_time: datetime | None = None
        self._finished_ranges: list[tuple[int, int, float]] = []
        """The first and last scan index, and end time, of each finished cow."""

    def scan_recording(
        self, recording: Recording, start: int, on_frame: Callable[[], None]
    ) -> Iterator[tuple[Frame, Mask]]:
        """Yield each frame from index `start`, with its mask, once it has been tracked."""
        with translate_read_errors(recording.path):
            first = recording[0]
        digest = compute_digest(first.image.tobytes(), str(first.time))[:_RECORDING_ID_DIGITS]
        self._sources.append(_Source(recording, digest, self._frame_count - start))
        for frame, mask, is_empty, is_unchanged in scan_frames(
            recording, start, self._open_clip, on_frame
        ):
            self._advance_clocks(frame.time, is_unchanged)
            clocks = self._frame_count, self._time_s, self._motion_s
            detections = [] if is_empty else detect_regions(frame, mask, *clocks)
            if detections and self.is_caching:
                self._cache_frame(frame, recording)
            if self._tracker.add_frame(detections, self._frame_count, self._time_s):
                self._finish_cows(is_final=False)
            self._frame_count += 1
            yield frame, mask

    def finish_scan(self) -> ResumePoint:
        """Move every remaining cow to `finished`."""
        self._tracker.end_tracks(self._tracker.active)
        recent_s, index = self._time_s - MAX_ABSENCE_S, self._frame_count - 1
        starts = [t.first.scan_index for t in self._tracker.ended if t.first.time_s > recent_s]
        # An udder that is only just entering has an unknown size, and would seem another cow's.
        self._tracker.ended = [
            track
            for track in self._tracker.ended
            if track.last.scan_index < index - _BOUNDARY_FRAMES or track.travel > _MIN_FINAL_TRAVEL
        ]
        self._finish_cows(is_final=True)
        index = min([index, *starts]) - _BOUNDARY_FRAMES - 1
        for first, last, end_s in sorted(self._finished_ranges, key=lambda item: -item[1]):
            if last >= index or end_s > recent_s:
                index = min(index, first - _BOUNDARY_FRAMES - 1)
        position, frame_index = self._locate_frame(max(index, 0))
        return ResumePoint(tuple(s.recording.path for s in self._sources[position:]), frame_index)

    def _advance_clocks(self, time: datetime | None, is_unchanged: bool) -> None:
        step_s = (time - self._last_time).total_seconds() if time and self._last_time else 0
        step_s = step_s if step_s > 0 else _DEFAULT_FRAME_INTERVAL_S
        self._last_time, self._time_s = time, self._time_s + step_s
        self._unchanged_s = self._unchanged_s + step_s if is_unchanged else 0
        self._motion_s += step_s if self._unchanged_s < _MIN_STOP_S else 0

    def _cache_frame(self, frame: Frame, recording: Recording) -> None:
        self._frames[self._frame_count] = frame
        byte_count = sum(a.nbytes for a in (frame.celsius, frame.picture) if a is not None)
        limit = _MAX_CACHED_FRAMES if recording.thermal else _MAX_CACHED_VIDEO_FRAMES
        while len(self._frames) > min(limit, _MAX_CACHED_BYTES // byte_count):
            del self._frames[next(iter(self._frames))]

    def _has_crossed(self, cow: CowTracks) -> bool:
        """False for a neighbor that is only partly in the recording, or is beside the lane."""
        track = cow.main
        if track.travel < _MIN_CROSSING_TRAVEL or track.facing == -track.direction:
            return False
        has_entered = track.first.scan_index >= _BOUNDARY_FRAMES
        has_left = track.last.scan_index < self._frame_count - 1 - _BOUNDARY_FRAMES
        return bool(has_entered or cow.eyes) if cow.udders else has_entered and has_left

    def _is_finished(self, cow: CowTracks, cows: list[CowTracks]) -> bool:
        """Whether no later frame can add to `cow`, who is ahead of `cows`."""
        if len(cows) > _MAX_PENDING_FOLLOWERS:  # a cow behind the lane may stay in view for hours
            return True
        last = cow.last
        active = [t.first for t in self._tracker.active if t.is_moving or self._is_recent(t)]
        if any(first.scan_index <= last.scan_index for first in active):
            return False
        followers = (other for other in cows if other.udders and other.main.first > last)
        if any(self._has_crossed(other) for other in followers):
            return True
        motion_s = min([self._motion_s, *(first.motion_s for first in active)])
        return motion_s - last.motion_s > MAX_ABSENCE_S

    def _is_recent(self, track: Track) -> bool:
        return self._time_s - track.first.time_s < MAX_ABSENCE_S

    def _finish_cows(self, is_final: bool) -> None:
        tracker = self._tracker
        cows = associate_tracks(tracker.ended, self._eye_leads)
        self.crossing_count = self._finished_crossing_count + sum(map(self._has_crossed, cows))
        while cows and (is_final or self._is_finished(cows[0], cows[1:])):
            self.finished.append(cow := cows.pop(0))
            self._finished_crossing_count += self._has_crossed(cow)
            if cow.eyes and cow.eye_lead:
                self._eye_leads.append(cow.eye_lead)
            first, last = cow.first.scan_index, cow.last.scan_index
            kept = {track for other in cows for track in (*other.udders, *other.eyes)}
            tracker.ended = [t for t in tracker.ended if t in kept or t.last.scan_index > last]
            self._finished_ranges.append((first, last, cow.last.time_s))
        # Flickering false detections would otherwise pile up in a lane without cows.
        oldest_s = self._time_s - MAX_ABSENCE_S
        tracker.ended = [t for t in tracker.ended if t.last.time_s > oldest_s or t.is_moving]

    def _locate_frame(self, scan_index: int) -> tuple[int, int]:
        """Return the position of the recording that holds `scan_index`, and the index in it."""
        position = max(bisect_right(self._sources, scan_index, key=lambda s: s.offset) - 1, 0)
        return position, scan_index - self._sources[position].offset

    def get_recordings(self, cow: CowTracks) -> list[Recording]:
        first, last = (self._locate_frame(d.scan_index)[0] for d in (cow.first, cow.last))
        return [source.recording for source in self._sources[first : last + 1]]

    def read_frame(self, scan_index: int) -> Frame:
        if (frame := self._frames.get(scan_index)) is not None:
            return frame
        position, index = self._locate_frame(scan_index)
        with translate_read_errors(self._sources[position].recording.path):
            return self._sources[position].recording[index]

    def _is_at_boundary(self, detection: Detection) -> bool:
        return not _BOUNDARY_FRAMES <= detection.scan_index < self._frame_count - _BOUNDARY_FRAMES

    def _find_crossing(self, track: Track) -> tuple[Detection, bool]:
        """Return where `track` first reached the center, and whether the scan cut that off."""
        past = [d for d in track.detections if (d.x - 0.5) * track.direction >= 0]
        nearest = past[0] if past else min(track.detections, key=lambda d: abs(d.x - 0.5))
        return nearest, self._is_at_boundary(nearest)

    def describe_passage(self, cow: CowTracks) -> Passage:
        def find_time(tracks: list[Track]) -> datetime | None:
            crossings = (self._find_crossing(track) for track in tracks[:1])
            return next((detection.time for detection, is_cut in crossings if not is_cut), None)

        (first_position, first), (last_position, last) = (
            self._locate_frame(detection.scan_index) for detection in (cow.first, cow.last)
        )
        spans = tuple(
            FrameSpan(
                source.recording_id,
                first if position == first_position else 0,
                last if position == last_position else len(source.recording) - 1,
            )
            for position, source in enumerate(self._sources[: last_position + 1])
            if position >= first_position
        )
        position, index = self._locate_frame(self._find_crossing(cow.main)[0].scan_index)
        return Passage(
            make_frame_id(self._sources[position].recording_id, index),
            spans,
            "right" if (cow.main.facing or cow.main.direction) > 0 else "left",
            cow.first.time,
            cow.last.time,
            find_time(cow.eyes),
            find_time(cow.udders),
            cow.is_ambiguous,
            is_truncated=self._is_at_boundary(cow.first) or self._is_at_boundary(cow.last),
        )
