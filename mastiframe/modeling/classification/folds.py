"""Cross-validation splits. No group is in both the training and the test set of a split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from mastiframe.config.schema import Config
from mastiframe.domain.annotations import parse_split_name
from mastiframe.domain.identity import normalize_cow_id
from mastiframe.errors import InputError, UsageError
from mastiframe.io.tables import Sheet, read_table
from mastiframe.io.tables.row_keys import RowKeys
from mastiframe.io.writers import format_csv_columns, unescape_csv_formula
from mastiframe.modeling.datasets.dataset import LabeledDataset, encode_labels, make_cow_keys
from mastiframe.modeling.datasets.id_columns import list_fold_columns
from mastiframe.modeling.datasets.training_set import BoolMask, Indices, assign_group_folds

UNTESTED = -1
_MAX_REPEATED_CASE_COUNT = 20_000


@dataclass(frozen=True)
class Folds:
    indices: Indices
    """Shape (repeats, cases): the fold in which a case is tested, from 0, or `UNTESTED`."""
    groups: Indices
    is_trainable: BoolMask

    def __iter__(self) -> Iterator[tuple[int, BoolMask, BoolMask]]:
        """Yield each split's repeat index, training mask and test mask."""
        for repeat, indices in enumerate(self.indices):
            for fold in np.unique(indices[indices != UNTESTED]):
                test = indices == fold
                yield repeat, self.is_trainable & ~np.isin(self.groups, self.groups[test]), test

    @property
    def first_repeat(self) -> Folds:
        return replace(self, indices=self.indices[:1])

    def restrict_tests(self, mask: BoolMask) -> Folds:
        return replace(self, indices=np.where(mask, self.indices, UNTESTED))


def make_cow_folds(dataset: LabeledDataset, fold_count: int, repeat_count: int, seed: int) -> Folds:
    """Stratify by grade, or else by label. The folds do not depend on the features."""
    strata = dataset.labels if dataset.grades is None else dataset.grades
    generators = (np.random.default_rng([seed, repeat]) for repeat in range(repeat_count))
    indices = [assign_group_folds(dataset.groups, strata, fold_count, rng) for rng in generators]
    return Folds(np.array(indices), dataset.groups, np.ones(len(dataset), bool))


def _check_cow_counts(dataset: LabeledDataset, fold_count: int) -> None:
    for class_name, count in zip(("healthy", "mastitic"), dataset.class_group_counts, strict=True):
        if count < fold_count:
            raise UsageError(
                f"there are too few cows: {count} {class_name} for {fold_count} folds; add cows"
                + (f", or set folds.count={count}" if count > 2 else "")
            )


def _parse_fold_column(sheet: Sheet, column: str) -> Indices:
    """Return each row's fold index. The cells are names or numbers, or else `train` and `test`."""
    if column.startswith("repeat"):  # as in `folds.csv`
        return np.nan_to_num(sheet.parse_numbers(column)).astype(np.intp) - 1
    splits = sheet.convert_cells(column, parse_split_name)
    if "train" in splits:
        return np.where(np.array(splits) == ("test" if "test" in splits else "val"), 0, UNTESTED)
    names = sheet.convert_cells(column, lambda cell: normalize_cow_id(cell).zfill(9) * bool(cell))
    return encode_labels(["", *names])[1:] - 1


