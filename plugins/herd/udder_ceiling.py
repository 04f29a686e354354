"""The `udder_ceiling` rule: compares an udder without an eye with the warmest healthy eye."""

from collections.abc import Sequence
from dataclasses import dataclass

from mastiframe import Decision, History, Observation
from mastiframe.sdk import Basis, View, format_temperature_difference

from .base_rule import TemperatureRule
from .quantities import get_error_bounds


@dataclass
class UdderCeiling(TemperatureRule):
    """Above `fever_c + threshold_c`, the cow either has a fever or fails udder minus eye."""

    threshold_c: float

    def decide(
        self, observations: Sequence[Observation], history: History
    ) -> list[Decision | None]:
        return [self._compare_udder(observation) for observation in observations]

    def _compare_udder(self, observation: Observation) -> Decision | None:
        udder_c, limit_c = observation.udder_c, self.threshold_c
        if observation.view == View.REAR:  # the maximum is mostly the crease of the thigh
            peaks = (observation.features.get(q.peak_feature) for q in observation.quarters)
            udder_c = next(peaks, udder_c)
        if observation.eye_c is not None or udder_c is None or udder_c < self.fever_c:
            return None
        difference = udder_c - self.fever_c
        label = f"the {self.fever_c:g} °C at which fever begins"
        finding = f"The udder reads {udder_c:.1f} °C, too hot for a healthy cow: "
        finding += format_temperature_difference(difference, label)
        bounds = [difference + error for error in get_error_bounds(observation, "udder_c")]
        basis = Basis("ceiling", "The udder", udder_c, "The start of fever", self.fever_c)
        return self.judge.compare(
            observation,
            difference,
            bounds,
            limit_c,
            finding,
            "threshold_c",
            conclusive=False,
            basis=basis,
        )
