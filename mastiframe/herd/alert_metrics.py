"""How a farm's alerts compare with its milk tests, and thresholds for an alert budget."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from math import ceil, inf, nan
from sqlite3 import Connection
from typing import NamedTuple

from mastiframe.config.schema import Config
from mastiframe.domain.clocks import shift_day
from mastiframe.domain.identity import CowKey, make_cow_key
from mastiframe.domain.metrics import Confusion
from mastiframe.domain.milk_tests import MilkTest, TestsByCow, find_matching_test
from mastiframe.domain.observations import Verdict
from mastiframe.herd.repository import queries, records
from mastiframe.sdk.margins import Margins, compute_margins

_MIN_FIT_OBSERVATIONS = 100
_VERDICT_ORDER = {verdict: index for index, verdict in enumerate(Verdict)}


class ScoredObservation(NamedTuple):
    cow: CowKey
    milking: str
    verdict: Verdict
    margins: Margins | None
    """None if no threshold decides the verdict."""
    test: MilkTest | None


@dataclass(frozen=True)
class Score:
    first: str
    last: str
    """The days covered."""
    observations: int
    alerts: int
    matched: int
    """Observations that have a milk test."""
    false_alerts: int
    counts: Confusion
    """Of cases: a side at one milking, or the whole cow where her milk was tested as a whole."""
    cows: Mapping[bool, int]
    """How many cows those cases come from, with and without mastitis."""

    @property
    def alerts_per_1000(self) -> float:
        return 1000 * self.alerts / self.observations

    @property
    def false_alerts_per_1000(self) -> float:
        return 1000 * self.false_alerts / self.matched if self.matched else nan


@dataclass(frozen=True)
class ThresholdFit:
    thresholds: Mapping[str, float]
    """By setting, such as `rule.baseline_c`."""
    fitted_on: Score
    before: Score
    after: Score
    """Both on the later days, which the fit label not seen."""


def load_scored_observations(
    db: Connection, tests: TestsByCow, config: Config
) -> tuple[list[ScoredObservation], dict[str, float]]:
    """Return the last `herd.score_days` of observations, and their rules' current thresholds."""
    match_days = int(config.data.match_days)

    @cache
    def find_test(cow: CowKey, side: str | None, day: str) -> MilkTest | None:
        return find_matching_test(tests[cow], side, date.fromisoformat(day), match_days)

    latest_day = queries.find_latest_day(db)
    since = shift_day(latest_day, -config.herd.score_days) if latest_day else date.min
    section = records.load_latest_settings(db).get("rule", {})
    limits = {name: value for name, value in section.items() if isinstance(value, int | float)}
    rows, used_names = [], set[str]()
    for farm, cow_id, side, milking, verdict, judged, is_known in records.load_verdicts(db, since):
        cow = make_cow_key(cow_id, farm)
        used_names.update(urgencies := json.loads(judged))
        margins = compute_margins(urgencies, limits)
        if margins and verdict == Verdict.UNDETERMINED and margins.get_verdict(0) == Verdict.NORMAL:
            margins = margins._replace(high=inf)  # format 1 did not store what blocked `normal`
        test = find_test(cow, side, milking[:10]) if is_known and cow in tests else None
        rows.append(ScoredObservation(cow, milking, Verdict(verdict), margins, test))
    return rows, {name: value for name, value in limits.items() if name in used_names}


def compute_score(rows: Sequence[ScoredObservation]) -> Score:
    cases: dict[tuple[str, MilkTest], list[Verdict]] = defaultdict(list)
    for row in rows:
        if row.test and row.test.positive is not None:
            cases[row.milking, row.test].append(row.verdict)
    verdicts = [min(case, key=_VERDICT_ORDER.__getitem__) for case in cases.values()]
    is_positive = [bool(test.positive) for _, test in cases]
    judged = [t for (_, t), v in zip(cases, verdicts, strict=True) if v != Verdict.UNDETERMINED]
    return Score(
        first=rows[0].milking[:10],
        last=rows[-1].milking[:10],
        observations=len(rows),
        alerts=sum(row.verdict == Verdict.SUSPECT for row in rows),
        matched=sum(map(len, cases.values())),
        false_alerts=sum(
            case.count(Verdict.SUSPECT) for (_, test), case in cases.items() if not test.positive
        ),
        counts=Confusion.from_verdicts(verdicts, is_positive),
        cows=Counter(label for label, _ in {(bool(t.positive), t.cow_key) for t in judged}),
    )


def _shift_thresholds(rows: Iterable[ScoredObservation], shift: float) -> list[ScoredObservation]:
    """Return `rows` with the verdicts that they get if every threshold is `shift` higher."""
    return [r._replace(verdict=r.margins.get_verdict(shift)) if r.margins else r for r in rows]


def fit_thresholds(
    rows: Sequence[ScoredObservation], limits: Mapping[str, float], per_1000: float
) -> ThresholdFit | None:
    """Move all thresholds by one amount, so that the earlier days' alerts fill the budget."""
    # `split_day` halves the days that have milk tests, so that the later half can be scored.
    tested_days = {row.milking[:10] for row in rows if row.test}
    days = sorted(tested_days if len(tested_days) > 1 else {row.milking[:10] for row in rows})
    split_day = days[len(days) // 2]
    earlier = [row for row in rows if row.milking < split_day]
    later = [row for row in rows if row.milking >= split_day]
    margins = sorted((row.margins.low for row in earlier if row.margins), reverse=True)
    allowed_count = int(per_1000 * len(earlier) / 1000)
    if len(margins) < max(_MIN_FIT_OBSERVATIONS, allowed_count + 1):
        return None
    shift = ceil(round(margins[allowed_count] * 100, 2)) / 100
    return ThresholdFit(
        {f"rule.{name}": round(limit + shift, 4) for name, limit in limits.items()},
        fitted_on=compute_score(_shift_thresholds(earlier, shift)),
        before=compute_score(later),
        after=compute_score(_shift_thresholds(later, shift)),
    )
