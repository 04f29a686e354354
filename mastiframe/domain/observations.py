"""The values that the stages exchange: key, extraction, measurement, decision and observation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mastiframe.domain.anatomy import Line, Quarter, View, list_quarters
from mastiframe.domain.clocks import is_plausible_time
from mastiframe.domain.frames import Frame, Mask, QuarterLayout
from mastiframe.domain.identity import CowKey, IdentitySource, make_cow_key
from mastiframe.domain.passages import Passage, ResumePoint
from mastiframe.errors import InputError

_FORE_FEATURES: dict[str | None, str] = {q.side: q.feature for q in Quarter if q.is_fore}
_REAR_FEATURES: dict[str | None, str] = {q.side: q.feature for q in Quarter if not q.is_fore}


class Verdict(StrEnum):
    """The outcome of screening. Members are in the sort order of results."""

    SUSPECT = "suspect"
    UNDETERMINED = "undetermined"
    NORMAL = "normal"


class Basis(NamedTuple):
    """The comparison behind a verdict: `value_c` minus `reference_c`, tested against `limit_c`."""

    kind: Literal["eye", "opposite", "herd", "history", "ceiling"]
    subject: str
    """What `value_c` is, for farm staff, such as `Left rear quarter`."""
    value_c: float
    reference: str
    """What `reference_c` is, such as `Right rear quarter`."""
    reference_c: float
    limit_c: float = 0


@dataclass(frozen=True)
class Decision:
    """One rule's result for one observation."""

    verdict: Verdict
    reason: str
    """Plain sentences for farm staff."""
    urgency: float | None = None
    """The value that the rule tested; higher is worse. It ranks suspects and defines the ROC."""
    setting: str | None = None
    """The `rule.*` key of the threshold on `urgency`, if it differs from the rule's name."""
    conclusive: bool = True
    """If False, later rules also apply, and take precedence unless `verdict` is suspect."""
    quarter: Quarter | None = None
    """The quarter that the rule compared, or None for the whole side."""
    basis: Basis | None = None


@dataclass(frozen=True, eq=False)
class Evidence:
    """A frame that a measurement came from."""

    frame: Frame
    mask: Mask
    hottest: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The row and column of the maximum, by region name."""
    attention: Any = None
    """Each pixel's contribution to a classifier's score."""
    layout: QuarterLayout = field(default_factory=QuarterLayout)
    """The quarters as they were measured."""


@dataclass(frozen=True)
class Extraction:
    """An extractor's result for one observation."""

    features: Mapping[str, float]
    """Values by feature name. A feature that could not be measured is omitted."""
    evidence: tuple[Evidence, ...] = ()
    missing: tuple[str, ...] = ()
    """Why features are omitted. It becomes the reason if no rule has its inputs."""
    problems: tuple[str, ...] = ()
    """Why the features cannot support any verdict."""
    cautions: tuple[str, ...] = ()
    """Why the features could conceal mastitis. They block `normal` and allow `suspect`."""
    notes: tuple[str, ...] = ()
    """Information with no effect on the verdict, such as the count of rejected frames."""


@dataclass(frozen=True)
class Thumbnail:
    """`Evidence`, reduced to what a report shows, so that a large herd fits in memory."""

    jpeg: bytes
    width: int
    height: int
    outlines: Mapping[str, str]
    """SVG path data in frame pixels, by region name."""
    hottest: Mapping[str, tuple[int, int]]
    scale_c: tuple[float, float] | None
    path: Path | None
    index: int
    caption: str = ""
    divider: Line | None = None
    """The line between the quarters."""
    quarter_labels: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The row and column of each quarter's center, by its code."""


