"""A table's variables as predictors, and which of them are confounded."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.io.tables import normalize_column_name
from mastiframe.io.tables.milk_results import infer_test_kind
from mastiframe.modeling.datasets.dataset import encode_labels

_RATION_PATTERN = re.compile(r"\b(ration|diet|feed)\b")


@dataclass(frozen=True)
class Variable:
    name: str
    values: NDArray[np.float64]
    """NaN where it does not apply."""


def build_variables(columns: Mapping[str, NDArray[Any]], log_scc: bool) -> Iterator[Variable]:
    """Yield each numeric column, and each level of a text column against the most frequent."""
    for name, values in columns.items():
        if values.dtype != object:
            is_log = log_scc and infer_test_kind(name) == "scc"
            scaled = np.log10(np.maximum(values, 1000)) if is_log else values
            yield Variable(f"log10 {name}" if is_log else name, scaled)
            continue
        reference, *others = (value for value, _ in Counter(filter(None, values)).most_common())
        for value in sorted(others):
            contrast = np.select([values == value, values == reference], [1, 0], np.nan)
            yield Variable(f"{name}: {value} against {reference}", contrast)


def find_dependent_columns(columns: Mapping[str, NDArray[Any]], levels: NDArray[Any]) -> list[str]:
    """Return the columns that are a function of `levels`, and not constant."""
    names = []
    for name, values in columns.items():
        pairs = {(level, v) for level, v in zip(levels, values, strict=True) if v == v and v != ""}
        if len(pairs) == len(dict(pairs)) and len(set(dict(pairs).values())) > 1:
            names.append(name)
    return names


def find_ration_levels(columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Return each row's level in each categorical column that is named as a ration."""
    names = (name for name in columns if _RATION_PATTERN.search(normalize_column_name(name)))
    levels = {name: encode_labels([str(value) for value in columns[name]]) for name in names}
    return {name: codes for name, codes in levels.items() if codes.max() < len(codes) / 3}


def describe_confounding(
    columns: Mapping[str, NDArray[Any]], farms: NDArray[Any] | None
) -> Iterator[str]:
    if farms is not None and (names := find_dependent_columns(columns, farms)):
        yield (
            f"Confounded with farm: {', '.join(names)}. Each farm has one value, so ration and "
            "farm cannot be told apart, nor from anything else in which the farms differ."
        )
    for ration, levels in find_ration_levels(columns).items():
        if names := [name for name in find_dependent_columns(columns, levels) if name != ration]:
            yield (
                ", ".join(names) + f": fixed by {ration}, so this is the same contrast over again."
            )
        if farms is None:
            yield (
                f"The table names no farm. If each {ration} was fed on its own farm, ration and "
                "farm cannot be told apart; add a farm column."
            )
