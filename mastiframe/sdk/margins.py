"""The truth table of verdicts, and the verdict of a decided observation at other thresholds."""

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from mastiframe.domain.observations import Verdict
from mastiframe.sdk.temperature_rules import is_above_limit

VERDICTS = tuple(Verdict)
BLOCKED_KEY = "blocked"
"""In `Observation.judged`: 1 if no threshold could give `normal`."""


def compute_verdict_index(is_suspect: Any, is_cleared: Any, is_blocked: Any) -> Any:
    """Return the index of the verdict in `Verdict`. The arguments are bools, or arrays of them."""
    return (1 - is_suspect) * (1 + is_cleared * (1 - is_blocked))


class Margins(NamedTuple):
    """How far an observation's comparisons lie above their thresholds."""

    low: float
    """The largest lower bound. The verdict is suspect while it exceeds the threshold shift."""
    high: float
    """The largest upper bound, or infinity if no threshold can give `normal`."""

    def get_verdict(self, shift: float) -> Verdict:
        """Return the verdict with every threshold raised by `shift`."""
        is_suspect, is_blocked = is_above_limit(self.low, shift), is_above_limit(self.high, shift)
        return VERDICTS[compute_verdict_index(is_suspect, True, is_blocked)]


def compute_margins(judged: Mapping[str, float], limits: Mapping[str, float]) -> Margins | None:
    """Return the margins of `Observation.judged`, or None if `limits` do not determine them."""
    keys = judged.keys() & limits.keys()
    suspect_keys = {key.removesuffix(":suspect") for key in judged if key.endswith(":suspect")}
    if not keys or suspect_keys - keys:
        return None
    low, high = (
        max(judged.get(f"{key}:{end}", judged[key]) - limits[key] for key in keys)
        for end in ("low", "high")
    )
    return Margins(low, inf if BLOCKED_KEY in judged else high)