@dataclass(frozen=True)
class Measurement:
    """The result of the source, segmenter and extractor for some files. It has no cow identity."""

    extraction: Extraction = field(default_factory=lambda: Extraction({}))
    """Without `evidence`, which `pictures` replaces."""
    time: datetime | None = None
    """The camera's time of the first frame."""
    frame_count: int = 0
    parameters: Mapping[str, Any] = field(default_factory=dict)
    errors: tuple[InputError, ...] = ()
    pictures: tuple[Thumbnail, ...] = ()
    copies: Sequence[Mapping[str, float]] = ()
    """The features of augmented copies. This and the following fields are set for data sets."""
    background: Mapping[str, float] = field(default_factory=dict)
    fingerprints: tuple[str, ...] = ()
    """The digest of each file's first frame."""
    shape: tuple[int, int] | None = None
    side: str | None = None
    view: View | None = None
    """This and `side` are as stated, or as the labels of the outlines imply."""
    opposite: "Measurement | None" = None
    """The right side, if the files show both and this is the left."""
    passage: Passage | None = None
    """Set if a cow walked through the view. This and the following fields are set for lanes."""
    parts: "tuple[Measurement, ...] | None" = None
    """If not None, these stand for the files: one per passage, and one per damaged file."""
    files: tuple[Path, ...] = ()
    """The files of one of `parts`."""
    resume: ResumePoint | None = None


@dataclass
class ObservationKey:
    """One cow, side and visit, with its files: the result of grouping."""

    cow: str
    side: str | None = None
    time: datetime | date | None = None
    files: tuple[Path, ...] = ()
    _: KW_ONLY
    farm: str = ""
    """As typed, and empty if none was stated. It is part of the cow's identity."""
    identity_source: IdentitySource = IdentitySource.UNRECORDED
    view: View | None = None
    """None if it is unknown. A key of both rear quarters has `View.REAR` and no `side`."""
    shown_quarters: Mapping[Path, Quarter] = field(default_factory=dict)
    """The quarter of each file that is a close-up of only one."""
    notes: tuple[str, ...] = ()
    context_warnings: tuple[str, ...] = ()
    """Why a comparison is unavailable, such as unusable history or an implausible clock. Like
    `cautions` they block `normal`, but the reading remains a valid reference."""
    start_frame: int | None = None
    """If not None, `files` continue a lane recording that was scanned up to this frame."""

    @property
    def cow_key(self) -> CowKey:
        """Equal for observations of one cow, provided that both have `is_known`."""
        return make_cow_key(self.cow, self.farm)

    @property
    def is_known(self) -> bool:
        """False if `cow` is only a file stem or a line number, and so could be any cow."""
        return self.identity_source != IdentitySource.NONE

    @property
    def clock(self) -> datetime | date | None:
        """The wall time without its zone, or None if `time` is missing or implausible."""
        is_stated = self.identity_source == IdentitySource.TABLE  # no camera clock to be reset
        if self.time is None or not (is_stated or is_plausible_time(self.time)):
            return None
        return self.time.replace(tzinfo=None) if isinstance(self.time, datetime) else self.time


