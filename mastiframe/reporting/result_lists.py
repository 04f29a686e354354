"""The lists that verbs return: ordinary lists, with a one-line repr and `to_frame`."""

__lazy_modules__ = ["mastiframe.domain.observations", "mastiframe.reporting.results_table"]

from collections import Counter
from typing import TYPE_CHECKING, Any

from mastiframe.domain.observations import Observation, Verdict
from mastiframe.domain.passages import TagReport
from mastiframe.reporting.results_table import COLUMNS, build_result_row

if TYPE_CHECKING:
    from pandas import DataFrame


def build_frame(rows: list[dict[str, Any]], columns: tuple[str, ...]) -> "DataFrame":
    """Return `rows` with `columns` first, even if it is empty, and then any other key."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*columns, *frame.columns])))


def _build_unrounded_row(observation: Observation) -> dict[str, Any]:
    row, values = (
        build_result_row(observation),
        {**observation.features, "score": observation.score},
    )
    return row | {name: value for name, value in values.items() if isinstance(row.get(name), float)}


class ObservationList(list["Observation"]):
    """The result of `screen`, `demo` and `history`."""

    tag_report: TagReport | None = None
    """How a tag reader's log matched, if one was given."""

    def __repr__(self) -> str:
        counts = Counter(observation.verdict for observation in self)
        summary = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict)
        simulated = " (simulated cows)" * any(observation.simulated for observation in self)
        return f"<{len(self)} observations{simulated}: {summary}; see to_frame()>"

    def to_frame(self) -> "DataFrame":
        """Return the columns of `results.csv`, unrounded. `time` is the camera's local time."""
        import pandas as pd

        frame = build_frame(list(map(_build_unrounded_row, self)), COLUMNS)
        frame["time"] = pd.to_datetime([observation.clock for observation in self])
        return frame


class FileList[Item](list[Item]):
    """The result of `inspect` and `segment`: one dict or dataclass per file."""

    def _list_rows(self) -> list[dict[str, Any]]:
        return [item if isinstance(item, dict) else vars(item) for item in self]

    def __repr__(self) -> str:
        error_count = sum(bool(row.get("error")) for row in self._list_rows())
        return f"<{len(self)} files, {error_count} with an error; see to_frame()>"

    def to_frame(self) -> "DataFrame":
        """Return one row per file. `path` and `error` are text, and `parameters` become columns."""
        rows = [
            {key: value for key, value in row.items() if key != "parameters"}
            | {f"parameters.{key}": value for key, value in row.get("parameters", {}).items()}
            | {"path": str(row["path"]), "error": str(row["error"]) if row.get("error") else None}
            for row in self._list_rows()
        ]
        return build_frame(rows, ("path", "error"))
