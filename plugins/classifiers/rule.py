"""The rule that thresholds a classifier's score."""

from collections.abc import Sequence
from typing import Any

from mastiframe.sdk import GRADES, Decision, History, Observation, Verdict, validation


class ThresholdRule:
    """Suspect if the score is at least `threshold`. It implements `ScoreRule`."""

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold = validation.validate_number("rule.threshold", threshold)

    def flags(self, scores: Any) -> Any:
        return scores >= self.threshold

    def decide(
        self, observations: Sequence[Observation], history: History
    ) -> list[Decision | None]:
        return list(map(self._decide_observation, observations))

    def _decide_observation(self, observation: Observation) -> Decision | None:
        if observation.score is None:
            return None
        finding = f"The model's score is {observation.score:.2f}"
        if (grade := observation.features.get("predicted_grade")) is not None:
            finding += f" (grade {GRADES[int(grade)]})"
        limit = f"{self.threshold:.2f}"
        if self.flags(observation.score):
            return Decision(Verdict.SUSPECT, f"{finding}, at least {limit}.", observation.score)
        relation = "just below" if f"{observation.score:.2f}" == limit else "below"
        return Decision(Verdict.NORMAL, f"{finding}, {relation} {limit}.", observation.score)
