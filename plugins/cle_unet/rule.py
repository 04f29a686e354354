"""The paper's rule: the eye stands for body temperature, and an inflamed udder is warmer."""

from collections.abc import Iterator, Sequence

from mastiframe import Decision, History, Judge, Observation
from mastiframe.sdk import Basis, Chart, ChartData, format_temperature_difference, validation

from .charts import make_temperature_charts


class UdderMinusEye:
    def __init__(self, threshold_c: float, fever_c: float, cold_udder_c: float) -> None:
        self.threshold_c = validation.validate_number("rule.threshold_c", threshold_c)
        self.judge = Judge(fever_c, cold_udder_c)

    def decide(
        self, observations: Sequence[Observation], history: History
    ) -> list[Decision | None]:
        return [self._decide_observation(observation) for observation in observations]

    def _decide_observation(self, observation: Observation) -> Decision | None:
        if observation.eye_c is None or (delta := observation.delta_c) is None:
            return None
        bounds = [observation.features.get(f"delta_{end}_c", delta) for end in ("low", "high")]
        finding = f"The udder is {format_temperature_difference(delta, 'the eye')}"
        limit_c = self.threshold_c
        basis = Basis("eye", "The udder", observation.eye_c + delta, "The eye", observation.eye_c)
        return self.judge.compare(
            observation, delta, bounds, limit_c, finding, "threshold_c", basis=basis
        )

    def make_charts(self, data: ChartData) -> Iterator[Chart]:
        return make_temperature_charts(data, self.threshold_c)
