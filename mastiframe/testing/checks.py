"""The conformance checks. Each takes a `Subject` and an empty directory."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import mastiframe
from mastiframe.config.plugin_loading import PROJECT_NAME, get_plugin_manager
from mastiframe.config.registry import create_component
from mastiframe.domain.features import Features
from mastiframe.domain.frames import UDDER, Frame, Mask
from mastiframe.domain.history import History
from mastiframe.domain.observations import Observation, Verdict
from mastiframe.errors import InputError
from mastiframe.io.images import convert_to_gray
from mastiframe.io.tables import Sheet
from mastiframe.io.writers import write_files
from mastiframe.modeling.datasets.training_set import TrainingSet
from mastiframe.pipeline import model_store
from mastiframe.pipeline.classifier import store
from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.sdk import Timeline
from mastiframe.sdk.protocols import HistoryExtractor, Learner, RowExtractor, RowSource, Stored
from mastiframe.testing import identifier_checks
from mastiframe.testing.subject import Subject
from mastiframe.testing.synthetic_frames import InMemoryClip, make_scene, write_annotated_frame
lazy from mastiframe.modeling.classification.trainer import ClassifierTrainer

_COLUMNS = ("a", "b", "c", "d")
_BRIEF_TRAINING = ("train.steps=2", "train.batch_size=2", "train.crop=[64,64]", "data.simulated=0")


def _is_equal_array(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def check_source_reads_sample(subject: Subject, directory: Path) -> None:
    sample = subject.require_sample()
    if isinstance(source := subject.build_component(), RowSource):
        assert len(sheet := source.read(sample, {})), "the sample has no rows"
        assert {len(cells) for cells in sheet.columns.values()} == {len(sheet)}
        return
    recording = RecordingReader(subject.config.source).open(sample)
    image = (frame := recording[0]).image.copy()
    assert frame.path == sample, "`Frame.path` is not the sample"
    for other in (recording, RecordingReader(subject.config.source).open(sample)):
        assert _is_equal_array(image, other[0].image), "two reads differ"
    assert recording[-1].index == len(recording) - 1
    if frame.celsius is not None:
        assert (frame.celsius.dtype, frame.celsius.ndim) == (np.float32, 2)
        assert -50 < np.nanmedian(frame.celsius) < 70, "`Frame.celsius` is implausible in °C"
    assert frame.picture is None or frame.picture.dtype == np.uint8


def _collect_read_errors(subject: Subject, path: Path) -> set[str]:
    """Return every error that the source raises or reports for the file at `path`."""
    try:
        if isinstance(source := subject.build_component(), RowSource):
            source.read(path, {})
            return set()
        recording = RecordingReader(subject.config.source).open(path)
        return set(filter(None, [*(frame.problem for frame in recording), recording.damage]))
    except InputError as error:
        assert error.path == path and error.cause, "an InputError needs the file and a cause"
        return {error.cause}


def check_source_rejects_damage(subject: Subject, directory: Path) -> None:
    damaged = {"random bytes": np.random.default_rng(0).bytes(500)}
    sample_errors = _collect_read_errors(subject, subject.sample) if subject.sample else set()
    if subject.sample:
        content = subject.sample.read_bytes()
        # Not at 50 %, which can be a boundary between two frames.
        damaged["47 % of its sample"] = content[: len(content) * 47 // 100]
        damaged["the first bytes of its sample"] = content[: min(12, len(content) // 4)]
    for index, (description, data) in enumerate(damaged.items()):
        path = directory / f"damaged{index}{subject.sample.suffix if subject.sample else ''}"
        path.write_bytes(data)
        errors = _collect_read_errors(subject, path) - sample_errors
        # A prefix of a text table is a valid table.
        if index == 0 or not isinstance(subject.build_component(), RowSource):
            assert errors, f"{description} gave no InputError, `damage` or frame `problem`"
    subject.require_sample()


def check_segmenter_masks(subject: Subject, directory: Path) -> None:
    model, segmenter = None, create_component("segmenter", subject.config.segmenter)
    if isinstance(segmenter, Learner) and segmenter.shipped is None:
        for seed in range(4):
            write_annotated_frame(directory / "data", f"{seed}_left", *make_scene(seed=seed))
        overrides = [*_BRIEF_TRAINING, *subject.all_overrides]
        model = mastiframe.train(directory / "data", directory / "model", overrides=overrides)
    segmenter = model_store.load_segmenter(subject.config, model)
    frame, mask = make_scene(75, 101)
    views = [make_scene(), (frame, mask), (Frame(picture=convert_to_gray(frame, (15, 45))), mask)]
    views.append((Frame(np.where(mask == UDDER, np.nan, frame.image).astype(np.float32)), mask))
    frames = [write_annotated_frame(directory, str(i), *view) for i, view in enumerate(views)]
    images = [frame.image.copy() for frame in frames]
    masks = segmenter.segment(frames)
    assert isinstance(segmenter.trusted, bool) and len(masks) == len(frames)
    for frame, image, mask in zip(frames, images, masks, strict=True):
        assert _is_equal_array(frame.image, image), "a frame was changed"
        assert (mask.shape, mask.dtype) == (frame.shape, np.uint8)
        assert mask.max() <= UDDER, "a mask holds only 0, 1 and 2"
    reloaded_masks = model_store.load_segmenter(subject.config, model).segment(frames[1:2])
    assert np.array_equal(reloaded_masks[0], masks[1]), "a mask depends on the batch or the load"


def _extract_rows(extractor: RowExtractor, rows: slice) -> Features:
    columns = {"a": ["1.5", "", "7"][rows], "b": ["x", "y", "x"][rows]}
    sheet = Sheet(Path("table.csv"), columns, [2, 3, 4][rows], separator=",")
    return Features.from_columns(extractor.extract_rows(sheet, ["a", "b"]), len(sheet))


def _extract_frame(extractor: Any, frame: Frame, mask: Mask) -> dict[str, float]:
    return dict(extractor.extract([InMemoryClip([(frame, mask)])]).features.items())


def _extract_history(extractor: HistoryExtractor, values: Any) -> Features:
    """`values` has one row per cow and one column per day."""
    cows, days = np.indices(values.shape).reshape(2, -1)
    timeline = Timeline(series=cows, days=days.astype(float), herds=0 * cows)
    columns = extractor.extract_history({"a": values.ravel()}, timeline)
    return Features.from_columns(columns, values.size)


def _check_history_features(extractor: HistoryExtractor) -> None:
    values = np.random.default_rng(0).normal(size=(12, 40))
    features = _extract_history(extractor, values.copy())
    assert len(features.matrix) == values.size and features.names, "each row needs features"
    values[:, 30:] += 5
    changed = _extract_history(extractor, values).select_columns(features.names)
    before, after = (matrix.reshape(12, 40, -1) for matrix in (features.matrix, changed))
    assert _is_equal_array(before[:, :30], after[:, :30]), "a row's features depend on later days"
    assert not _is_equal_array(before, after), "the features ignore the readings"


def check_extractor_features(subject: Subject, directory: Path) -> None:
    if isinstance(extractor := subject.build_component(), HistoryExtractor):
        _check_history_features(extractor)
        return
    if isinstance(extractor, RowExtractor):
        table, last_row = _extract_rows(extractor, slice(3)), _extract_rows(extractor, slice(2, 3))
        assert len(table.matrix) == 3 and table.names, "each row needs features"
        is_same = _is_equal_array(table.matrix[2:], last_row.select_columns(table.names))
        assert is_same, "a row's features depend on other rows, which would leak across folds"
        return
    frame, mask = make_scene()
    features = _extract_frame(extractor, frame, mask)
    assert features and np.isfinite(list(features.values())).all()
    assert all(abs(features[name]) < 45 for name in features if name.endswith("_c")), "_c means °C"
    assert np.array_equal(frame.image, make_scene()[0].image), "the frame was changed"
    if isinstance(extractor, Stored):
        extractor.save(directory)
        extractor = subject.build_component(directory)
    assert _extract_frame(extractor, frame, mask) == features
    frame, mask = make_scene(120, 150, seed=1)
    other_features = _extract_frame(extractor, Frame(frame.image - np.float32(2)), mask)
    assert other_features != features, "another cow has the same features"


def check_extractor_empty_input(subject: Subject, directory: Path) -> None:
    if isinstance(extractor := subject.build_component(), HistoryExtractor):
        features = _extract_history(extractor, np.full((2, 3), np.nan))
        assert np.isnan(features.matrix).all(), "a feature has a value, but no reading has"
        return
    if isinstance(extractor, RowExtractor):
        assert not len(_extract_rows(extractor, slice(0)).matrix)
        return
    radiometric, mask = make_scene()
    for frame in (radiometric, Frame(picture=convert_to_gray(radiometric, (15, 45)))):
        result = extractor.extract([InMemoryClip([(frame, 0 * mask)])])
        assert np.isfinite(list(result.features.values())).all()
        assert result.features or result.missing or result.problems, "no features, and no reason"
        spurious = {"eye_c", "udder_c", "delta_c"} & set(result.features)
        assert not spurious or "masks" not in subject.component.needs, f"{spurious} of no pixels"


def check_classifier_round_trip(subject: Subject, directory: Path) -> None:
    labels, config = (np.arange(180) % 3 == 0).astype(int), subject.config
    rows = np.random.default_rng(0).normal(size=(180, len(_COLUMNS))) + 2 * labels[:, None]
    inputs = TrainingSet(rows[:120], labels[:120], np.arange(120)), Features(_COLUMNS, rows)
    fitted, refitted = (ClassifierTrainer(config).fit(*inputs) for _ in range(2))
    scores = fitted.score_features(inputs[1])[0]
    assert scores.shape == (180,) and np.isfinite(scores).all()
    positive, negative = (scores[120:][labels[120:] == label] for label in (1, 0))
    assert (positive[:, None] > negative).mean() > 0.75, "a higher score must mean mastitis"
    assert np.allclose(refitted.score_features(inputs[1])[0], scores), "the seed is ignored"
    write_files(directory, store.serialize_classifier(fitted, config))
    assert np.allclose(
        store.load_classifier(directory, config).score_features(inputs[1])[0], scores
    )


def check_rule_decisions(subject: Subject, directory: Path) -> None:
    rule, time, observations = subject.build_component(), datetime(2027, 3, 14, 6), []
    for cow, side in product(range(30), ("left", "right")):
        features = {"eye_c": 37.0, "udder_c": 37 + cow / 10, "delta_c": cow / 10}
        observations.append(Observation(str(cow), side, time, features=features, score=cow / 30))
    original = deepcopy(observations)
    decisions = list(rule.decide(observations, History()))
    assert len(decisions) == len(observations)
    assert all(Verdict(item.verdict) and item.reason for item in filter(None, decisions))
    assert observations == original, "a rule must not change its arguments"
    assert list(rule.decide(observations, History())) == decisions
    assert not list(rule.decide([], History()))
    if subject.component.score_only:
        flags = rule.flags(np.array([observation.score for observation in observations]))
        expected = [Verdict.SUSPECT if flag else Verdict.NORMAL for flag in flags]
        assert [item and item.verdict for item in decisions] == expected, "`flags` disagrees"


def check_rule_empty_input(subject: Subject, directory: Path) -> None:
    blank = Observation("1")
    observations = [blank, replace(blank, side="left"), replace(blank, side="right")]
    decisions = list(subject.build_component().decide(observations, History()))
    assert len(decisions) == len(observations)
    assert all(decision.verdict != Verdict.NORMAL for decision in filter(None, decisions))


def check_simulator_seed(subject: Subject, directory: Path) -> None:
    simulator = create_component("simulator", {"name": subject.component.name})
    (frame, mask), other, repeat = (deepcopy(simulator.outlined_frame(seed)) for seed in (1, 2, 1))
    assert (mask.shape, mask.dtype) == (frame.shape, np.uint8)
    assert _is_equal_array(frame.image, repeat[0].image) and _is_equal_array(mask, repeat[1])
    assert not _is_equal_array(frame.image, other[0].image), "the seed is ignored"


def check_hooks(package: str, directory: Path) -> None:
    """Check the entry points of `package`, since what fails to register has no other check."""
    manager = get_plugin_manager()
    for entry in entry_points(group=PROJECT_NAME):
        if entry.dist and entry.dist.name == package:
            plugin = manager.get_plugin(f"{package}:{entry.name}")
            assert plugin is not None, f"{entry.name} was skipped; see `mastiframe plugins`"
            assert list(manager.find_hook_errors(plugin)) == []


# The inner keys are test ids, which plugins name in `expected_failures`.
CHECKS: dict[str, dict[str, Callable[[Subject, Path], None]]] = {
    "source": {
        "reads_its_sample": check_source_reads_sample,
        "refuses_damaged_files": check_source_rejects_damage,
    },
    "segmenter": {"gives_a_steady_mask_for_each_frame": check_segmenter_masks},
    "extractor": {
        "gives_steady_features": check_extractor_features,
        "says_why_with_an_empty_region": check_extractor_empty_input,
    },
    "classifier": {"learns_and_is_stored": check_classifier_round_trip},
    "rule": {
        "answers_each_observation": check_rule_decisions,
        "never_calls_the_unmeasured_normal": check_rule_empty_input,
    },
    "identifier": {
        "names_cows_consistently": identifier_checks.check_identifier_names,
        "names_no_cow_without_evidence": identifier_checks.check_identifier_without_evidence,
    },
    "simulator": {"draws_the_same_frame_for_a_seed": check_simulator_seed},
}
CHECKS.update(
    network=CHECKS["segmenter"], selector=CHECKS["classifier"], sampler=CHECKS["classifier"]
)
