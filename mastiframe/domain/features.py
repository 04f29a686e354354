"""Features: one observation's row, and many observations' matrix."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Columns = Mapping[str, NDArray[Any]]
"""For each name one value per row: floats with NaN for a blank, or objects that are text."""


@dataclass(frozen=True, eq=False)
class FeatureRow(Mapping[str, float]):
    """A mapping from `names` to the values in `array`, for an extractor with many features."""

    names: tuple[str, ...]
    array: NDArray[Any]
    kind: str = ""
    """The input type, such as `temperatures`. A model scores only the kind it was trained on."""

    def __getitem__(self, name: str) -> float:
        if name not in self.names:
            raise KeyError(name)
        return float(self.array[self.names.index(name)])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def items(self) -> Any:
        """Return an iterator over the names and values."""
        return zip(self.names, self.array.tolist(), strict=True)


def get_feature_kind(row: Mapping[str, float]) -> str:
    return row.kind if isinstance(row, FeatureRow) else ""


@dataclass(frozen=True)
class Features:
    """One row per observation. A text column becomes a 0 or 1 feature `column=value` per value."""

    names: tuple[str, ...]
    matrix: NDArray[Any]
    kind: str = ""
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def from_columns(cls, columns: Columns, row_count: int) -> Self:
        encoded, categories = {}, {}
        for name, values in columns.items():
            if values.dtype != object:
                encoded[name] = values
                continue
            categories[name] = sorted(set(values) - {""})
            for value in categories[name]:
                encoded[f"{name}={value}"] = np.where(values == "", np.nan, values == value)
        matrix = np.column_stack(list(encoded.values())) if encoded else np.empty((row_count, 0))
        return cls(tuple(encoded), matrix, categories=categories)

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, float]], kind: str | None = None) -> Self:
        """Rows that are empty, or not of `kind` (by default the commonest), are all NaN."""
        kinds = Counter(get_feature_kind(row) for row in rows if row)
        kind = max(kinds, key=kinds.__getitem__, default="") if kind is None else kind
        valid = {i: row for i, row in enumerate(rows) if row and get_feature_kind(row) == kind}
        layouts = {row.names if isinstance(row, FeatureRow) else (*row,) for row in valid.values()}
        names = tuple(sorted(set().union(*layouts))) if len(layouts) != 1 else layouts.pop()
        first = next(iter(valid.values()), None)
        dtype = np.result_type(first.array, np.float32) if isinstance(first, FeatureRow) else float
        matrix = np.full((len(rows), len(names)), np.nan, dtype)
        for index, row in valid.items():
            if isinstance(row, FeatureRow) and row.names == names:
                matrix[index] = row.array
            else:
                matrix[index] = [row.get(name, np.nan) for name in names]
        return cls(names, matrix, kind)

    def get_row(self, index: int) -> FeatureRow:
        return FeatureRow(self.names, self.matrix[index], self.kind)

    def select_rows(self, rows: NDArray[Any]) -> Self:
        return replace(self, matrix=self.matrix[rows])

    def select_columns(self, names: Sequence[str]) -> NDArray[Any]:
        """Return the matrix of `names`. An absent category is 0, and any other absent name NaN."""
        if tuple(names) == self.names:
            return self.matrix
        indices = {name: index for index, name in enumerate(self.names)}
        prefixes = tuple(f"{column}=" for column in self.categories)
        matrix = np.empty((len(self.matrix), len(names)), self.matrix.dtype)
        matrix[:] = [0 if name.startswith(prefixes) else np.nan for name in names]
        present = [index for index, name in enumerate(names) if name in indices]
        matrix[:, present] = self.matrix[:, [indices[names[index]] for index in present]]
        return matrix
