"""The interface of each kind of component. A component needs no base class.

source -> segmenter -> extractor -> classifier -> rule
frames    masks        feature row  score         verdict
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.domain.features import Columns
from mastiframe.domain.frames import Frame, Mask, Recording
from mastiframe.domain.history import History
from mastiframe.domain.observations import Decision, Evidence, Extraction, Observation
from mastiframe.domain.time_series import Timeline

if TYPE_CHECKING:
    from mastiframe.io.tables import Sheet


@runtime_checkable
class Source(Protocol):
    """A reader of camera files. Its methods are called from several threads at once.

    Attributes:
        priority: Sources are tried in descending order. A catch-all has a negative priority.
    """

    priority: int

    def accepts(self, head: bytes, /) -> bool:
        """Return whether a file that starts with `head` (up to 64 KiB) may be in this format."""

    def open(self, path: Path, /) -> Recording | None:
        """Return the frames of the file at `path`, or None to defer to the next source.

        Raises:
            InputError: The file is in this format, but is malformed.
        """


@runtime_checkable
class RowSource(Protocol):
    """A reader of tables. Its `Component` has `gives=("rows",)`.

    If its class also has `accepts`, and optionally `priority`, as a `Source` does, it reads the
    files that it accepts without being named in `source=`.
    """

    def read(self, path: Path, options: Mapping[str, Any], /) -> "Sheet":
        """Return the table in the file at `path`. `options` is the config's `sheet` section.

        Raises:
            InputError: The file is malformed.
        """


@runtime_checkable
class Segmenter(Protocol):
    """A per-pixel classifier into `BACKGROUND`, `EYE` and `UDDER`.

    Attributes:
        trusted: True for manual annotations, which are measured as drawn; False for predictions.
    """

    trusted: bool

    def segment(self, frames: Sequence[Frame], /) -> Sequence[Mask]:
        """Return one uint8 mask per item of `frames`, with that frame's shape.

        It is called from several threads at once. A video's frames arrive in batches of two, or
        of the optional attribute `batch_size`.
        """


@runtime_checkable
class Resegmenting(Protocol):
    """A segmenter whose outlines get a quality score: their IoU with a second prediction."""

    def segment_perturbed(self, frame: Frame, mask: Mask, /) -> Mask:
        """Return the mask of a perturbed copy of `frame`, mapped back to the pixels of `frame`.

        `mask` is the result of `segment`, and may guide the choice of perturbation.
        """


class Clip(Protocol):
    """One file's (frame, mask) pairs, which an extractor streams in order or fetches by index."""

    @property
    def trusted(self) -> bool:
        """The `trusted` attribute of the segmenter that made the masks."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[tuple[Frame, Mask]]: ...
    def __getitem__(self, index: int, /) -> tuple[Frame, Mask]: ...


@runtime_checkable
class Extractor(Protocol):
    """A feature extractor for camera files. It is called from several threads at once."""

    def extract(self, clips: Sequence[Clip], /) -> Extraction:
        """Return the features of one observation. `clips` has one item per file.

        If the frames support no features, the result gives the cause in `missing` or `problems`.

        Raises:
            InputError: A frame cannot be decoded. Iterating over a clip raises it.
        """


@runtime_checkable
class RowExtractor(Protocol):
    """A feature extractor for tables. Its `Component` has `needs=("rows",)`."""

    def extract_rows(self, sheet: "Sheet", columns: Sequence[str], /) -> Columns:
        """Return one array per feature, computed from `columns` of `sheet`.

        A row's features must depend on that row alone, or they would leak across folds.

        Raises:
            InputError: A cell cannot be parsed.
        """


@runtime_checkable
class HistoryExtractor(Protocol):
    """A table extractor that also reads earlier rows. Its `Component` has `needs=("rows",)`.

    Attributes:
        history_days: How far back it reads. A herd file supplies the stored rows of these days.
    """

    history_days: int

    def extract_history(self, columns: Columns, timeline: Timeline, /) -> Columns:
        """Return one array per feature, for the rows of `columns`, which never hold the label.

        A row's features must not depend on a later row. Name a feature that derives from the
        history of a column `COLUMN__NAME`. `DailySeries` and `compute_history_features` do both.
        """


@runtime_checkable
class Augmenting(Protocol):
    """An extractor that also provides augmented training rows."""

    def copies(self, clips: Sequence[Clip], count: int, /) -> Sequence[Mapping[str, float]]:
        """Return the features of `count` augmentations of `clips`, deterministically."""


@runtime_checkable
class Controlled(Protocol):
    """An extractor with a control that tests whether the background alone predicts the label."""

    def background(self, clips: Sequence[Clip], /) -> Mapping[str, float]:
        """Return the features of `clips` with the udder masked out, or an empty mapping."""


@runtime_checkable
class Explaining(Protocol):
    """An extractor that attributes a score to regions of the frame."""

    def explain(
        self, clips: Sequence[Clip], score: Callable[[NDArray[Any]], NDArray[Any]], /
    ) -> Evidence:
        """Return a frame of `clips` with an `attention` map.

        `score` maps a matrix of this extractor's feature rows to the classifier's margins.
        """


@runtime_checkable
class Stored(Protocol):
    """An extractor whose files are stored in the model directory."""

    def load(self, directory: Path | None, /) -> None:
        """Initialize from the model `directory`, or without one if None. It precedes `extract`.

        Raises:
            InputError: A file in `directory` is missing or malformed.
        """

    def save(self, directory: Path, /) -> None:
        """Write the files that `load` reads into the existing model `directory`."""


@runtime_checkable
class Classifier(Protocol):
    """A scikit-learn estimator. Its input rows are imputed and standardized.

    The score is the output of `predict_proba`, or else the logistic of `decision_function`. An
    estimator with neither is a regressor, and learns the grade if the labels have one.
    """

    def fit(self, rows: NDArray[np.float64], labels: NDArray[np.int_], /) -> Any:
        """Train on `rows`, where 1 in `labels` means mastitis. The return value is ignored.

        An optional parameter named `groups` receives each row's cow index.

        Raises:
            ValueError: A setting is invalid. It is reported as a `UsageError`.
        """

    def predict(self, rows: NDArray[np.float64], /) -> NDArray[Any]:
        """Return one class or grade per row of `rows`."""


@runtime_checkable
class Rule(Protocol):
    """A mapping from observations to verdicts."""

    def decide(
        self, observations: Sequence[Observation], history: History, /
    ) -> Sequence[Decision | None]:
        """Return one decision per observation, or None where the rule lacks its inputs.

        `observations` is the whole run, and `history` the earlier visits. Both are read-only.
        """


@runtime_checkable
class ScoreRule(Rule, Protocol):
    """A rule whose verdict depends on the score alone. Its `Component` has `score_only=True`.

    Cross-validation of a large table calls `flags` once instead of building observations.
    """

    def flags(self, scores: NDArray[np.float64], /) -> NDArray[np.bool_]:
        """Return True for each of `scores` that `decide` calls suspect, and False for normal."""


@runtime_checkable
class Simulator(Protocol):
    """A generator of synthetic cows, for `demo` and for segmenter training."""

    def outlined_frame(self, seed: int, /) -> tuple[Frame, Mask]:
        """Return one training frame and its true mask, determined by `seed`."""

    def write_herd(self, directory: Path, cow_count: int, seed: int, /) -> list[Path]:
        """Write camera files of `cow_count` cows into `directory`, and return their paths."""


@dataclass(frozen=True)
class TrainingJob:
    """The input of `Learner.fit`. It never includes the test split.

    Attributes:
        draw: Samples one training frame, real or simulated, in the configured proportions.
        frames: The number of real training frames, which is one epoch.
        validate: Returns a segmenter's metrics on the validation split.
        settings: The `train` section of the config.
        seed: The seed of all randomness in training.
        start: The model directory with the initial weights, if any.
        folder: The output directory for the model's files.
        checkpoint: The checkpoint file. If it exists, this same job was interrupted.
    """

    draw: Callable[[np.random.Generator], OutlinedFrame]
    frames: int
    validate: Callable[[Segmenter], Mapping[str, float]]
    settings: Mapping[str, Any]
    seed: int
    start: Path | None
    folder: Path
    checkpoint: Path


@runtime_checkable
class Learner(Segmenter, Protocol):
    """A trainable segmenter, which is stored in a model directory.

    Attributes:
        shipped: The default model directory, or None if the user must supply one.
    """

    shipped: Path | None

    def fit(self, job: TrainingJob, /) -> Sequence[Mapping[str, float]]:
        """Train, save into `job.folder`, and return the curve: rows with `step` and `loss`.

        Raises:
            UsageError: A value in `job.settings` is invalid.
        """

    def load(self, directory: Path, /) -> None:
        """Load the model that `fit` saved into `directory`.

        Raises:
            InputError: A file in `directory` is missing or malformed.
        """
