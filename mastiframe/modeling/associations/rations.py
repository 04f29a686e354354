"""Each ration's prevalence and nutrients."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.modeling.associations.variables import find_dependent_columns, find_ration_levels

_NUTRIENT_PATTERN = re.compile(r"\b(crude|cp|tdn|ndf|adf|ndicp|adicp|nel\w*|starch|dietary)\b")


@dataclass(frozen=True)
class Rations:
    """A table's rows, grouped by one ration column. The frames have one row for each ration."""

    column: str
    counts: pd.DataFrame
    """`healthy` and `mastitic` cows. A cow with several rows is divided among them."""
    nutrients: pd.DataFrame
    """The mean of each numeric column that the ration fixes, or that is named as a nutrient."""


def summarize_rations(
    sheet: Sheet, columns: Mapping[str, NDArray[Any]], labels: NDArray[Any], cows: NDArray[Any]
) -> Iterator[Rations]:
    weights = 1 / np.bincount(cows)[cows]
    outcomes = pd.DataFrame({"healthy": weights * (1 - labels), "mastitic": weights * labels})
    for column, levels in find_ration_levels(columns).items():
        # `columns` are in lower case, so each ration takes its first spelling from the sheet.
        names = pd.Series(sheet.get_cells(column)).groupby(levels).transform("first")
        names = names.where(pd.notna(columns[column]) & (columns[column] != ""))
        fixed = find_dependent_columns(columns, np.where(names.isna(), -1, levels))
        nutrients = {
            name: values
            for name, values in columns.items()
            if name != column
            and values.dtype != object
            and (name in fixed or _NUTRIENT_PATTERN.search(normalize_column_name(name)))
        }
        means = pd.DataFrame(nutrients, names.index).groupby(names).mean()
        if len(means) > 1:
            yield Rations(column, outcomes.groupby(names).sum(), means)
