"""The read-only history that rules receive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mastiframe.domain.identity import CowKey, make_cow_key


class Visit(NamedTuple):
    """The fields of a stored observation that comparisons need. It is kept small for speed."""

    cow: str
    side: str | None
    kind: str
    """See `Observation.kind`."""
    milking: str
    """The start of the milking, in ISO 8601."""
    eye_c: float | None
    udder_c: float | None
    delta_c: float | None
    score: float | None
    verdict: str
    cautions: int
    """The length of `Observation.cautions`."""
    farm: str = ""
    method: str = ""
    """See `Observation.method`. Scores are comparable only within one method."""
    fore_c: float | None = None
    rear_c: float | None = None
    """The quarters of `side`. They are None if only the side's maximum was stored."""

    @property
    def cow_key(self) -> CowKey:
        """See `Observation.cow_key`."""
        return make_cow_key(self.cow, self.farm)


@dataclass(frozen=True)
class History:
    """The records that precede the current milking. It is empty without a herd file."""

    visits: Sequence[Visit] = ()
    """Valid observations of identified cows, oldest first."""
    tested: Mapping[tuple[CowKey, str | None, str], bool] = field(default_factory=dict)
    """Whether a milk test was positive, by the cow, side and ISO date that it applies to."""
    blind_quarters: Mapping[CowKey, frozenset[str]] = field(default_factory=dict)
    """Each cow's quarters that give no milk. They are never compared."""

    def get_test_result(self, visit: Visit) -> bool | None:
        """Return whether the milk test for `visit` was positive, or None if there was none."""
        return self.tested.get((visit.cow_key, visit.side, visit.milking[:10]))
