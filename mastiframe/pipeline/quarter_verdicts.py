"""The parts of the verdict policy that concern quarters: blind ones, and the one to test."""

from collections.abc import Iterable
from dataclasses import replace

from mastiframe.domain.anatomy import Quarter, View, is_quarter_feature, list_quarters
from mastiframe.domain.history import History
from mastiframe.domain.observations import Decision, Observation, Verdict

_MAXIMUM_FEATURES = [f"{n}{b}_c" for n in ("udder", "delta") for b in ("", "_low", "_high")]
_MIN_PEAK_LEAD_C = 0.5
_MAX_PEAK_DEFICIT_C = 0.3
_MAX_CONTRARY_FACING = 0.5


def exclude_blind_quarters(observation: Observation, history: History) -> Observation:
    """Return `observation` without its blind quarters, and invalid if it shows no other."""
    blind = history.blind_quarters.get(observation.cow_key) if observation.is_known else None
    if not (blind and (excluded := [q for q in observation.quarters if q in blind])):
        return observation
    features = observation.features.items()
    kept = {name: value for name, value in features if not is_quarter_feature(name, excluded)}
    if working := [quarter for quarter in observation.quarters if quarter not in blind]:
        # The side's maximum must not come from the blind quarter either.
        blind_c, working_c = (
            observation.features.get(quarter.peak_feature, observation.quarters[quarter])
            for quarter in (*excluded, *working)
        )
        if (excess_c := blind_c - working_c) > 0:
            kept |= {name: kept[name] - excess_c for name in _MAXIMUM_FEATURES if name in kept}
        return replace(observation, features=kept)
    problems = (
        f"Her {quarter.label} quarter is blind, so it was not compared." for quarter in excluded
    )
    return replace(observation, features=kept, problems=(*observation.problems, *problems))


def _find_hottest_quarter(observation: Observation) -> Quarter | None:
    """Return the quarter that clearly holds the side's maximum, if one does."""
    values, features = observation.quarters, observation.features
    peaks = {quarter: features.get(quarter.peak_feature, values[quarter]) for quarter in values}
    cooler, warmer = sorted(peaks, key=peaks.__getitem__)
    is_maximum = features["udder_c"] - peaks[warmer] <= _MAX_PEAK_DEFICIT_C
    is_clear = peaks[warmer] - peaks[cooler] >= _MIN_PEAK_LEAD_C
    return warmer if is_clear and (is_maximum or values[warmer] > values[cooler]) else None


def _list_stated_quarters(observation: Observation) -> list[Quarter]:
    """Return the only quarters that the files can show, or [] if that is not stated."""
    if observation.view == View.REAR:
        return list(list_quarters(observation.side)[1:])
    is_stated = len(observation.shown_quarters) == len(observation.files)
    return list(set(observation.shown_quarters.values())) if is_stated else []


def name_quarter(observation: Observation, decisions: Iterable[Decision]) -> Observation:
    """Return the decided `observation` with its `quarter`, and a reason that mentions it."""
    quarters, reason = list(observation.quarters), observation.reason
    shown = quarters or _list_stated_quarters(observation)
    quarter = shown[0] if len(shown) == 1 else None
    if observation.verdict == Verdict.SUSPECT:
        suspects = [decision for decision in decisions if decision.verdict == Verdict.SUSPECT]
        if not all(getattr(decision, "is_quarter_known", True) for decision in suspects):
            return replace(observation, quarter=None)
        quarter = next((decision.quarter for decision in suspects if decision.quarter), quarter)
        # A classifier's score says nothing about where the side is warmest.
        if quarter is None and quarters and observation.score is None:
            quarter = _find_hottest_quarter(observation)
        if quarter and quarter != suspects[0].quarter:
            reason += f" Test her {quarter.label} quarter."
        if quarter and observation.features.get("udder_facing", 0) < -_MAX_CONTRARY_FACING:
            reason += (
                f" She seems to face the wrong way for her {quarter.side} side: if the picture is "
                "mirrored or misnamed, test all four quarters."
            )
    elif observation.verdict == Verdict.NORMAL and quarter:
        reason += f" Only her {quarter.label} quarter was judged."
    if (quarter, reason) == (observation.quarter, observation.reason):
        return observation
    return replace(observation, quarter=quarter, reason=reason)
