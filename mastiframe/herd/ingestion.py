"""From a pipeline's measurements to a herd file."""

import json
import logging
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from mastiframe.config.registry import STAGES
from mastiframe.domain.observations import Observation, ObservationKey
from mastiframe.domain.passages import ResumePoint, TagReport
from mastiframe.herd.captures import Capture, hash_capture
from mastiframe.herd.continuation import plan_continued_visits
from mastiframe.herd.deduplication import MeasuredObservation
from mastiframe.herd.passages import adopt_stored_captures
from mastiframe.herd.service import Herd, Setup
from mastiframe.herd.snapshot import HerdSnapshot, load_snapshot
from mastiframe.io.cache import compute_digest
from mastiframe.io.paths import list_files
from mastiframe.pipeline import model_store
from mastiframe.pipeline.execution import ProgressListener
from mastiframe.pipeline.runner import Pipeline
from mastiframe.sdk.identifiers import IdentityInputs

# These say where a stage finds its inputs or runs, and do not change what it measures.
_LOCATION_KEYS = ("folder", "device")
# Notes and reports. The settings of a model's `config.yaml` are digested from the run's config.
_TEXT_SUFFIXES = (".md", ".csv", ".txt", ".html", ".log", ".yaml")

log = logging.getLogger("mastiframe")


def create_setup(pipeline: Pipeline) -> Setup:
    """Return the rules, settings and method digest of `pipeline`."""
    config, measurer = pipeline.config, pipeline.require_measurer()
    directory = measurer.model
    if not model_store.is_pipeline(directory):
        directory = model_store.find_segmenter_directory(measurer.segmenter, config, directory)
    return compute_setup(pipeline, directory)


def compute_setup(pipeline: Pipeline, directory: Path | None) -> Setup:
    """Return the setup of `pipeline`, whose trained stages are stored in `directory`."""
    config, paths = pipeline.config, list_files(directory) if directory else []
    stages = [
        {key: value for key, value in (section or {}).items() if key not in _LOCATION_KEYS}
        for section in (config.segmenter, config.extractor, config.classifier)
    ]
    digests = (hash_capture(path).digest for path in paths if path.suffix not in _TEXT_SUFFIXES)
    method = compute_digest(json.dumps(stages, sort_keys=True), *digests)
    return Setup(pipeline.rules, config.to_dict(*STAGES, "model"), method[:12], pipeline)


class MeasuredKey(NamedTuple):
    observations: list[MeasuredObservation]
    resume: ResumePoint | None


def measure_keys(
    pipeline: Pipeline, keys: Sequence[ObservationKey], on_progress: ProgressListener | None = None
) -> list[MeasuredKey]:
    """Return the observations of each of `keys`, with the captures that identify them."""
    # Digests come first: a file that grows meanwhile is then recognized as unfinished.
    captures = {path: hash_capture(path) for key in keys for path in key.files}

    def attach_captures(observation: Observation) -> MeasuredObservation:
        if (passage := observation.passage) and not passage.is_whole_file:
            return observation, [Capture(passage.frame_id, captures[observation.files[0]].path, 0)]
        return observation, [captures[path] for path in observation.files]

    results = pipeline.measure_keys(keys, on_progress)
    return [MeasuredKey(list(map(attach_captures, r.observations)), r.resume) for r in results]


def _continue_stored_visits(
    pipeline: Pipeline, herd: Herd, measured: list[MeasuredObservation]
) -> list[MeasuredObservation]:
    """Measure each observation again with the files that an earlier run stored of its visit."""
    span = timedelta(minutes=herd.config.join_minutes)
    with herd.open_transaction() as db:
        plans = plan_continued_visits(db, measured, span, pipeline.group_files)
    results = measure_keys(pipeline, list(plans.values())) if plans else []
    for index, result in zip(plans, results, strict=True):
        for joined in result.observations:
            # The earlier files' outlines may be in another run's `segmenter.folder`.
            if joined[0].frames and joined[0].side == measured[index][0].side:
                measured[index] = joined
    return measured


def measure_run(
    pipeline: Pipeline,
    herd: Herd,
    keys: Sequence[ObservationKey],
    inputs: IdentityInputs,
    on_progress: ProgressListener | None = None,
) -> tuple[list[MeasuredObservation], TagReport | None]:
    """Return the observations of `keys`, named and ready to store, and how tag reads matched."""
    pairs = [pair for key in measure_keys(pipeline, keys, on_progress) for pair in key.observations]
    with herd.open_transaction() as db:
        pairs = adopt_stored_captures(db, pairs)
    pairs = _continue_stored_visits(pipeline, herd, pairs)
    observations, report = pipeline.identify_passages([pair[0] for pair in pairs], inputs)
    return list(zip(observations, (pair[1] for pair in pairs), strict=True)), report


def ingest_observations(
    pipeline: Pipeline, planned: Sequence[ObservationKey], path: Path, inputs: IdentityInputs
) -> tuple[list[Observation], HerdSnapshot, TagReport | None]:
    setup = create_setup(pipeline)
    with Herd(path, pipeline.config, create=True) as herd:
        measured, tag_report = measure_run(pipeline, herd, planned, inputs)
        result = herd.add_observations(measured, setup)
        if result.duplicate_count:
            log.info(
                "%s already held %d of these observations, and keeps their stored measurements"
                + ("" if herd.config.herd.replace else "; herd.replace=true stores the new ones"),
                path,
                result.duplicate_count,
            )
        observations, snapshot = load_snapshot(herd, result.observations, result.window)
    # The files of other stored observations may be gone.
    present = {file.absolute() for plan in planned for file in plan.files}
    available = [record for record in observations if present.issuperset(record.files)]
    pipeline.add_attention_maps([record for record in available if record.method == setup.method])
    return observations, snapshot, tag_report
