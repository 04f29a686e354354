"""Threshold tests on temperature differences, with error bounds and validity checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mastiframe.domain import validation
from mastiframe.domain.history import Visit
from mastiframe.domain.observations import Basis, Decision, Observation, Verdict

OPPOSITE_SIDE: dict[str | None, str] = {"left": "right", "right": "left"}
WET_ADVICE = (
    "it may be wet or dirty, which hides heat. Clean and dry it, wait a few minutes and retake."
)


def is_above_limit(difference_c: float, limit_c: float) -> bool:
    """Compare at four decimals, since in float32 a difference of 0.8 can be 0.800003."""
    return round(difference_c, 4) > round(limit_c, 4)


def format_temperature_difference(difference_c: float, reference_label: str) -> str:
    """Return a phrase such as `0.50 °C warmer than the eye`, for `reference_label="the eye"`."""
    relation = "warmer" if difference_c >= 0 else "colder"
    return f"{abs(difference_c):.2f} °C {relation} than {reference_label}"


def describe_measurement(observation: Observation) -> str:
    """Return a sentence on the warmest region first, or "" if nothing was measured."""
    eye_c, udder_c = observation.eye_c, observation.udder_c
    if udder_c is None:
        if eye_c is not None:
            return f"The eye reads {eye_c:.1f} °C."
        score = observation.score
        return "" if score is None else f"The model's score is {score:.2f}."
    if eye_c is None:
        return f"The udder reads {udder_c:.1f} °C."
    if eye_c > udder_c:
        return f"The eye reads {eye_c:.1f} °C and the udder {udder_c:.1f} °C."
    difference = format_temperature_difference(udder_c - eye_c, "the eye")
    return f"The udder reads {udder_c:.1f} °C, {difference}."


@dataclass(frozen=True)
class Comparison(Decision):
    """A decision from a temperature difference, with the inputs of the verdict policy.

    An undetermined comparison that is neither `is_marginal` nor `is_blocked` abstains.
    """

    bounds: tuple[float, float] | None = None
    """The minimum and maximum that `urgency` could be."""
    is_marginal: bool = False
    """Whether the limit lies within `bounds`."""
    is_blocked: bool = False
    """Whether a doubt blocks `normal` at any limit. It can be set on a suspect too."""
    is_reading_doubted: bool = False
    """Whether that doubt is about the reading itself, which is then no `reference`."""
    can_clear: bool = True
    """False if the comparison could not have revealed the illness."""
    is_quarter_known: bool = True
    """False if the picture may be mirrored, so that neither of its quarters can be named."""
    reference: Observation | None = field(default=None, compare=False, repr=False)
    """The observation that was subtracted, if the reference is a single one."""

    def _replace_normal(self, reason: str) -> "Comparison":
        is_normal = self.verdict == Verdict.NORMAL
        return replace(self, verdict=Verdict.UNDETERMINED, reason=reason) if is_normal else self

    def block_normal(self, reason: str) -> "Comparison":
        """Return a copy that blocks `normal`. `reason` replaces only that of a `normal`."""
        return replace(self._replace_normal(reason), is_blocked=True)

    def withhold_normal(self, reason: str) -> "Comparison":
        """Return a copy that cannot give `normal`. `reason` replaces only that of a `normal`."""
        return replace(self._replace_normal(reason), can_clear=False)


def block_on_wet_reference(finding: str) -> Comparison:
    """Return the result for a side that is much warmer than an opposite side that may be wet."""
    reason = f"{finding} But that side is so cold that {WET_ADVICE}"
    return Comparison(
        Verdict.UNDETERMINED, reason, conclusive=False, is_blocked=True, can_clear=False
    )


class Judge:
    """Converts a temperature difference to a verdict.

    An eye of `fever_c` or more, or an udder `cold_udder_c` below its reference, blocks `normal`.
    Invalid values raise `UsageError`.
    """

    def __init__(self, fever_c: float, cold_udder_c: float) -> None:
        self.fever_c = validation.validate_number("rule.fever_c", fever_c)
        self.cold_udder_c = validation.validate_number("rule.cold_udder_c", cold_udder_c, 0)

    def is_doubtful(self, reading: Observation | Visit) -> bool:
        """Whether `reading` is unfit as a reference: it has cautions, a fever or a cold udder."""
        return bool(
            reading.cautions
            or (reading.eye_c or reading.udder_c or 0) >= self.fever_c
            or -(reading.delta_c or 0) > self.cold_udder_c
        )

    def is_wet_beside(self, reading: Observation, other_side_c: float) -> bool:
        """Whether a `reading` with no eye is cold both in itself and beside `other_side_c`."""
        udder_c = reading.features["udder_c"]
        is_cold = reading.eye_c is None and udder_c < self.fever_c - 2 * self.cold_udder_c
        return is_cold and other_side_c - udder_c > self.cold_udder_c

    def _find_doubt(self, observation: Observation, deficit_c: float, finding: str) -> str | None:
        eye_c, udder_c, delta_c = observation.eye_c, observation.udder_c, observation.delta_c
        if eye_c is not None and eye_c >= self.fever_c:
            return (
                f"{describe_measurement(observation)} An eye of {eye_c:.1f} °C suggests fever, "
                "and fever can hide a hot udder. Examine her."
            )
        if eye_c is None and udder_c is not None and udder_c >= self.fever_c:
            return f"The udder reads {udder_c:.1f} °C, as warm as in a fever. Examine her."
        if delta_c is not None and -delta_c > self.cold_udder_c:
            return (
                f"The udder is {format_temperature_difference(delta_c, 'the eye')}, so {WET_ADVICE}"
            )
        return f"{finding}, so {WET_ADVICE}" if deficit_c > self.cold_udder_c else None

    def compare(
        self,
        observation: Observation,
        difference: float,
        bounds: Sequence[float],
        limit_c: float,
        finding: str,
        setting: str | None = None,
        *,
        conclusive: bool = True,
        reference: Observation | None = None,
        basis: Basis | None = None,
    ) -> Comparison:
        """Test `difference`, which lies within `bounds`, against `limit_c`.

        `finding` states the difference, without a full stop. A single `reference` may itself be
        inflamed, so being much colder than it casts no doubt on `observation`. `basis` is
        returned with `limit_c` as its limit.
        """
        (low, high), limit = bounds, f"the limit of {limit_c:g} °C"
        doubt = self._find_doubt(observation, 0 if reference else -difference, finding)
        is_suspect = is_above_limit(low, limit_c)
        is_marginal = not is_suspect and is_above_limit(high, limit_c)
        if is_suspect:
            relation = "above" if is_above_limit(round(difference, 2), limit_c) else "just above"
            verdict, reason = Verdict.SUSPECT, f"{finding}, {relation} {limit}."
        elif doubt:
            verdict, reason = Verdict.UNDETERMINED, doubt
        elif is_marginal:
            verdict = Verdict.UNDETERMINED
            reason = (
                f"{finding}. Too close to call: the difference lies between {low:+.2f} and "
                f"{high:+.2f} °C, on both sides of {limit}. Retake, or do a milk test."
            )
        elif difference < 0:
            verdict = Verdict.NORMAL
            reason = f"{finding}. Only a difference above {limit_c:+g} °C is suspect."
        else:
            verdict, reason = Verdict.NORMAL, f"{finding}, within {limit}."
        return Comparison(
            verdict,
            reason,
            difference,
            setting,
            conclusive,
            basis=basis and basis._replace(limit_c=limit_c),
            bounds=(low, high),
            is_marginal=is_marginal,
            is_blocked=doubt is not None,
            is_reading_doubted=doubt is not None,
            reference=reference,
        )

    def verdict(
        self,
        observation: Observation,
        difference: float,
        bounds: Sequence[float],
        limit_c: float,
        finding: str,
    ) -> tuple[Verdict, str]:
        """Return the verdict and reason of `compare`, which has the same parameters."""
        comparison = self.compare(observation, difference, bounds, limit_c, finding)
        return comparison.verdict, comparison.reason
