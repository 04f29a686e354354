"""From camera files to features: the source, the segmenter and the extractor."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np

from mastiframe.config.registry import create_component
from mastiframe.config.schema import Config
from mastiframe.domain.anatomy import Quarter, View, is_quarter_feature
from mastiframe.domain.frames import UDDER, Frame, Mask
from mastiframe.domain.observations import (
    Measurement,
    Observation,
    ObservationKey,
    Thumbnail,
    build_observation,
)
from mastiframe.errors import InputError, UsageError
from mastiframe.io.cache import compute_digest
from mastiframe.pipeline import model_store
from mastiframe.pipeline.corrections import (
    find_corrections,
    has_annotation_file,
    record_corrections,
)
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.pipeline.lane.splitting import LaneSplitter
from mastiframe.pipeline.outline_quality import check_outlines
from mastiframe.pipeline.quarter_clips import QuarterClip, resolve_sides, restore_udder
from mastiframe.pipeline.segmented_clip import SegmentedClip
from mastiframe.pipeline.stored_clip import StoredClip
from mastiframe.pipeline.thumbnails import render_thumbnails
from mastiframe.sdk.concurrency import resolve_worker_count
from mastiframe.sdk.protocols import Augmenting, Controlled, Segmenter, Stored
from mastiframe.sdk.udder_crop import ObservationClips

log = logging.getLogger("mastiframe")


ProgressCallback = Callable[[float], None]
"""Receives the number of files completed since the last call, which may be a fraction."""


@dataclass(frozen=True)
class MeasurementRequest:
    files: tuple[Path, ...]
    is_for_dataset: bool = False
    """If True, the result has the fields that training needs, and no thumbnails."""
    copy_count: int = 0
    """The number of augmented copies, if `is_for_dataset`."""
    min_cow_count: int = 0
    """If not 0, a file is split into passages once this many cows cross it, and several `files`
    are consecutive parts of one lane recording."""
    start_frame: int | None = None
    """See `ObservationKey`."""
    side: str | None = None
    view: View | None = None
    quarters: tuple[Quarter | None, ...] = ()
    """For each of `files`, the quarter of which it is a close-up. It may be empty."""

    @classmethod
    def from_key(cls, key: ObservationKey, **options: Any) -> Self:
        """Return the request for the files and the stated anatomy of `key`."""
        quarters = tuple(map(key.shown_quarters.get, key.files))
        return cls(key.files, side=key.side, view=key.view, quarters=quarters, **options)


class _WholeFrameSegmenter:
    """With `segmenter=null`, each frame is treated as a crop of the udder."""

    trusted = True

    def segment(self, frames: Sequence[Frame]) -> list[Mask]:
        return [np.full(frame.shape, UDDER, np.uint8) for frame in frames]


class Measurer:
    """Holds the three stages that `config` names. `model` is a model directory."""

    def __init__(self, config: Config, model: Path | None = None) -> None:
        self.config, self.model = config, model
        self.workers = resolve_worker_count(config.workers)
        self.join_interval = timedelta(minutes=config.join_minutes)
        self.reader = RecordingReader(config.source or {})
        self.extractor = create_component("extractor", config.extractor)
        self.segmenter: Segmenter = _WholeFrameSegmenter()
        if config.segmenter:
            self.segmenter = model_store.load_segmenter(config, model)
        self._uses_corrections = config.use_corrections and not self.segmenter.trusted
        if isinstance(self.extractor, Stored):
            self.extractor.load(model if model_store.is_pipeline(model) else None)

    def reload_outlines(self) -> None:
        """Discard the outlines that a trusted segmenter has cached by file name."""
        if self.config.segmenter and self.segmenter.trusted:
            self.segmenter = model_store.load_segmenter(self.config, self.model)

    def _open_clip(
        self, path: Path, pool: Executor, advance: ProgressCallback, is_correctable: bool = True
    ) -> SegmentedClip:
        recording = self.reader.open(path)
        segmenter = (
            find_corrections(recording) if is_correctable and self._uses_corrections else None
        )
        return SegmentedClip(
            recording,
            segmenter or self.segmenter,
            pool,
            self.workers,
            lambda n: advance(n / len(recording)),
        )

    def measure_request(
        self, request: MeasurementRequest, pool: Executor, advance: ProgressCallback
    ) -> Measurement:
        """Segment frames on `pool`. Any failure but a `UsageError` is returned in `errors`."""
        try:
            return self._measure_files(request, pool, advance)
        except InputError as error:
            return Measurement(errors=(error,))
        except UsageError:
            raise
        except Exception as error:
            # An unexpected exception on one file must not abort the run.
            log.debug("Measuring %s failed", request.files, exc_info=True)
            cause = f"could not be measured ({error!r}); please report this, with the file"
            return Measurement(errors=(InputError(request.files[0], cause),))

    def _measure_files(
        self, request: MeasurementRequest, pool: Executor, advance: ProgressCallback
    ) -> Measurement:
        def is_corrected(frame_count: int) -> bool:
            path, is_single_file = request.files[0], len(request.files) == 1
            if not (self._uses_corrections and is_single_file and request.start_frame is None):
                return False
            is_annotated = has_annotation_file(path, frame_count)
            return is_annotated and find_corrections(self.reader.open(path)) is not None

        lane = Measurement()
        if request.min_cow_count and request.view != View.REAR and not is_corrected(1):
            lane = self._measure_lane(request, pool, advance)
            # The corrected frames of one cow must not replace a lane's other cows.
            if lane.parts is not None or lane.frame_count < 2 or not is_corrected(lane.frame_count):
                return lane
        # A data set scores the segmenter itself, and only suspects tend to be corrected.
        is_correctable = not request.is_for_dataset
        clips = [self._open_clip(path, pool, advance, is_correctable) for path in request.files]
        for clip in clips:
            clip.retains_masks = request.is_for_dataset or request.view == View.REAR
        measurement = record_corrections(self._measure_sides(request, clips), clips)
        return replace(measurement, passage=lane.passage, resume=lane.resume)

    def measure_frames(
        self, observation: Observation, views: Sequence[tuple[Frame, Mask]], trusted: Sequence[bool]
    ) -> Observation:
        """Return `observation`, undecided, measured again from `views` without opening a file.

        Each view is a frame and its mask, with the whole udder even from behind. It is `trusted`
        if a user drew or checked the mask. `Frame.layout` may hold a divider.
        """
        clips = [StoredClip(*view, flag) for view, flag in zip(views, trusted, strict=True)]
        paths = tuple(clip.recording.path for clip in clips)
        request = MeasurementRequest.from_key(replace(observation, files=paths))
        key = {field.name: getattr(observation, field.name) for field in fields(ObservationKey)}
        key["notes"] = ()
        result = build_observation(ObservationKey(**key), self._measure_sides(request, clips))
        return replace(
            result, time=observation.time, method=observation.method, passage=observation.passage
        )

    def _measure_sides(self, request: MeasurementRequest, clips: Sequence[Any]) -> Measurement:
        """Measure each side that `clips` show. The right of two is `Measurement.opposite`."""
        # A lane's passage has its own side, whatever its file is named.
        side = getattr(clips[0], "side", None) if hasattr(clips[0], "is_isolated") else request.side
        sides, view = resolve_sides(clips, side, request.view)
        if request.is_for_dataset and sides[1:]:  # a case is one key
            sides = [None]
        measurements = []
        for side in sides:
            pairs = zip_longest(clips, request.quarters[: len(clips)])
            side_clips = [QuarterClip(clip, side, view, q) for clip, q in pairs] if side else clips
            is_side_view = side and not (view or any(request.quarters))
            measurement = self._measure_clips(request, ObservationClips(side_clips))
            side_view = View(side) if side and is_side_view else view
            measurements.append(replace(measurement, side=side, view=side_view))
            for clip in clips:
                clip.on_frames = lambda frame_count: None
        return replace(measurements[0], opposite=measurements[1] if sides[1:] else None)

    def _measure_lane(
        self, request: MeasurementRequest, pool: Executor, advance: ProgressCallback
    ) -> Measurement:
        splitter = LaneSplitter(
            self.reader.open,
            lambda frames: SegmentedClip(
                frames, self.segmenter, pool, self.workers, lambda n: None
            ),
            partial(self._measure_sides, request),
            advance,
        )
        if len(request.files) == 1 and request.start_frame is None:
            return splitter.measure_file(request.files[0], request.min_cow_count)
        return splitter.measure_sequence(request.files, request.start_frame)

    def _measure_clips(self, request: MeasurementRequest, clips: Sequence[Any]) -> Measurement:
        extractor = self.extractor
        extraction = extractor.extract(clips)
        extraction = replace(extraction, evidence=tuple(map(restore_udder, extraction.evidence)))
        extraction, quality_scores = check_outlines(extraction, clips)
        if self.config.classifier and isinstance(extraction.features, dict):
            # Each side lacks the other's quarters, which a classifier would take as missing.
            items = extraction.features.items()
            features = {name: value for name, value in items if not is_quarter_feature(name)}
            extraction = replace(extraction, features=features)
        first_frame = clips[0].first_frame or clips[0][0][0]
        evidence_frame = extraction.evidence[0].frame if extraction.evidence else first_frame
        recordings = [clip.recording for clip in clips]
        measurement = Measurement(
            replace(extraction, evidence=()),
            first_frame.time,
            sum(map(len, clips)),
            {**evidence_frame.parameters, **quality_scores},
            tuple(InputError(r.path, r.damage) for r in recordings if r.damage),
        )
        if not request.is_for_dataset:
            return replace(measurement, pictures=render_thumbnails(extraction.evidence))
        for clip in clips:
            getattr(clip, "clip", clip).on_frames = lambda frame_count: None
        copy_count = request.copy_count if isinstance(extractor, Augmenting) else 0
        has_background = extraction.features and isinstance(extractor, Controlled)
        images = ((clip.first_frame or clip[0][0]).image for clip in clips)
        return replace(
            measurement,
            copies=extractor.copies(clips, copy_count)
            if copy_count and extraction.features
            else (),
            background=extractor.background(clips) if has_background else {},
            fingerprints=tuple(compute_digest(image.tobytes()) for image in images),
            shape=first_frame.shape,
        )

    def render_attention(
        self, files: Sequence[Path], score: Callable[[Any], Any]
    ) -> tuple[Thumbnail, ...]:
        """Return the attention map of `score` on `files`. The extractor must be `Explaining`."""
        with ThreadPoolExecutor(self.workers) as pool:
            clips = [self._open_clip(path, pool, lambda file_count: None) for path in files]
            return render_thumbnails([self.extractor.explain(clips, score)])
