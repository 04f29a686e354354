"""The published rule: any of three clinical signs means mastitis."""

from collections.abc import Sequence
from functools import cache

from mastiframe.sdk import YES_NO, Decision, History, Observation, Verdict, normalize_column_name

_normalize_name = cache(normalize_column_name)


class ThreeSignsRule:
    def __init__(self, signs: Sequence[str] = ("Pain", "Hardness", "Milk_visibility")) -> None:
        self.signs = [str(sign) for sign in signs]

    def decide(
        self, observations: Sequence[Observation], history: History
    ) -> list[Decision | None]:
        return list(map(self._decide_observation, observations))

    def _decide_observation(self, observation: Observation) -> Decision:
        cells, features = observation.cells.items(), observation.features.items()
        flags = {_normalize_name(name): YES_NO.get(text.lower()) for name, text in cells}
        flags |= {_normalize_name(name): value > 0 for name, value in features if value >= 0}
        if present := [sign for sign in self.signs if flags.get(_normalize_name(sign))]:
            return Decision(Verdict.SUSPECT, f"The table records {' and '.join(present)}.")
        if missing := ", ".join(s for s in self.signs if flags.get(_normalize_name(s)) is None):
            return Decision(Verdict.UNDETERMINED, f"There is no yes or no for {missing}.")
        return Decision(Verdict.NORMAL, "None of the signs is recorded.")
