"""The values that rules compare: the side's maximum or a quarter, each alone or minus the eye."""

from collections.abc import Sequence
from dataclasses import replace

from mastiframe import Observation, Verdict
from mastiframe.sdk import (
    Comparison,
    Quarter,
    View,
    format_temperature_difference,
    list_quarters,
    make_value_getter,
)

SIDE_QUANTITIES = ("delta_c", "udder_c")
QUARTER_QUANTITIES = ("fore_delta_c", "fore_c", "rear_delta_c", "rear_c")
VALUE_GETTERS = {name: make_value_getter(name) for name in SIDE_QUANTITIES + QUARTER_QUANTITIES}


def get_value(observation: Observation, quantity: str) -> float:
    """Return `quantity`, which must have been measured."""
    value = VALUE_GETTERS[quantity](observation)
    assert value is not None
    return value


def get_quarter(observation: Observation, quantity: str) -> Quarter | None:
    """Return the quarter that `quantity` measures, or None for the whole side."""
    if quantity in SIDE_QUANTITIES:
        return None
    return list_quarters(observation.side)[quantity.startswith("rear")]


def list_quantities(observation: Observation) -> list[str]:
    """Return the quantities to compare. They are minus the eye, if there is one.

    From behind, the maximum is mostly the crease of the thigh, so only the quarter counts.
    """
    has_eye = observation.delta_c is not None
    suffix = "_delta_c" if has_eye else "_c"
    names = [("fore" if quarter.is_fore else "rear") + suffix for quarter in observation.quarters]
    if observation.view == View.REAR:
        return names
    return ["delta_c" if has_eye else "udder_c", *names]


def get_label(observation: Observation, quantity: str) -> str:
    """Return the name of `quantity` for farm staff, to begin a sentence."""
    if quarter := get_quarter(observation, quantity):
        return f"{quarter.label.capitalize()} quarter{' minus eye' * ('delta' in quantity)}"
    return "Udder minus eye" if quantity == "delta_c" else "The udder"


def describe_difference(
    observation: Observation, quantity: str, reference_c: float, reference_label: str
) -> str:
    value = get_value(observation, quantity)
    difference = format_temperature_difference(value - reference_c, reference_label)
    return f"{get_label(observation, quantity)} is {value:.2f} °C, {difference}"


def _get_offsets(observation: Observation, *feature_names: str) -> tuple[float, float]:
    features = observation.features
    for name in feature_names:
        if (low_c := features.get(f"{name.removesuffix('_c')}_low_c")) is not None:
            high_c = features[f"{name.removesuffix('_c')}_high_c"]
            return low_c - features[name], high_c - features[name]
    return 0, 0


def get_error_bounds(observation: Observation, quantity: str) -> tuple[float, float]:
    """Return the lower and upper bound of `quantity`, as offsets from its value."""
    if not (quarter := get_quarter(observation, quantity)):
        return _get_offsets(observation, quantity, "delta_c")
    low, high = _get_offsets(observation, quarter.feature)
    if "delta" in quantity:  # the eye's part of the bounds of `delta_c`
        (delta_low, delta_high), (udder_low, udder_high) = (
            _get_offsets(observation, name) for name in SIDE_QUANTITIES
        )
        low, high = low + delta_low - udder_low, high + delta_high - udder_high
    return low, high


def combine_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    """Return one result for a side, from those of its maximum and quarters under one threshold.

    The first of `comparisons` alone can clear her. Any can suspect her, or block `normal`.
    """
    first = comparisons[0]
    if len(comparisons) == 1:
        return first
    suspects = [c for c in comparisons if c.verdict == Verdict.SUSPECT]
    suspects.sort(key=lambda c: (c.quarter is None, -(c.urgency or 0)))
    doubts = [c for c in comparisons if c.is_blocked or c.is_marginal]
    main = (suspects or doubts or comparisons)[0]
    others = [c.quarter for c in suspects[1:] if c.quarter]
    bounds = [c.bounds for c in comparisons if c.bounds]
    return replace(
        main,
        reason=main.reason + "".join(f" Test her {q.label} quarter too." for q in others),
        urgency=max((c.urgency for c in comparisons if c.urgency is not None), default=None),
        setting=next((c.setting for c in comparisons if c.setting), None),
        conclusive=first.conclusive,
        bounds=(max(low for low, _ in bounds), max(high for _, high in bounds)) if bounds else None,
        is_marginal=not suspects and any(c.is_marginal for c in comparisons),
        is_blocked=any(c.is_blocked for c in comparisons),
        is_reading_doubted=first.is_reading_doubted,
        can_clear=first.can_clear,
    )
