"""A labeled data set from camera files."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from mastiframe.config.schema import Config
from mastiframe.domain.features import Features, get_feature_kind
from mastiframe.domain.file_names import guess_cow_id
from mastiframe.domain.identity import normalize_farm_id
from mastiframe.domain.milk_tests import MilkTest
from mastiframe.domain.observations import (
    Measurement,
    Observation,
    ObservationKey,
    build_observation,
)
from mastiframe.errors import UsageError
from mastiframe.io.manifest import read_manifest
from mastiframe.modeling.datasets import dataset
from mastiframe.modeling.datasets.dataset import Finding, LabeledDataset, encode_labels
from mastiframe.modeling.datasets.file_labels import DatasetPaths, FileLabels
from mastiframe.pipeline.execution import measure_requests
from mastiframe.pipeline.grouping import group_files
from mastiframe.pipeline.measurement import MeasurementRequest, Measurer
from mastiframe.sdk.protocols import Augmenting

_Case = tuple[Observation, Measurement, MilkTest]


def _split_by_label(keys: Sequence[ObservationKey], labels: FileLabels) -> Iterator[ObservationKey]:
    """Files with different labels are never one observation."""
    for key in keys:
        is_mixed = len({test.positive for test in labels.get_tests(key) if test.file}) > 1
        yield from [replace(key, files=(file,)) for file in key.files] if is_mixed else [key]


def _measure_labeled(
    keys: Sequence[ObservationKey], labels: FileLabels, measurer: Measurer, copy_count: int
) -> Iterator[_Case]:
    """The majority class gets only as many copies as it could need to match the minority."""
    keys = list(filter(labels.get_tests, keys))
    # A dated test is matched again once the camera's time is known.
    classes = [test.positive if (test := labels.find_label(key)) else None for key in keys]
    sizes: Counter[bool | None] = Counter(label for label in classes if label is not None)
    limits = {label: ceil((copy_count + 1) * min(sizes.values()) / n) for label, n in sizes.items()}
    requests = [
        MeasurementRequest.from_key(
            key, is_for_dataset=True, copy_count=min(copy_count, limits.get(label, copy_count))
        )
        for key, label in zip(keys, classes, strict=True)
    ]
    for key, measurement in zip(keys, measure_requests(measurer, requests), strict=True):
        observation = build_observation(key, measurement)
        observation.time = key.time or observation.time
        if (test := labels.find_label(observation)) and test.positive is not None:
            yield observation, measurement, test


def _build_dataset(cases: Sequence[_Case], labels: FileLabels, kind: str | None) -> LabeledDataset:
    observations, measurements, tests = zip(*cases, strict=True)
    rows: list[Mapping[str, float]] = [o.features if o.is_valid else {} for o in observations]
    if not (features := Features.from_rows(rows, kind)).names:
        first = observations[0]
        cause = (*map(str, first.errors), *first.problems, *first.missing, f"It needs {kind}.")[0]
        raise UsageError(f"none of the files could be measured. {first.files[0]}: {cause}")
    files, farms = [o.files[0] for o in observations], list(map(labels.get_farm, observations))
    stated_cows = list(map(labels.get_cow, observations))
    cows = [cow or guess_cow_id(file.stem) for cow, file in zip(stated_cows, files, strict=True)]
    cow_groups = dataset.group_cows(dataset.make_cow_keys(cows, farms))
    fingerprints = [measurement.fingerprints for measurement in measurements]
    links = ((g, key) for g, keys in zip(cow_groups, fingerprints, strict=True) for key in keys)
    groups = dataset.merge_linked_groups(cow_groups, links)
    texts = []
    if count := stated_cows.count(None):
        texts.append(
            f"Nothing names the cow in {count} files, so only those whose names start with the "
            "same number are kept together. If a cow has several, give --manifest."
        )
    if count := sum(get_feature_kind(row) != features.kind for row in rows if row):
        texts.append(f"{count} files are not {features.kind}, as the rest are, and get no score.")
    if count := int(cow_groups.max() - groups.max()):
        texts.append(f"{count} cows repeat another cow's picture, and share her fold.")
    days = np.array([o.time.toordinal() if o.time else np.nan for o in observations])
    background = Features.from_rows([measurement.background for measurement in measurements])
    usable_indices = np.flatnonzero(~np.isnan(features.matrix).all(axis=1))
    origins = [index for index in usable_indices for _ in measurements[index].copies]
    copies = [row for index in usable_indices for row in measurements[index].copies]
    return LabeledDataset(
        groups=groups,
        labels=np.array([test.positive for test in tests], int),
        features=features,
        get_observations=lambda: observations,
        names=list(map(str, files)),
        cows=cows,
        farm_names=farms if any(farms) else (),
        has_cow_id=np.array([cow is not None for cow in stated_cows]),
        list_fingerprints=lambda: fingerprints,
        grades=None if any(t.grade is None for t in tests) else np.array([t.grade for t in tests]),
        farms=encode_labels(list(map(normalize_farm_id, farms))) if any(farms) else None,
        days=None if np.isnan(days).all() else days,
        covariates={
            "picture size": encode_labels([m.shape or (0, 0) for m in measurements]),
            "file type": encode_labels([file.suffix.lower() for file in files]),
        },
        is_table=False,
        copies=Features.from_rows(copies).select_columns(features.names) if copies else None,
        origins=np.array(origins) if copies else None,
        background=background if background.names else None,
        findings=list(map(Finding, texts)),
    )


def load_image_dataset(
    paths: DatasetPaths, config: Config, measurer: Measurer, kind: str | None
) -> LabeledDataset:
    """Measure the labeled files. `kind` is a stored model's feature kind, or None for training."""
    copy_count = config.fit.copies if kind is None else 0
    if copy_count and not isinstance(measurer.extractor, Augmenting):
        raise UsageError(f"{config.extractor['name']} makes no altered copies; set fit.copies=0")
    labels, source = FileLabels(paths, config), paths.sheet or paths.directories[0]
    classes = [test.positive for test in labels.tests if test.positive is not None]
    dataset.check_classes(np.array(classes), source)
    stated = paths.manifest and read_manifest(paths.manifest, config.sheet)
    manifest = stated or labels.make_manifest()
    keys = group_files(labels.files, manifest, measurer.reader, measurer.join_interval)
    labels.index_cows(keys)
    split_keys = list(_split_by_label(keys, labels))
    if not (cases := list(_measure_labeled(split_keys, labels, measurer, copy_count))):
        raise UsageError(
            f"no file has a label in {source}; name files as 1234_left.jpg, give --manifest, or "
            "add a file column, and see data.match_days"
        )
    for error in (errors := [error for observation, _, _ in cases for error in observation.errors]):
        logging.getLogger("mastiframe").error("%s", error)
    result = _build_dataset(cases, labels, kind)
    dataset.check_classes(result.labels, source)
    labeled_files, texts = {observation.files for observation, _, _ in cases}, []
    if unlabeled := [key.files[0] for key in split_keys if key.files not in labeled_files]:
        texts += [f"Set aside {len(unlabeled)} observations with no label, such as {unlabeled[0]}."]
    matched = {id(test) for key in split_keys for test in labels.get_tests(key)}
    if cows := list(dict.fromkeys(test.cow for test in labels.tests if id(test) not in matched)):
        texts += [f"{len(cows)} cows in the sheet have no file, such as {', '.join(cows[:5])}."]
    counts = {"set_aside": len(unlabeled), "unreadable": len(errors)}
    return replace(result, counts=counts, findings=[*result.findings, *map(Finding, texts)])
