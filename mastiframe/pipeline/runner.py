"""Runs the stages in order. This module refers to no method by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from itertools import islice
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

from mastiframe.config import compatibility
from mastiframe.config.registry import create_components
from mastiframe.config.schema import Config
from mastiframe.domain import observations as domain
from mastiframe.domain.features import Features, get_feature_kind
from mastiframe.domain.frames import Frame, Mask
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Measurement, Observation, ObservationKey, Verdict
from mastiframe.domain.passages import ResumePoint, TagReport
from mastiframe.errors import UsageError
from mastiframe.io.manifest import ManifestEntry
from mastiframe.pipeline import grouping, identification, model_store
from mastiframe.pipeline.classifier import store
from mastiframe.pipeline.classifier.fitted import FittedClassifier, round_to_grades
from mastiframe.pipeline.execution import ProgressListener, measure_requests
from mastiframe.pipeline.lane.sequences import join_sequences, make_part_keys
from mastiframe.pipeline.measurement import MeasurementRequest, Measurer
from mastiframe.sdk.identifiers import IdentityInputs
from mastiframe.sdk.protocols import Explaining, Rule

# A longer feature row is of no use to a reader, and is dropped once it has been scored.
_MAX_KEPT_FEATURES = 64
_MAX_ATTENTION_MAPS = 20
_UNKNOWN_MILKING_WARNING = (
    "The camera's clock contradicts the manifest's day, so her milking is unknown. "
    "State the time of day in the manifest."
)


def attach_score(
    observation: Observation, score: float, warning: str | None, fitted: FittedClassifier
) -> Observation:
    """Return `observation` with `score` and the caution `warning`, or with why it has no score."""
    row = observation.features
    items = row.items() if len(row) <= _MAX_KEPT_FEATURES else ()
    features = {name: value for name, value in items if not isnan(value)}
    if row and (kind := get_feature_kind(row)) != fitted.kind:
        problem = (
            f"The model was trained on {fitted.kind}, and this file holds {kind}; "
            "give the same kind, or state a picture's scale with source.range_c."
        )
        return replace(observation, features=features, problems=(*observation.problems, problem))
    if isnan(score):
        missing = observation.missing or ("Nothing that the model needs was measured.",)
        return replace(observation, features=features, missing=missing)
    if fitted.graded:
        features["predicted_grade"] = int(round_to_grades(score))
    cautions = (*observation.cautions, *filter(None, [warning]))
    return replace(observation, features=features, score=float(score), cautions=cautions)


def _resolve_times(keys: Sequence[ObservationKey], observations: Sequence[Observation]) -> None:
    """Replace in place each camera time that contradicts the manifest's day."""
    corrected = []
    for key, observation in zip(keys, observations, strict=True):
        time = observation.time
        if type(key.time) is date and isinstance(time, datetime) and time.date() != key.time:
            note = f"The camera's clock says {time.date()}; the manifest's day is used."
            observation.time, observation.notes = key.time, (*observation.notes, note)
            corrected.append(observation)
    days = {(o.cow_key.farm, o.time.date()) for o in observations if isinstance(o.time, datetime)}
    for observation in corrected:
        if (observation.cow_key.farm, observation.time) in days:
            observation.context_warnings += (_UNKNOWN_MILKING_WARNING,)


def compute_classifier_margins(fitted: FittedClassifier, names: tuple[str, ...], rows: Any) -> Any:
    """Return the margin of each of `rows`, a matrix whose columns are `names`."""
    return fitted.compute_margins(Features(names, rows).select_columns(fitted.names))


def _make_request(key: ObservationKey) -> MeasurementRequest:
    """A file named after one cow is split only if it clearly shows a queue of them."""
    is_named_file = key.identity_source == IdentitySource.FILE_NAME and len(key.files) == 1
    min_cow_count = 3 if is_named_file else 0 if key.is_known else 2
    return MeasurementRequest.from_key(
        key, min_cow_count=min_cow_count, start_frame=key.start_frame
    )


def _build_observations(key: ObservationKey, measurement: Measurement) -> list[Observation]:
    if measurement.parts is None:
        return domain.build_observations(key, measurement)
    return list(map(domain.build_observation, make_part_keys(measurement.parts), measurement.parts))


class KeyResult(NamedTuple):
    observations: list[Observation]
    """Any number for a lane recording or a table."""
    resume: ResumePoint | None = None


