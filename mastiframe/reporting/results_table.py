"""Screening results as rows: `results.csv`, and the short table in the terminal."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from mastiframe.domain.observations import Observation, Verdict
from mastiframe.domain.work_list import group_results_by_cow, split_reason
from mastiframe.io.writers import format_csv
from mastiframe.reporting.text import format_table

COLUMNS = (
    "cow", "side", "time", "verdict", "reason", "eye_c", "udder_c", "delta_c",
    "frames", "files", "rule", "notes", "view", "quarter",
)  # fmt: skip
_TITLES = ("cow", "side", "quarter", "verdict", "eye °C", "udder °C", "diff")
_MAX_TERMINAL_ROWS, _MAX_REASON_WIDTH = 20, 80


def list_notes(observation: Observation) -> list[str]:
    """Return the notes, and the context warnings that the reason does not already state."""
    warnings = (text for text in observation.context_warnings if text not in observation.reason)
    return [*observation.notes, *warnings]


def format_cow(observation: Observation) -> str:
    return f"{observation.cow} ({observation.farm})" if observation.farm else observation.cow


def _replace_symbols(text: str) -> str:
    """Spell the symbols of verdicts in ASCII, which Excel reads in any locale."""
    return text.replace("°C", "deg C").replace("±", "+/-")


def build_result_row(observation: Observation) -> dict[str, Any]:
    time = observation.time
    values = dict(observation.features)
    if observation.score is not None:
        values["score"] = observation.score
    values |= observation.parameters
    measured = {name: round(v, 4) if isinstance(v, float) else v for name, v in values.items()}
    return measured | {
        "cow": observation.cow,
        "side": observation.side,
        "time": time.replace(microsecond=0).isoformat() if isinstance(time, datetime) else time,
        "verdict": observation.verdict.value,
        "reason": _replace_symbols(observation.reason),
        "frames": observation.frames,
        "files": "; ".join(map(str, observation.files)),
        "rule": observation.rule,
        "notes": _replace_symbols(" ".join(list_notes(observation))),
        "view": observation.view,
        "quarter": observation.quarter,
        **({"farm": observation.farm} if observation.farm else {}),
        "identity_source": observation.identity_source.value,
        **({} if observation.line is None else {"line": observation.line}),
    }


def _list_columns(rows: Iterable[dict[str, Any]]) -> list[str]:
    """Return the fixed columns, then the other features and the camera values that were used."""
    return list(dict.fromkeys(chain(COLUMNS, chain.from_iterable(rows))))


def format_results_csv(observations: Sequence[Observation]) -> str:
    """Return `results.csv`, to be saved as UTF-8.

    Excel needs a byte-order mark for any text beyond ASCII, such as a cow's name. A program that
    decodes plain UTF-8 sees the mark in the first column's name, so `cow` is then repeated last.
    """
    rows = [build_result_row(observation) for observation in observations]
    columns = _list_columns(rows)
    text = format_csv(columns, rows)
    return text if text.isascii() else "\N{BYTE ORDER MARK}" + format_csv([*columns, "cow"], rows)


def stream_results_csv(pages: Callable[[], Iterable[Sequence[Observation]]]) -> Iterator[str]:
    """Yield `format_results_csv` in chunks, to bound memory. `pages` is called twice."""
    columns = _list_columns(
        build_result_row(observation) for page in pages() for observation in page
    )
    yield (header := format_csv(columns, []))
    for page in pages():
        yield format_csv(columns, map(build_result_row, page)).removeprefix(header)


def format_degrees(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.2f}"


def _format_cells(record: Observation) -> tuple[str, ...]:
    eye, udder = format_degrees(record.eye_c), format_degrees(record.udder_c)
    difference = format_degrees(record.delta_c, "+")
    return (
        format_cow(record),
        record.side or "",
        record.quarter or "",
        record.verdict,
        eye,
        udder,
        difference,
    )


def _format_reason(observation: Observation) -> str:
    if observation.verdict == Verdict.NORMAL:
        return ""
    is_suspect = observation.verdict == Verdict.SUSPECT
    text = split_reason(observation)[0] if is_suspect else observation.reason
    return textwrap.shorten(text, _MAX_REASON_WIDTH, placeholder=" ...")


def format_history_table(observations: Sequence[Observation]) -> str:
    rows = [
        (str(o.time or "")[:16], *_format_cells(o), (o.rule or "") + " (simulated)" * o.simulated)
        for o in observations
    ]
    return format_table([("time", *_TITLES, "rule"), *rows])


def format_screening_summary(observations: Sequence[Observation]) -> str:
    rows = [(*_format_cells(o), _format_reason(o)) for o in observations[:_MAX_TERMINAL_ROWS]]
    lines = [format_table([(*_TITLES, "why"), *rows])]
    if len(observations) > len(rows):
        lines.append(f"... and {len(observations) - len(rows)} more in results.csv")
    cow_counts = Counter(result.verdict for result in group_results_by_cow(observations))
    counts = ", ".join(f"{cow_counts[verdict]} {verdict}" for verdict in Verdict)
    total = f"{cow_counts.total()} cow{'s' * (cow_counts.total() != 1)}: {counts}"
    is_simulated = any(observation.simulated for observation in observations)
    return "\n".join([*lines, "", total + " (simulated cows)" * is_simulated])
