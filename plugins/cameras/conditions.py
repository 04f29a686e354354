"""Valid and plausible ranges of the measuring conditions."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from mastiframe.sdk import validation


class _Limits(NamedTuple):
    label: str
    unit: str
    valid: tuple[float, float]
    """A setting outside this range is a usage error."""
    plausible: tuple[float, float]
    """A stored value outside this range supports no verdict until a setting replaces it."""
    example: float


_LIMITS = {
    "emissivity": _Limits("emissivity", "", (0.01, 1), (0.9, 1), 0.98),
    "distance_m": _Limits("distance", " m", (0, 1000), (0, 25), 1.8),
    "air_c": _Limits("air temperature", " °C", (-60, 70), (-35, 50), 20),
    "reflected_c": _Limits("reflected temperature", " °C", (-100, 200), (-40, 60), 20),
    "humidity": _Limits("relative humidity", "", (0, 1), (0, 1), 0.5),
    "window_c": _Limits("window temperature", " °C", (-60, 150), (-35, 60), 20),
    "window_transmission": _Limits("window transmission", "", (0.01, 1), (0.9, 1), 1),
}


def normalize_humidity(humidity: Any) -> Any:
    """Return a fraction. No barn is as dry as 2 %, so a number from 2 to 100 is a percentage."""
    return humidity / 100 if isinstance(humidity, int | float) and 2 < humidity <= 100 else humidity


def validate_overrides(settings: Mapping[str, Any]) -> dict[str, float]:
    """Return the `settings` that are not None. Raises `UsageError` for one out of range."""
    settings = {**settings, "humidity": normalize_humidity(settings.get("humidity"))}
    return {
        name: validation.validate_number(f"source.{name}", value, *_LIMITS[name].valid)
        for name, value in settings.items()
        if value is not None
    }


def find_emissivity_problem(emissivity: float) -> str | None:
    """Return a problem if `emissivity` is implausible, for a file that no setting can correct."""
    limits = _LIMITS["emissivity"]
    if limits.plausible[0] <= emissivity <= limits.plausible[1]:
        return None
    return (
        f"the camera used emissivity {emissivity:g}, which is not plausible for a cow; "
        f"set it to {limits.example:g} on the camera and retake"
    )


def find_conditions_problem(
    conditions: Mapping[str, float], overridden: Collection[str]
) -> str | None:
    """Return a problem that names each implausible stored value and its setting, if any."""
    findings, remedies = [], []
    for name, value in conditions.items():
        label, unit, _, (low, high), example = _LIMITS[name]
        is_unused = name == "window_c" and conditions["window_transmission"] == 1
        if not (low <= value <= high or is_unused or name in overridden):
            findings.append(f"{label} {value:g}{unit}")
            remedies.append(f"source.{name}={example:g}")
    if not findings:
        return None
    return (
        f"the file stores {' and '.join(findings)}, which is not plausible for a cow; "
        f"state what was true, for example {' '.join(remedies)}"
    )