class Pipeline:
    """The components that `config` names. `model` is a model directory."""

    def __init__(self, config: Config, model: Path | None = None) -> None:
        compatibility.check_compatibility(config)
        self.config, self.fitted = config, None
        self.rules: dict[str, Rule] = create_components("rule", config.rule)
        self.identifiers = list(create_components("identifier", config.identifier).values())
        if compatibility.is_classifier_used(config):
            if model is None or not model_store.is_pipeline(model):
                raise UsageError(
                    f"the classifier {config.classifier['name']} has not been trained; run "
                    "`mastiframe train` on labelled data, and give its directory with --model"
                )
            self.fitted = store.load_classifier(model, config)
        self.measurer = None if compatibility.has_row_source(config) else Measurer(config, model)

    def require_measurer(self) -> Measurer:
        """Return `measurer`. Raise `UsageError` for a table model, which `table_screening` runs."""
        if self.measurer is None:
            raise UsageError("this reads camera files, not a table's rows; use `mastiframe screen`")
        return self.measurer

    def group_files(
        self, files: Sequence[Path], manifest: Mapping[str, ManifestEntry] | None = None
    ) -> list[ObservationKey]:
        """Return one key per cow, side and visit, or per lane recording."""
        measurer = self.require_measurer()
        reader, interval = measurer.reader, measurer.join_interval
        keys = grouping.group_files(files, manifest, reader, interval, self.identifiers)
        return join_sequences(keys, reader)

    def reload_outlines(self) -> None:
        """Discard the outlines that were cached by file name."""
        if self.measurer:
            self.measurer.reload_outlines()

    def measure_keys(
        self, keys: Sequence[ObservationKey], on_progress: ProgressListener | None = None
    ) -> list[KeyResult]:
        """Run every stage but the rules, which `decide_verdicts` applies, on each of `keys`."""
        requests = list(map(_make_request, keys))
        measurements = list(measure_requests(self.require_measurer(), requests, on_progress))
        groups = list(map(_build_observations, keys, measurements, strict=True))
        observations = [observation for group in groups for observation in group]
        _resolve_times(
            [key for key, group in zip(keys, groups, strict=True) for _ in group], observations
        )
        observations = grouping.drop_resolved_warnings(map(domain.add_clock_warning, observations))
        if self.fitted:
            rows = Features.from_rows([o.features for o in observations], self.fitted.kind)
            observations = self.score_rows(observations, rows)
        remaining = iter(observations)
        return [
            KeyResult(list(islice(remaining, len(group))), measurement.resume)
            for group, measurement in zip(groups, measurements, strict=True)
        ]

    def measure_observations(self, keys: Sequence[ObservationKey]) -> list[Observation]:
        """Return the observations of `measure_keys`."""
        return [o for result in self.measure_keys(keys) for o in result.observations]

    def measure_frames(
        self, observation: Observation, views: Sequence[tuple[Frame, Mask]], trusted: Sequence[bool]
    ) -> Observation:
        """Like `Measurer.measure_frames`, with the classifier's score."""
        result = self.require_measurer().measure_frames(observation, views, trusted)
        if self.fitted:
            features = Features.from_rows([result.features], self.fitted.kind)
            [result] = self.score_rows([result], features)
        return result

    def identify_passages(
        self, observations: Sequence[Observation], inputs: IdentityInputs
    ) -> tuple[list[Observation], TagReport | None]:
        """Return `observations` with the names that a tag reader's log gives, and its report."""
        return identification.identify_passages(self.identifiers, observations, inputs)

    def score_rows(self, observations: list[Observation], features: Features) -> list[Observation]:
        """Return `observations` with the classifier's scores of `features`, if there is one."""
        if self.fitted is None:
            return observations
        scores, warnings = self.fitted.score_features(features)
        return [
            attach_score(observation, scores[index], warnings.get(index), self.fitted)
            for index, observation in enumerate(observations)
        ]

    def add_attention_maps(self, decided: Sequence[Observation]) -> None:
        """Append an attention map to the `pictures` of the first suspects, if the model has one."""
        measurer = self.measurer
        suspects = [o for o in decided if o.verdict == Verdict.SUSPECT and o.score is not None]
        # A passage's files show other cows too.
        suspects = [o for o in suspects if not o.passage or o.passage.is_whole_file]
        if suspects and self.fitted and measurer and isinstance(measurer.extractor, Explaining):
            # Scoring has dropped long rows, and with them the order of the extractor's columns.
            [sample] = measure_requests(measurer, [MeasurementRequest(suspects[0].files)])
            names = tuple(sample.extraction.features)
            score = partial(compute_classifier_margins, self.fitted, names)
            for observation in suspects[:_MAX_ATTENTION_MAPS]:
                observation.pictures += measurer.render_attention(observation.files, score)
