"""A herd's readings, milking by milking, with no pictures. It is no evidence about cows."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from mastiframe import Observation, Verdict
from mastiframe.sdk import compute_margins

START = datetime(2025, 3, 1, 5)
SIDES = ("left", "right")
_EYE_C = 36.5
_COW_SD_C, _WEATHER_SD_C, _READING_SD_C = 0.4, 0.4, 0.25
_PREVALENCE, _ILLNESS_DAYS, _RISE_C = 0.03, (2, 10), (0.4, 2.0)


def make_reading(
    cow: str, side: str, time: datetime, udder_c: float, eye_c: float | None
) -> Observation:
    with_eye = {} if eye_c is None else {"eye_c": eye_c, "delta_c": udder_c - eye_c}
    features = {"udder_c": udder_c, **with_eye}
    return Observation(cow, side, time, features=features, parameters={"camera": "Simulated"})


def simulate_milkings(
    seed: int, cows: int = 200, days: int = 30
) -> Iterator[list[tuple[Observation, bool]]]:
    """For each milking, both sides of every cow, and whether that side is infected."""
    rng, shape = np.random.default_rng(seed), (cows, len(SIDES))
    cow_offsets_c = rng.normal(0, _COW_SD_C, (cows, 1))
    shortest, longest = (2 * day_count for day_count in _ILLNESS_DAYS)
    onset = _PREVALENCE / (1 - _PREVALENCE) / ((shortest + longest) / 2)
    remaining, rise_c = np.zeros(shape, int), np.zeros(shape)
    # Infections start before the first milking, so some cows are ill at their first visit.
    for milking in range(-2 * longest, 2 * days):
        remaining = np.maximum(remaining - 1, 0)
        is_new = (remaining == 0) & (rng.random(shape) < onset)
        remaining[is_new] = rng.integers(shortest, longest + 1, is_new.sum())
        rise_c[is_new] = rng.uniform(*_RISE_C, is_new.sum())
        if milking < 0:
            continue
        eye_c = _EYE_C + rng.normal(0, _WEATHER_SD_C)
        is_ill = remaining > 0
        udders = _EYE_C + cow_offsets_c + rng.normal(0, _READING_SD_C, shape) + rise_c * is_ill
        start, step = START + timedelta(hours=12 * milking), timedelta(hours=2) / cows
        readings = (
            make_reading(str(cow + 1), SIDES[side], start + cow * step, float(udder_c), eye_c)
            for (cow, side), udder_c in np.ndenumerate(udders)
        )
        yield list(zip(readings, is_ill.ravel().tolist(), strict=True))


class FalseAlerts(NamedTuple):
    """Per 1,000 observations."""

    sensitivity: float
    default: float
    fixed: float
    """Of udder minus eye, with its threshold set to reach the same sensitivity."""
    default_at_70: float
    fixed_at_70: float
    """Both with their thresholds moved to a sensitivity of 70 %."""


def compute_false_alerts(
    judged: Sequence[Observation], infected: Sequence[bool], limits: Mapping[str, float]
) -> FalseAlerts:
    """`limits` is the config's `rule` section that judged them."""
    is_ill, is_alert = np.array(infected), np.array([o.verdict == "suspect" for o in judged])
    deltas = np.array([observation.delta_c for observation in judged])
    all_margins = (compute_margins(observation.judged, limits) for observation in judged)
    margins = np.array([value.low if value else -np.inf for value in all_margins])

    sensitivity = float(is_alert[is_ill].mean())
    alerts = [
        values >= np.quantile(values[is_ill], 1 - target)
        for target, values in ((sensitivity, deltas), (0.7, margins), (0.7, deltas))
    ]
    return FalseAlerts(sensitivity, *(1000 * np.mean([is_alert, *alerts] & ~is_ill, 1)).tolist())


def compute_cleared_fraction(judged: Sequence[Observation], infected: Sequence[bool]) -> float:
    """Return the fraction of healthy sides that are `normal` after the first week."""
    first_day = (START + timedelta(weeks=1)).toordinal()
    verdicts = [
        observation.verdict
        for observation, is_infected in zip(judged, infected, strict=True)
        if not is_infected and observation.time and observation.time.toordinal() >= first_day
    ]
    return verdicts.count(Verdict.NORMAL) / len(verdicts)
