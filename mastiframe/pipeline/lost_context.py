"""Comparisons that a damaged file, a wrong clock or a missing name has prevented.

Rules with `uses_peers = True` are run a second time, on a copy of the run in which that context
is restored by a best guess. A guess never gives `suspect` or `normal`: where it would give
`suspect`, it blocks `normal`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from mastiframe.domain.clocks import compute_interval
from mastiframe.domain.file_names import guess_cow_and_side, parse_file_identity
from mastiframe.domain.history import History
from mastiframe.domain.identity import CowKey, IdentitySource
from mastiframe.domain.milkings import milkings
from mastiframe.domain.observations import Decision, Observation, Verdict
from mastiframe.pipeline.shared_eyes import share_eyes
from mastiframe.sdk.protocols import Rule
from mastiframe.sdk.temperature_rules import OPPOSITE_SIDE, Comparison

_MAX_SIDE_INTERVAL = timedelta(minutes=30)
_MAX_PAIR_INTERVAL, _MAX_EYE_DIFFERENCE_C = timedelta(minutes=2), 0.5
_MIN_MILKING_RATIO = 2
_MAX_FILES_PER_COW = 2
_MIN_TYPICAL_DELTA_C, _MIN_BIAS_COW_COUNT = -1.0, 4
_PLACEHOLDER_TIME = datetime(2020, 1, 1, 12)

_OTHER_FILE_LOSS = (
    "a file is damaged, names no cow, or was taken at another time. Check the files and the "
    "camera's clock, or do a milk test."
)
_CLOCK_LOSS = "their times differ. Check the camera's clock, or do a milk test."
_COLD_BIAS_WARNING = (
    "Most udders read far colder than the eye, and allowing for that she is warmer than her other "
    "side or her herd. Check the outlines, or do a milk test."
)

SideIndex = Mapping[tuple[CowKey, str | None], Sequence[Observation]]
Guesses = dict[int, tuple[str, str, str | None]]
"""A farm, cow and side by the `id` of an observation."""


def _index_sides(observations: Sequence[Observation]) -> SideIndex:
    sides = defaultdict(list)
    for observation in observations:
        if observation.is_known:
            sides[observation.cow_key, observation.side].append(observation)
    return sides


def _compute_gap(first: Observation, second: Observation) -> timedelta:
    """Return the time between two observations, or zero if either is undated."""
    if first.clock and second.clock and first.time and second.time:
        return compute_interval(first.time, second.time)
    return timedelta(0)


def _find_same_visit(
    observation: Observation, side: str | None, sides: SideIndex
) -> list[Observation]:
    others = sides.get((observation.cow_key, side), ())
    return [other for other in others if _compute_gap(observation, other) <= _MAX_SIDE_INTERVAL]


def _find_opposite(observation: Observation, sides: SideIndex) -> list[Observation]:
    """Return the opposite side's observations of this visit, or [] if `side` is None."""
    side = OPPOSITE_SIDE.get(observation.side)
    return _find_same_visit(observation, side, sides) if side else []


