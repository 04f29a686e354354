"""Metrics by clinical case: the share that is caught, the lead time and the false alerts."""

from collections.abc import Iterator

import numpy as np

from mastiframe.domain.metrics import Metric, make_point_estimate
from mastiframe.modeling.bootstrap import ClusterBootstrap, Replicates, summarize_replicates
from mastiframe.modeling.classification.metrics import compute_auc_replicates
from mastiframe.modeling.classification.predictions import SUSPECT, Predictions
from mastiframe.modeling.datasets.dataset import CaseWindows, Finding

_MAX_HERD_CASES_PER_1000_DAYS = 5
"""This is 180 cases per 100 cows a year, several times a herd's usual incidence."""
_MAX_REPORTED_LEAD_DAYS = 7


def _select_first_rows(keys: np.ndarray, rows: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Return for each distinct key among `rows` the row with the highest `priority`."""
    rows = rows[np.argsort(-priority[rows], kind="stable")]
    return rows[np.unique(keys[rows], return_index=True)[1]]


def _compute_case_replicates(
    run: Predictions, repeat: int, windows: CaseWindows, bootstrap: ClusterBootstrap
) -> Replicates:
    is_tested, is_alert = run.is_tested[repeat], run.verdicts[repeat] == SUSPECT
    in_window = (run.labels == 1) & (windows.cases >= 0)
    lead_days = np.where(is_alert & in_window, windows.lead_days, -1)
    cases = _select_first_rows(windows.cases, np.flatnonzero(is_tested & in_window), lead_days)
    negatives = np.flatnonzero(is_tested & (run.labels == 0))
    days = _select_first_rows(windows.cow_days, negatives, is_alert * 1)
    missed, caught = bootstrap.compute_totals(cases, is_alert[cases] * 1, 2)
    _, lead_total = bootstrap.compute_totals(cases, is_alert[cases] * 1, 2, lead_days[cases])
    quiet_days, alert_days = bootstrap.compute_totals(days, is_alert[days] * 1, 2)
    with np.errstate(invalid="ignore"):
        replicates = {
            "cases": missed + caught,
            "cow_days": quiet_days + alert_days,
            "cases_caught": caught / (missed + caught),
            "lead_days": lead_total / caught,
            "false_alerts_per_1000": 1000 * alert_days / (quiet_days + alert_days),
        }
    leads = np.unique(windows.lead_days[in_window])
    for lead in leads[leads <= _MAX_REPORTED_LEAD_DAYS] if leads.any() else ():
        mask = run.is_scored[repeat] & ((run.labels == 0) | (windows.lead_days == lead))
        auc = compute_auc_replicates(run, repeat, mask, bootstrap)[0]
        replicates[f"auc_{lead:.0f}_days_ahead"] = auc
    return replicates


def compute_case_metrics(
    run: Predictions, windows: CaseWindows, draw_count: int, seed: int
) -> dict[str, Metric]:
    """Return each metric's mean over repeats.

    A case is caught if any row in its window is suspect, and its lead time runs from the first such
    row. A false alert is a negative cow-day with a suspect row. `auc_N_days_ahead` compares only
    the rows N days before a case with the negative rows.
    """
    bootstrap = ClusterBootstrap(run.groups, draw_count, seed, run.is_tested.any(axis=0))
    repeats = [_compute_case_replicates(run, i, windows, bootstrap) for i in range(len(run.folds))]
    metrics = {name: summarize_replicates([r[name] for r in repeats]) for name in repeats[0]}
    return metrics | {n: make_point_estimate(metrics[n]["value"]) for n in ("cases", "cow_days")}


def audit_cases(windows: CaseWindows, labels: np.ndarray) -> Iterator[Finding]:
    """Yield what limits the metrics by case."""
    observed_count = len(np.unique(windows.cases[(labels == 1) & (windows.cases >= 0)]))
    if missing_count := windows.case_count - observed_count:
        yield Finding(
            f"{missing_count:,} of {windows.case_count:,} cases have no row on their day or within "
            "data.horizon_days before it. They could not be caught, and are not in the figures."
        )
    rate = 1000 * observed_count / len(np.unique(windows.cow_days))
    if rate > _MAX_HERD_CASES_PER_1000_DAYS:
        yield Finding(
            f"This is a case-control sample, or otherwise enriched: it has {rate:.0f} cases per "
            "1,000 cow-days, and a herd has about 1. Its precision, accuracy and calibration are "
            "not a herd's, and its false alerts only if its healthy days are typical."
        )
