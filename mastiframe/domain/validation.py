"""Validators for component settings, which arrive from YAML with any type.

Each takes the setting's `name` and `value`, returns the value, and raises `UsageError` otherwise.
"""

from collections.abc import Collection, Iterable
from math import inf
from typing import Any

from mastiframe.errors import UsageError


def suggest_choice(word: str, choices: Iterable[str]) -> str:
    """Return advice that names the `choices` closest to `word`, or else all of them."""
    from difflib import get_close_matches

    choices = sorted(choices)
    if matches := get_close_matches(word, choices, n=3):
        return f"did you mean {' or '.join(matches)}?"
    return f"choose from {', '.join(choices) or 'none installed'}"


def describe_range(number_type: type, low: float, high: float | None = None) -> str:
    """Return the words for an inclusive range of `int` or `float` values."""
    if number_type is int:
        return f"a whole number {f'of at least {low}' if high is None else f'from {low} to {high}'}"
    return f"a number from {low:g} to {inf if high is None else high:g}"


def _require_valid(is_valid: bool, name: str, expected: str, value: Any) -> Any:
    if not is_valid:
        raise UsageError(f"{name} must be {expected}, not {value!r}")
    return value


def validate_number(name: str, value: Any, low: float = -inf, high: float = inf) -> float:
    """Accept an int or float in the inclusive range, but no bool or NaN."""
    is_valid = isinstance(value, int | float) and type(value) is not bool and low <= value <= high
    return float(_require_valid(is_valid, name, describe_range(float, low, high), value))


def validate_integer(name: str, value: Any, low: int = 0) -> int:
    """Accept an int of at least `low`."""
    return _require_valid(
        type(value) is int and value >= low, name, describe_range(int, low), value
    )


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Accept one of `choices`."""
    is_valid = isinstance(value, str) and value in choices
    return _require_valid(is_valid, name, f"one of {', '.join(choices)}", value)


def validate_bool(name: str, value: Any) -> bool:
    """Accept True or False."""
    return _require_valid(isinstance(value, bool), name, "true or false", value)


def validate_network_size(name: str, value: Any) -> tuple[int, int]:
    """Accept a height and width that five halvings divide evenly."""
    sides = value if isinstance(value, list | tuple) and len(value) == 2 else [None]
    is_valid = all(isinstance(side, int) and 0 < side <= 4096 and side % 32 == 0 for side in sides)
    return tuple(_require_valid(is_valid, name, "two multiples of 32, such as [256,320]", value))
