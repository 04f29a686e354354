"""Each variable against the reference result, corrected for their number."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import fisher_exact, spearmanr
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests

from mastiframe.config.schema import AssociateConfig, Config, DataConfig
from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.io.tables.milk_results import infer_test_kind, read_reference_results
from mastiframe.modeling.associations import regression
from mastiframe.modeling.associations.rations import Rations, summarize_rations
from mastiframe.modeling.associations.variables import (
    Variable,
    build_variables,
    describe_confounding,
)
from mastiframe.modeling.datasets.table_columns import read_measurement_columns
from mastiframe.modeling.datasets.table_labels import LabeledTable

_CORRECTIONS = {"holm": "holm", "fdr": "fdr_bh"}
_CURVE_POINTS = 300


@dataclass
class Effect:
    name: str
    count: int
    per: str = ""
    """What the odds ratio is for: one SD, or one group against the other."""
    odds_ratio: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_adjusted: float | None = None
    p_logistic: float | None = None
    """Wald's, from ordinary logistic regression."""
    p_fisher: float | None = None
    groups: str = ""
    curve: tuple[NDArray[Any], NDArray[Any]] | None = field(default=None, repr=False)
    """Values of the variable, and the fitted probability of mastitis at each."""


EFFECT_COLUMNS = [column.name for column in fields(Effect) if column.repr]


@dataclass(frozen=True, repr=False)
class Associations:
    reference: str
    """The name of the outcome."""
    effects: list[Effect]
    notes: list[str]
    rations: list[Rations]
    against_label: Associations | None = None
    """The same analysis against the table's label, if the outcome is a model's verdict."""

    def to_frame(self) -> pd.DataFrame:
        """Return the rows of `associations.csv`."""
        return (
            pd.DataFrame(map(vars, self.effects), columns=EFFECT_COLUMNS)
            .fillna(np.nan)
            .infer_objects()
        )

    def __repr__(self) -> str:
        p_values = (effect.p_adjusted or effect.p for effect in self.effects)
        count = sum(p_value is not None and p_value < 0.05 for p_value in p_values)
        text = f"Associations of {len(self.effects)} variables with {self.reference}"
        return f"<{text}; {count} significant at 0.05>"


def _estimate_effect(
    variable: Variable, labels: NDArray[Any], cows: NDArray[Any], settings: AssociateConfig
) -> Effect:
    valid_mask = ~np.isnan(variable.values)
    x, y, cows = variable.values[valid_mask], labels[valid_mask], cows[valid_mask]
    effect, levels = Effect(variable.name, len(x)), np.unique(x)
    if len(levels) < 2 or len(np.unique(y)) < 2:
        return effect
    # Each cow has a total weight of 1, whatever its row count.
    weights, is_binary = 1 / np.bincount(cows)[cows], len(levels) == 2
    center, unit = x.mean(), np.ptp(levels) if is_binary else x.std()
    fit = logistic_fit = regression.fit_logistic((x - center) / unit, y, weights)
    scale: float = unit
    if settings.method == "firth":
        fit = regression.fit_firth((x - center) / unit, y, weights)
    elif settings.method == "published_l1":
        alphas = {normalize_column_name(name): alpha for name, alpha in settings.alphas.items()}
        alpha = alphas.get(normalize_column_name(variable.name), settings.alpha)
        # Uncentered, the penalty on the intercept would shrink the slope to zero.
        fit, scale = regression.fit_published_l1(x - center, y, alpha), 1.0
    effect.odds_ratio, effect.low, effect.high = (
        None if slope is None else float(np.exp(np.clip(slope * unit / scale, -700, 700)))
        for slope in (fit.slope, fit.low, fit.high)
    )
    effect.p, effect.p_logistic, effect.per = fit.p, logistic_fit.p, f"SD of {unit:.3g}"
    if is_binary:
        counts = [[int((y[x == level] == k).sum()) for k in (1, 0)] for level in levels[::-1]]
        effect.per = f"{levels[1]:g} against {levels[0]:g}"
        effect.groups = " against ".join(f"{row[0]} of {sum(row)}" for row in counts)
        effect.p_fisher = float(fisher_exact(counts).pvalue) if (weights == 1).all() else None
    if fit.intercept is not None and fit.slope is not None:
        grid = np.linspace(levels[0], levels[-1], _CURVE_POINTS)
        effect.curve = grid, expit(fit.intercept + fit.slope * (grid - center) / scale)
    return effect