def _read_fold_indices(path: Path, dataset: LabeledDataset, config: Config) -> Indices:
    """Rows are matched by cow, or else by file name, or else by their line in the table."""
    sheet = read_table(path, options=config.sheet)
    if not (columns := list_fold_columns(sheet)):
        raise InputError(path, "has no column named fold, split or repeat_1; see folds.file")
    row_keys, names = RowKeys(sheet, config.data), dataset.names
    keys: list[Any] = [f"line {line}" for line in sheet.lines]
    case_keys: Sequence[Any] = names
    if cow_column := row_keys.cow_column or (sheet.find_column("repeat_1") and "cow"):
        names, cows = dataset.cows, sheet.parse_cow_ids(cow_column)
        farms = row_keys.farms if dataset.farm_names and any(row_keys.farms) else ()
        keys = make_cow_keys(*(list(map(unescape_csv_formula, cells)) for cells in (cows, farms)))
        case_keys = dataset.cow_keys if farms else make_cow_keys(dataset.cows)
    elif file_column := sheet.find_column("file"):
        keys = [PureWindowsPath(cell).stem for cell in sheet.get_cells(file_column)]
        case_keys = [Path(name).stem for name in names]
    frame = pd.DataFrame({column: _parse_fold_column(sheet, column) for column in columns})
    is_assigned = pd.DataFrame({column: sheet.get_cells(column) for column in columns}) != ""
    assignments = frame.where(is_assigned).groupby(pd.Series(keys))
    if (is_divided := (assignments.transform("nunique") > 1).any(axis=1)).any():
        cause = "this cow is in several folds, which would leak; give her one, or remove folds.file"
        raise sheet.make_row_error(int(is_divided.argmax()), cause)
    stored = assignments.last().fillna(UNTESTED)
    if (rows := stored.index.get_indexer(pd.Series(case_keys))).min() < 0:
        raise InputError(path, f"has no fold for {names[rows.argmin()]}; remove folds.file")
    indices = stored.to_numpy(np.intp)[rows].T
    if (indices.max(axis=1) == UNTESTED).any():
        raise InputError(path, "puts no labeled cow into a test fold; remove folds.file")
    return indices


def _mark_latest_cases(dataset: LabeledDataset, test_share: float) -> BoolMask:
    if dataset.days is None or np.isnan(dataset.days).any():
        raise UsageError("folds.kind=time needs a date for every observation; see data.time")
    is_latest = dataset.days >= np.quantile(dataset.days, 1 - test_share, method="higher")
    if is_latest.all():
        raise UsageError("folds.kind=time needs earlier days to train on; lower folds.test_share")
    return is_latest


def make_folds(dataset: LabeledDataset, config: Config) -> Folds:
    """Return the folds of `config.folds`. Raise `UsageError` if `dataset` allows none."""
    settings, seed = config.folds, config.seed
    is_repeated = settings.kind == "cow" and len(dataset) <= _MAX_REPEATED_CASE_COUNT
    fold_count = round(1 / settings.test_share) if settings.kind == "holdout" else settings.count
    folds = make_cow_folds(dataset, fold_count, settings.repeats or (3 if is_repeated else 1), seed)
    if settings.kind == "farm":
        if dataset.farms is None or not dataset.farms.any():
            raise UsageError("folds.kind=farm needs a column with two or more farms; see data.farm")
        return replace(folds, indices=dataset.farms[None])
    if settings.file is not None:
        folds = replace(
            folds, indices=_read_fold_indices(Path(str(settings.file)), dataset, config)
        )
    else:
        _check_cow_counts(dataset, fold_count)
    if settings.kind == "time":
        is_latest = _mark_latest_cases(dataset, settings.test_share)
        return replace(folds.restrict_tests(is_latest), is_trainable=~is_latest)
    return folds.restrict_tests(folds.indices == 0) if settings.kind == "holdout" else folds


def format_folds_csv(folds: Folds, dataset: LabeledDataset) -> str:
    """Return `folds.csv`: each cow's fold from 1 in each repeat, or 0 if she is not tested."""
    repeats = {f"repeat_{number}": row + 1 for number, row in enumerate(folds.indices, 1)}
    farms = {"farm": dataset.farm_names} if dataset.farm_names else {}
    frame = pd.DataFrame({"cow": dataset.cows, **repeats, **farms})
    functions = {name: "max" if name in repeats else "first" for name in frame}
    return format_csv_columns(dict(frame.groupby(encode_labels(dataset.cow_keys)).agg(functions)))