def _correct_outlier_times(
    observations: Sequence[Observation],
) -> dict[int, datetime | date | None]:
    """Return by `id` a time for each cow or side that a plausible but wrong clock may have moved.

    Those are a few cows apart from a milking that lacks them, and a cow's only two sides.
    """
    identified = [observation for observation in observations if observation.is_known]
    groups = milkings(identified)
    largest = max(groups, key=len, default=[])
    times: dict[int, datetime | date | None] = {}
    present_sides = {(o.cow_key, o.side) for o in largest} if groups[1:] else set()
    for group in groups:
        if _MIN_MILKING_RATIO * len(group) <= len(largest):
            outliers = (o for o in group if (o.cow_key, o.side) not in present_sides)
            times |= {id(outlier): largest[len(largest) // 2].time for outlier in outliers}
    sides = _index_sides(identified)
    for (cow_key, side), lefts in sides.items():
        rights = sides.get((cow_key, "right"), ()) if side == "left" else ()
        if len(lefts) == len(rights) == 1 and _compute_gap(*lefts, *rights) > _MAX_SIDE_INTERVAL:
            anchor, moved = sorted((*lefts, *rights), key=lambda o: id(o) in times)
            times[id(moved)] = times.get(id(anchor), anchor.time)
    return times


def _restore_times(observations: Sequence[Observation]) -> list[Observation]:
    """Take a missing time from the opposite side, else the run's median, else the directory."""
    dated = [observation for observation in observations if observation.clock]
    if len(dated) == len(observations):
        return list(observations)
    dated.sort(key=lambda observation: str(observation.clock))
    sides, directory_indices = _index_sides(dated), dict[Path | None, int]()

    def guess_time(observation: Observation) -> datetime | date | None:
        if dated:
            return (_find_opposite(observation, sides) or [dated[len(dated) // 2]])[0].time
        directory = observation.files[0].parent if observation.files else None
        index = directory_indices.setdefault(directory, len(directory_indices))
        return _PLACEHOLDER_TIME - timedelta(hours=3 * index)

    return [o if o.clock else replace(o, time=guess_time(o)) for o in observations]


def _find_unidentified_pairs(
    unidentified: Sequence[Observation],
) -> Iterator[tuple[Observation, ...]]:
    """Yield pairs with similar eyes whose interval is under half of both adjacent intervals."""
    ordered = sorted(unidentified, key=lambda observation: str(observation.clock))
    gaps = [timedelta.max, *(_compute_gap(*pair) for pair in pairwise(ordered)), timedelta.max]
    for index, (first, second) in enumerate(pairwise(ordered)):
        gap_before, gap, gap_after = gaps[index : index + 3]
        eye_difference_c = abs(first.eye_c - second.eye_c) if first.eye_c and second.eye_c else 0
        is_near = gap <= _MAX_PAIR_INTERVAL and 2 * gap < min(gap_before, gap_after)
        if is_near and eye_difference_c <= _MAX_EYE_DIFFERENCE_C:
            yield first, second


def _restore_identities(observations: Sequence[Observation]) -> list[Observation]:
    """Assign `1234_left_0042` to the cow in its prefix, unless all files have that prefix."""
    farms = {observation.farm for observation in observations if observation.is_known}
    farm = farms.pop() if len(farms) == 1 else ""
    guesses: Guesses = {}
    for observation in observations:
        prefix = not (observation.is_known or observation.side) and guess_cow_and_side(
            observation.cow
        )
        if prefix and (identity := parse_file_identity("_".join(prefix))):
            guesses[id(observation)] = farm, identity.cow, identity.side
    if len({cow for _, cow, _ in guesses.values()}) == 1 and len(guesses) > _MAX_FILES_PER_COW:
        guesses = {}
    for observation in observations:
        # A rear picture, a passage through a lane or a file with quarter labels is a separate cow.
        if observation.side and not observation.is_known:
            name = f"unnamed {observation.cow} {observation.files[:1]}"
            guesses[id(observation)] = farm, name, observation.side
    observations = _apply_guesses(observations, guesses)
    return _apply_guesses(observations, _guess_unidentified(observations, farm))


def _apply_guesses(observations: Sequence[Observation], guesses: Guesses) -> list[Observation]:
    source = IdentitySource.FILE_NAME
    return [
        replace(observation, farm=guess[0], cow=guess[1], side=guess[2], identity_source=source)
        if (guess := guesses.get(id(observation)))
        else observation
        for observation in observations
    ]


def _guess_unidentified(observations: Sequence[Observation], farm: str) -> Guesses:
    """Assign each unidentified file as the opposite side of the nearest one, or as a new cow."""
    unidentified = [observation for observation in observations if not observation.is_known]
    sides = _index_sides(observations)
    guesses: Guesses = {id(o): (farm, f"unnamed {i}", None) for i, o in enumerate(unidentified)}
    for index, pair in enumerate(_find_unidentified_pairs(unidentified)):
        for observation, side in zip(pair, OPPOSITE_SIDE, strict=True):
            guesses[id(observation)] = farm, f"unnamed pair {index}", side
    assigned_gaps: dict[int, timedelta] = {}
    for other in observations if unidentified else ():
        if other.is_known and other.side and not _find_opposite(other, sides):
            nearest = min(unidentified, key=partial(_compute_gap, other))
            gap = _compute_gap(other, nearest)
            if gap <= min(_MAX_SIDE_INTERVAL, assigned_gaps.get(id(nearest), timedelta.max)):
                assigned_gaps[id(nearest)] = gap
                guesses[id(nearest)] = other.farm, other.cow, OPPOSITE_SIDE[other.side]
    return guesses


def _estimate_cold_bias(observations: Sequence[Observation]) -> float:
    """Return how far the median udder minus eye of many cows lies below the typical range.

    Under a model with a cold bias, dry udders test as wet and are excluded as references.
    """
    if len({o.cow_key for o in observations if o.delta_c is not None}) < _MIN_BIAS_COW_COUNT:
        return 0
    median_c = median(o.delta_c for o in observations if o.delta_c is not None)
    return max(_MIN_TYPICAL_DELTA_C - median_c, 0)


def _remove_bias(observation: Observation, bias_c: float) -> Observation:
    features = observation.features.items()
    shifted = {name: value + bias_c * name.startswith("delta_") for name, value in features}
    return replace(observation, features=shifted)


def _describe_loss(observation: Observation, name: str = "this file") -> str | None:
    """Return the cause and the remedy, or None if `observation` itself is intact."""
    if observation.errors:
        return f"{name} is damaged. Copy it again, or do a milk test."
    if not observation.is_known:
        return f"{name} names no cow. Give a manifest, or do a milk test."
    if observation.clock is None:
        return f"{name} has no usable time. Give it in a manifest, or do a milk test."
    return None


def _describe_guess(
    observation: Observation, decision: Decision, originals: Mapping[int, Observation]
) -> str:
    """Describe a suspicion that depends on a guess. `originals` are keyed by the guess's `id`."""
    reference = decision.reference if isinstance(decision, Comparison) else None
    other = originals.get(id(reference))
    if not (other and other.files and observation.udder_c and other.udder_c):
        loss = _describe_loss(observation) or _OTHER_FILE_LOSS
        return f"She may be warmer than the cows milked with her, but {loss}"
    name, basis = other.files[0].name, decision.basis
    difference_c = (
        basis.value_c - basis.reference_c if basis else observation.udder_c - other.udder_c
    )
    part = f"her {decision.quarter.label} quarter" if decision.quarter else "this side"
    loss = _describe_loss(observation) or _describe_loss(other, "that file") or _CLOCK_LOSS
    return (
        f"If {name} shows her other side at this visit, {part} is "
        f"{difference_c:.2f} °C warmer, which is suspect. But {loss}"
    )


def _describe_unreadable(
    observation: Observation, unreadable: SideIndex, readable: SideIndex
) -> Iterator[str]:
    if observation.is_valid and observation.is_known:
        side = OPPOSITE_SIDE.get(observation.side)
        if _find_opposite(observation, unreadable) and not _find_opposite(observation, readable):
            yield f"Her {side} side's file cannot be read, so her sides were not compared."
        elif observation.eye_c is None and _find_same_visit(observation, None, unreadable):
            yield "Another of her files cannot be read, and may have shown her eye."


def find_context_warnings(
    rules: Mapping[str, Rule],
    observations: Sequence[Observation],
    history: History,
    results: Sequence[Mapping[str, Decision]],
    undated: Sequence[Observation],
    max_eye_interval: timedelta,
) -> list[list[str]]:
    """Return for each of `observations` the sentences that block `normal`.

    `results` are their decisions. A rule after a conclusive one is not applied here.
    """
    warnings: list[list[str]] = [[] for _ in observations]
    peer_rules = {name: rule for name, rule in rules.items() if getattr(rule, "uses_peers", False)}
    if not peer_rules:
        return warnings
    decided_paths = {path for observation in observations for path in observation.files}
    run = [*observations, *(o for o in undated if decided_paths.isdisjoint(o.files))]
    indices = [index for index, o in enumerate(run) if o.udder_c is not None and not o.problems]
    measured = [run[index] for index in indices]

    unreadable = _index_sides([o for o in run if o.errors and o.udder_c is None])
    if unreadable:
        readable = _index_sides(measured)
        warnings = [list(_describe_unreadable(o, unreadable, readable)) for o in observations]

    corrected_times, bias_c = _correct_outlier_times(measured), _estimate_cold_bias(measured)
    is_intact = not corrected_times and all(
        o.clock and o.is_known and not o.errors for o in measured
    )
    if is_intact and not bias_c:
        return warnings
    restored = [replace(o, errors=(), time=corrected_times.get(id(o), o.time)) for o in measured]
    restored = share_eyes(_restore_identities(_restore_times(restored)), max_eye_interval)
    restored = [_remove_bias(o, bias_c) for o in restored] if bias_c else restored
    for index, guess in zip(indices, restored, strict=True):
        if index < len(observations) and run[index].eye_c is None and guess.eye_c is not None:
            loss = _describe_loss(run[index]) or _OTHER_FILE_LOSS
            warnings[index] = [f"Her eye could not be used, because {loss}"]
    rule_order, originals = list(rules), dict(zip(map(id, restored), measured, strict=True))
    for name, rule in peer_rules.items():
        earlier_names = rule_order[: rule_order.index(name)]
        for index, decision in zip(indices, rule.decide(restored, history), strict=True):
            if index < len(observations) and decision and decision.verdict == Verdict.SUSPECT:
                decisions = results[index]
                if not any(decisions[key].conclusive for key in earlier_names if key in decisions):
                    warnings[index] = [
                        _COLD_BIAS_WARNING
                        if is_intact
                        else _describe_guess(observations[index], decision, originals)
                    ]
    return warnings
