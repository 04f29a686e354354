"""A labeled data set, from a table or from camera files, and the grouping of its cases."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.features import Features
from mastiframe.domain.identity import CowKey, make_cow_key
from mastiframe.domain.observations import Observation
from mastiframe.errors import UsageError
from mastiframe.modeling.datasets.training_set import BoolMask, Indices, TrainingSet


class Finding(NamedTuple):
    """One result of the audit."""

    text: str
    is_leak: bool = False
    """Whether it invalidates the metrics."""
    columns: Sequence[str] = ()
    """The table columns that encode the label."""


class CaseWindows(NamedTuple):
    """How each row relates to the clinical cases."""

    cases: Indices
    """The index of the case within whose horizon the row lies, or -1."""
    lead_days: NDArray[np.float64]
    """The days until the cow's next case."""
    cow_days: NDArray[np.float64]
    """Equal for the rows of one cow and day."""
    case_count: int

    def select_rows(self, rows: Indices) -> "CaseWindows":
        return CaseWindows(
            self.cases[rows], self.lead_days[rows], self.cow_days[rows], self.case_count
        )


def format_findings(findings: Iterable[Finding]) -> list[str]:
    """Return one line per finding, with the leaks first."""
    return ["Not sound: " * f.is_leak + f.text for f in sorted(findings, key=lambda f: -f.is_leak)]


def log_audit(findings: Iterable[Finding]) -> str:
    """Log `findings` as warnings, and return the content of `audit.txt`."""
    for line in (lines := format_findings(findings)):
        logging.getLogger("mastiframe").warning("Audit: %s", line)
    return "".join(f"{line}\n" for line in lines)


def encode_labels(values: Sequence[Any]) -> Indices:
    """Return each value's index among the sorted distinct values, independent of row order."""
    indices = {value: index for index, value in enumerate(sorted(set(values)))}
    return np.array([indices[value] for value in values], np.intp)


def make_cow_keys(cows: Sequence[str], farms: Sequence[str] = ()) -> list[CowKey]:
    """Return a key for each of `cows`. `farms` is empty, or as long as `cows`."""
    return list(map(make_cow_key, cows, farms or repeat("")))


def group_cows(keys: Sequence[CowKey]) -> Indices:
    """Return a group index for each key. A cow with no farm joins every cow that has her id."""
    groups, farmless_ids = encode_labels(keys), {key.cow for key in set(keys) if not key.farm}
    group_keys = dict(zip(groups.tolist(), keys, strict=True)).items()
    return merge_linked_groups(groups, ((g, k.cow) for g, k in group_keys if k.cow in farmless_ids))


def merge_linked_groups(groups: Indices, links: Iterable[tuple[int, Hashable]]) -> Indices:
    """Merge the groups that share a key. Each link is a group index and one of its keys."""
    from scipy.sparse import coo_array, csgraph

    first_groups: dict[Hashable, int] = {}
    edges = np.array([(0, 0), *((g, first_groups.setdefault(key, g)) for g, key in links)]).T
    graph = coo_array((np.ones(edges.shape[1]), edges), shape=(groups.max() + 1,) * 2)
    return csgraph.connected_components(graph, directed=False)[1][groups].astype(np.intp)


def check_classes(labels: NDArray[Any], source: object) -> None:
    """Raise `UsageError`, naming `source`, unless `labels` contains both classes."""
    if len(classes := np.unique(labels)) < 2:
        content = f"only {'mastitic' if classes.any() else 'healthy'} cows"
        content = content if len(classes) else "no label"
        raise UsageError(f"{source} has {content}, and both classes are needed; check the labels")


@dataclass(frozen=True)
class LabeledDataset:
    groups: Indices
    """Cows, with duplicates merged. A group is never on both sides of a split."""
    labels: NDArray[np.int_]
    features: Features
    get_observations: Callable[[], Sequence[Observation]]
    names: Sequence[str] = ()
    """Each case's file, or line of a table."""
    cows: Sequence[str] = ()
    farm_names: Sequence[str] = ()
    """Each case's farm as typed, if it is part of the cow's identity."""
    has_cow_id: Any = False
    """A mask, or one value for all cases. False where `cows` holds a line number or a guess."""
    list_fingerprints: Callable[[], Sequence[Sequence[str]]] = list
    """Digests of each case's content, which identify it under any cow id."""
    grades: NDArray[np.int_] | None = None
    farms: Indices | None = None
    days: NDArray[np.float64] | None = None
    covariates: Mapping[str, Indices] = field(default_factory=dict)
    """Variables that should not predict the label, besides the farm and the date."""
    is_table: bool = True
    copies: NDArray[Any] | None = None
    origins: Indices | None = None
    background: Features | None = None
    columns: Sequence[str] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """The counts of unlabeled (`set_aside`) and `unreadable` inputs."""
    findings: Sequence[Finding] = ()
    case_windows: CaseWindows | None = None

    def __post_init__(self) -> None:
        # With a non-default `data.scc_limit` or `data.trace`, grades no longer refine the label.
        if self.grades is not None and ((self.grades > 0) != self.labels).any():
            object.__setattr__(self, "grades", None)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def cow_keys(self) -> list[CowKey]:
        return make_cow_keys(self.cows, self.farm_names)

    @cached_property
    def is_usable(self) -> BoolMask:
        """False for a case with no feature, which is counted as undetermined."""
        return ~np.isnan(self.features.matrix).all(axis=1)

    @property
    def class_group_counts(self) -> list[int]:
        return [len(np.unique(self.groups[self.labels == label])) for label in (0, 1)]

    def select_training_set(self, mask: Any = True) -> TrainingSet:
        """Return the usable cases in `mask`."""
        fields = self.labels, self.groups, self.grades, self.copies, self.origins
        return TrainingSet(self.features.matrix, *fields).select_rows(mask & self.is_usable)