def _describe_test_agreement(sheet: Sheet, data: DataConfig) -> Iterator[str]:
    """Compare the SCC and CMT columns, if `sheet` has one of each."""
    scc, cmt = ([n for n in sheet.names if infer_test_kind(n) == kind] for kind in ("scc", "cmt"))
    if len(scc) != 1 or len(cmt) != 1:
        return
    data = data.replace_fields(label_is=None, positive=None)
    counts, scores = (read_reference_results(sheet, name, data) for name in (*scc, *cmt))
    valid_mask = ~np.isnan(counts.positive + scores.positive)
    cells = (2 * counts.positive + scores.positive)[valid_mask].astype(int)
    table = np.bincount(cells, minlength=4).reshape(2, 2)
    if counts.scc is None or not (table.any(axis=0).all() and table.any(axis=1).all()):
        return
    kappa = cohens_kappa(table, return_results=False)
    grades = scores.positive if scores.grades is None else scores.grades
    yield (
        f"{cmt[0]} agrees with {scc[0]} at {data.scc_limit:,} cells per mL in "
        f"{table.trace() / len(cells):.0%} of {len(cells)} rows (kappa {kappa:.2f}, rank "
        f"correlation {spearmanr(counts.scc[valid_mask], grades[valid_mask]).statistic:.2f})."
    )
    if kappa < 0.4:
        yield "CMT stands in for SCC, so such poor agreement casts doubt on one of them."


def select_reference(sheet: Sheet, data: DataConfig) -> DataConfig:
    """Beside an SCC column, CMT is the reference, as in the paper."""
    columns = {infer_test_kind(name): name for name in sheet.names}
    if data.label is None and "yes_no" not in columns and {"scc", "cmt"} <= {*columns}:
        return data.replace_fields(label=columns["cmt"])
    return data


def analyze_associations(sheet: Sheet, config: Config) -> Associations:
    """Test each variable of `sheet` against its label. The smallest p is first."""
    settings = config.associate
    is_published = settings.method == "published_l1"
    correction = settings.correction or ("none" if is_published else "holm")
    table = LabeledTable(sheet, config.replace_fields(data=select_reference(sheet, config.data)))
    columns = read_measurement_columns(table.sheet, table.roles, config.data)[0]
    cows = table.assign_groups()
    notes = [*(f.text for f in table.findings), *_describe_test_agreement(sheet, config.data)]
    notes += describe_confounding(columns, table.farms)
    if (cow_count := cows.max() + 1) < len(cows) and not is_published:
        notes.append(f"{len(cows):,} rows come from {cow_count:,} cows, and each cow counts once.")

    labels, variables = table.labels.astype(float), build_variables(columns, not is_published)
    effects = [_estimate_effect(variable, labels, cows, settings) for variable in variables]
    tested = [effect for effect in effects if effect.p is not None]
    if tested and correction != "none":
        adjusted = multipletests([effect.p for effect in tested], method=_CORRECTIONS[correction])
        for effect, p_value in zip(tested, adjusted[1].tolist(), strict=True):
            effect.p_adjusted = p_value
    if names := ", ".join(effect.name for effect in effects if effect.p is None):
        notes.append(f"Not estimable, which is not the same as not significant: {names}.")
    if is_published:
        notes.append("Wald p-values after L1 shrinkage are not valid. Use them only to reproduce.")
    effects.sort(key=lambda effect: 2 if effect.p is None else effect.p)
    rations = list(summarize_rations(table.sheet, columns, labels, cows))
    return Associations(", ".join(table.label_columns), effects, notes, rations)
