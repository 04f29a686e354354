"""Each cow's recent readings, as the coordinates of a small drawing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache

from mastiframe.domain.anatomy import list_quarters
from mastiframe.domain.herd_levels import estimate_milking_levels
from mastiframe.domain.history import Visit
from mastiframe.domain.identity import CowKey
from mastiframe.domain.milk_tests import MilkTest, TestsByCow
from mastiframe.domain.observations import Observation
from mastiframe.herd.milk_status import format_result

_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 292, 8, 78
_TITLES = {"score": "The model's score", "delta_c": "Udder minus eye, °C", "udder_c": "Udder, °C"}
_QUARTER_FIELDS = ("fore_c", "rear_c")
_MIN_PEER_COUNT = 10
_MIN_QUARTER_VISITS = 6
"""With fewer, a longer series that has no quarters is drawn instead."""
_MIN_SCORE_SPAN, _MIN_SPAN_C = 0.5, 2.0


@dataclass(frozen=True)
class Trend:
    cow: str
    side: str | None
    title: str
    low: str
    high: str
    first: date
    last: date
    lines: list[tuple[str, str]]
    """A label, which is a quarter's or empty, and an SVG path. `alerts` and `zero` are paths."""
    alerts: str
    zero: str
    tests: list[tuple[int, MilkTest, str]]


class TrendBuilder:
    """Draws `visits` up to `last_day`, against the herd's level where they include a herd."""

    def __init__(self, visits: Sequence[Visit], tests: TestsByCow, last_day: date | None) -> None:
        self._tests, self._last = tests, last_day or date.today()
        self._first = date.fromisoformat(visits[0].milking[:10]) if visits else self._last
        self.series: dict[tuple[CowKey, str | None, str], list[Visit]] = defaultdict(list)
        for visit in visits:
            self.series[visit.cow_key, visit.side, visit.kind].append(visit)
        starts = {visit.milking for visit in visits}
        self._x = {start: self._compute_x(datetime.fromisoformat(start)) for start in starts}
        self._visits, self._get_levels = visits, cache(self._compute_levels)

    def _compute_x(self, moment: datetime) -> int:
        start = datetime.combine(self._first, time())
        fraction = (moment - start) / (self._last - self._first + timedelta(days=1))
        return round(_LEFT + fraction * (_RIGHT - _LEFT))

    def _compute_levels(self, farm: str, kind: str, quantity: str) -> dict[str, float]:
        visits = (v for v in self._visits if v.kind == kind and v.cow_key.farm == farm)
        return estimate_milking_levels(visits, quantity, _MIN_PEER_COUNT)

    def _select_values(
        self, visits: Sequence[Visit]
    ) -> tuple[str, bool, Mapping[str, list[float | None]]]:
        """Return the title, whether 0 is the herd's level, and each line's value at each visit."""
        last = visits[-1]
        fields = (
            {
                str(quarter): name
                for quarter, name in zip(list_quarters(last.side), _QUARTER_FIELDS, strict=True)
                if getattr(last, name) is not None
            }
            if last.side
            else {}
        )
        quarter_count = sum(v.fore_c is not None or v.rear_c is not None for v in visits)
        title = "Quarters, °C"
        if last.score is not None:  # each classifier has a different scale
            scores = [visit.score if visit.method == last.method else None for visit in visits]
            return _TITLES["score"], False, {"": scores}
        if not fields or quarter_count < min(len(visits), _MIN_QUARTER_VISITS):
            fields = {"": "udder_c" if last.delta_c is None else "delta_c"}
            title = _TITLES[fields[""]]
        levels = {k: self._get_levels(last.cow_key.farm, last.kind, n) for k, n in fields.items()}
        is_relative = all(last.milking in line_levels for line_levels in levels.values())
        uses_eye = not is_relative and "" not in fields and last.eye_c is not None

        def compute_value(visit: Visit, label: str) -> float | None:
            value = getattr(visit, fields[label])
            zero = (
                levels[label].get(visit.milking) if is_relative else visit.eye_c if uses_eye else 0
            )
            return None if value is None or zero is None else value - zero

        title += " above the herd" if is_relative else " above the eye" * uses_eye
        return title, is_relative, {k: [compute_value(v, k) for v in visits] for k in fields}

    def build_trend(self, observation: Observation) -> Trend | None:
        """Return the trend of the observation's side and view, or None with under two visits."""
        return self.draw_series(
            self.series.get((observation.cow_key, observation.side, observation.kind), [])
        )

    def draw_series(self, visits: Sequence[Visit]) -> Trend | None:
        """Return the trend of one value of `series`."""
        if len(visits) < 2:
            return None
        title, is_relative, lines = self._select_values(visits)
        values = [value for line in lines.values() for value in line if value is not None]
        if len(values) <= len(lines):
            return None
        low, last = min(values), visits[-1]
        high = max(*values, low + (_MIN_SPAN_C if last.score is None else _MIN_SCORE_SPAN))
        scale = (_BOTTOM - _TOP) / (high - low)

        def format_point(visit: Visit, value: float) -> str:
            return f"{self._x[visit.milking]} {round(_BOTTOM - (value - low) * scale)}"

        paths = {
            label: " ".join(
                format_point(v, y) for v, y in zip(visits, line, strict=True) if y is not None
            )
            for label, line in lines.items()
        }
        alerts = (
            format_point(visit, max(readings))
            for visit, *row in zip(visits, *lines.values(), strict=True)
            if visit.verdict == "suspect" and (readings := [y for y in row if y is not None])
        )
        has_zero = is_relative and low <= 0 <= high
        return Trend(
            cow=last.cow,
            side=last.side,
            title=title,
            low=f"{low:z.1f}",
            high=f"{high:z.1f}",
            first=self._first,
            last=self._last,
            lines=[(label, f"M{path}") for label, path in paths.items() if path],
            alerts="".join(f"M{point}h0" for point in alerts),
            zero=f"M{_LEFT} {round(_BOTTOM + low * scale)}H{_RIGHT}" if has_zero else "",
            tests=[
                (self._compute_x(datetime.combine(test.day, time(12))), test, format_result(test))
                # A positive test is drawn over the negative ones of its day.
                for test in sorted(
                    self._tests.get(last.cow_key, ()), key=lambda t: bool(t.positive)
                )
                if test.positive is not None and test.day and self._first <= test.day <= self._last
                if last.side is None or test.side in (None, last.side)
            ],
        )


def build_cow_trends(visits: Sequence[Visit], tests: Sequence[MilkTest]) -> list[Trend]:
    """Return a trend for each side and view in one cow's `visits`, left before right."""
    if not visits:
        return []
    tests_by_cow = {visit.cow_key: tests for visit in visits}
    builder = TrendBuilder(visits, tests_by_cow, date.fromisoformat(visits[-1].milking[:10]))
    trends = filter(None, map(builder.draw_series, builder.series.values()))
    return sorted(trends, key=lambda trend: trend.side or "~")
