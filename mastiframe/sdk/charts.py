"""The protocol through which a component adds charts to an evaluation's report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from mastiframe.domain.observations import Observation, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    """A matplotlib figure that is drawn on demand.

    Attributes:
        title: The heading, which is also the figure's accessible name.
        draw: Draws on the empty figure that it is given, which has constrained layout.
        caption: Plain text that says how to read the chart.
        size_in: The width and height in inches.
    """

    title: str
    draw: Callable[["Figure"], object]
    caption: str = ""
    size_in: tuple[float, float] = (7.5, 3.0)

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def to_figure(self) -> "Figure":
        """Return a new figure with the chart drawn on it, to display or to save."""
        from matplotlib.figure import Figure

        self.draw(figure := Figure(self.size_in, layout="constrained"))
        return figure


class RegressionFit(NamedTuple):
    """A regressor's outputs on one part of a split.

    Attributes:
        r: Pearson's correlation between target and output, over the whole part.
        targets: The grades, or else the labels, of up to 500 evenly spaced cases.
        outputs: The regressor's outputs for the same cases.
    """

    r: float
    targets: NDArray[Any]
    outputs: NDArray[Any]


@dataclass(frozen=True)
class ChartData:
    """The read-only result of an evaluation. Each array has one item per case.

    Attributes:
        feature_names: The names of the columns of `rows`.
        rows: The features before selection and scaling, with NaN for a missing value.
        labels: 1 for mastitis, and 0 for healthy.
        grades: The cell-count grades, as indexes into `GRADES`, or None.
        scores: The held-out scores of the first repeat, with NaN where there is none.
        verdicts: The held-out verdicts of the first repeat.
        get_observations: Returns the cases as observations. It is slow for a large table.
        fits: For a regressor, each split's `train`, `validation` and `test` part. A part whose
            targets or outputs are constant is absent.
    """

    feature_names: Sequence[str]
    rows: NDArray[Any]
    labels: NDArray[Any]
    grades: NDArray[Any] | None
    scores: NDArray[Any]
    verdicts: Sequence[Verdict]
    get_observations: Callable[[], Sequence[Observation]]
    fits: Sequence[Mapping[str, RegressionFit]]


@runtime_checkable
class Charting(Protocol):
    """An extractor, selector, sampler, classifier or rule that adds charts to `evaluate`."""

    def make_charts(self, data: ChartData, /) -> Iterable[Chart]:
        """Return the charts that `data` supports. It is called on an unfitted instance.

        An exception is logged as a warning, and the report omits this component's charts.
        """