@dataclass
class Observation(ObservationKey):
    """The result of screening one cow, side and visit. See `Extraction` for the text fields."""

    verdict: Verdict = Verdict.UNDETERMINED
    reason: str = ""
    rule: str | None = None
    """The name of the rule that gave the verdict."""
    features: Mapping[str, float] = field(default_factory=dict)
    score: float | None = None
    """The classifier's probability of mastitis, or its grade, if the pipeline has a classifier."""
    urgency: float | None = None
    """See `Decision`."""
    line: int | None = None
    """The line number, if the observation is a row of a table."""
    cells: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The unparsed cells of that row."""
    frames: int = 0
    """The number of frames read."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The camera values that the temperatures were computed with."""
    missing: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    errors: tuple[InputError, ...] = ()
    """The files that could not be used, wholly or in part."""
    pictures: tuple[Thumbnail, ...] = field(default=(), repr=False)
    judged: Mapping[str, float] = field(default_factory=dict)
    """The urgency from each applied rule, by the key of its threshold."""
    method: str = ""
    """In a herd file, a digest of the models and settings that measured it."""
    quarter: Quarter | None = None
    """The quarter to test: the one that is suspect, or else the only one in view."""
    basis: Basis | None = None
    """The comparison that gave the verdict, if it was one of temperatures."""
    passage: Passage | None = None
    """Where and when she crossed the view, if no manifest or file name identified the file."""

    @property
    def is_valid(self) -> bool:
        """Whether rules may use the features."""
        return not (self.errors or self.problems)

    @property
    def kind(self) -> str:
        """The `scale` and aspect. Udders are compared only between observations of one kind."""
        return f"{self.scale} rear" if self.view == View.REAR else self.scale

    @property
    def scale(self) -> str:
        """The camera, emissivity and encoding, which together define the temperature scale."""
        emissivity = self.parameters.get("emissivity") or 0
        suffix = " from shades" if "range_c" in self.parameters else ""
        return f"{self.parameters.get('camera', '')} {emissivity:.2f}{suffix}"

    @property
    def eye_c(self) -> float | None:
        """The eye's maximum, or None if it was not measured."""
        return self.features.get("eye_c")

    @property
    def udder_c(self) -> float | None:
        """The udder's maximum on this side, or None if it was not measured."""
        return self.features.get("udder_c")

    @property
    def delta_c(self) -> float | None:
        """`udder_c` minus `eye_c`, or None if it was not measured."""
        return self.features.get("delta_c")

    @property
    def quarters(self) -> dict[Quarter, float]:
        """The temperature of each measured quarter of this side."""
        names = ((quarter, quarter.feature) for quarter in list_quarters(self.side))
        return {quarter: self.features[name] for quarter, name in names if name in self.features}

    @property
    def fore_c(self) -> float | None:
        """The temperature of this side's fore quarter, or None if it was not measured."""
        return self.features.get(_FORE_FEATURES.get(self.side, ""))

    @property
    def rear_c(self) -> float | None:
        """The temperature of this side's rear quarter, or None if it was not measured."""
        return self.features.get(_REAR_FEATURES.get(self.side, ""))

    @property
    def simulated(self) -> bool:
        """Whether the simulator made the files."""
        return self.parameters.get("camera") == "Simulated"


def build_observation(key: ObservationKey, measurement: Measurement) -> Observation:
    """Return the undecided observation. The camera's time applies unless `key` has a datetime."""
    extraction = measurement.extraction
    time = key.time if isinstance(key.time, datetime) else measurement.time or key.time
    return replace(
        Observation(**vars(key)),
        side=key.side or measurement.side,
        view=measurement.view or key.view,
        time=time,
        features=extraction.features,
        frames=measurement.frame_count,
        parameters=measurement.parameters,
        missing=extraction.missing,
        problems=extraction.problems,
        cautions=extraction.cautions,
        notes=key.notes + extraction.notes,
        errors=measurement.errors,
        pictures=measurement.pictures,
        passage=None if key.is_known else measurement.passage,
    )


def build_observations(key: ObservationKey, measurement: Measurement) -> list[Observation]:
    """Return `build_observation` for each side that was measured: two for a rear view."""
    return [build_observation(key, item) for item in (measurement, measurement.opposite) if item]


def add_context_warning(observation: Observation, warning: str) -> Observation:
    """Return a copy of `observation` whose `context_warnings` contain `warning` once."""
    warnings = tuple(dict.fromkeys((*observation.context_warnings, warning)))
    return replace(observation, context_warnings=warnings)


def add_clock_warning(observation: Observation) -> Observation:
    """Return `observation`, with a context warning if its time is implausible."""
    if observation.time is None or observation.clock is not None:
        return observation
    return add_context_warning(
        observation,
        f"The time {observation.time.isoformat()[:10]} is implausible, so she was compared with "
        "no other visit. Set the camera's clock, and state the time in a manifest.",
    )


def sort_by_urgency(observations: Sequence[Observation]) -> list[Observation]:
    """Sort by verdict, suspects by descending urgency, then by farm, cow (9 before 10) and side."""

    def get_sort_key(observation: Observation) -> tuple[Any, ...]:
        urgency = (observation.urgency or 0) if observation.verdict == Verdict.SUSPECT else 0
        cow = [p.zfill(20) if p.isdigit() else p for p in re.split(r"(\d+)", observation.cow)]
        verdict_index = list(Verdict).index(observation.verdict)
        return verdict_index, -urgency, observation.cow_key.farm, cow, observation.side or ""

    return sorted(observations, key=get_sort_key)
