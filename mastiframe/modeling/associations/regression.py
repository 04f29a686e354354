"""Logistic regression on one predictor, in three ways."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import expit
from scipy.stats import chi2
lazy from statsmodels.discrete.discrete_model import Logit
lazy from statsmodels.genmod.families import Binomial
lazy from statsmodels.genmod.generalized_linear_model import GLM

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Fit:
    """Log odds. What cannot be estimated is None."""

    intercept: float | None = None
    slope: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def fit_firth(x: Floats, y: Floats, weights: Floats) -> Fit:
    """Finite under separation. The interval and the p-value profile the penalized likelihood."""
    x, indices = np.unique(x, return_inverse=True)
    totals, positives = np.bincount(indices, weights), np.bincount(indices, weights * y)

    def compute_deviance(intercept: float, slope: float) -> float:
        logits = intercept + slope * x
        variance = totals * expit(logits) * expit(-logits) + 1e-300
        information = variance.sum() * (variance @ (x - variance @ x / variance.sum()) ** 2)
        loss = totals @ np.logaddexp(0, logits) - positives @ logits
        return 2 * loss - np.log(information + 1e-300)

    optimum = minimize(lambda parameters: compute_deviance(*parameters), [0, 0], method="BFGS")
    intercept, slope = map(float, optimum.x)

    def profile_deviance(fixed_slope: float, offset: float = 0) -> float:
        # Under separation the optimal intercept moves with the slope.
        bound = 10 + abs(fixed_slope) * np.abs(x).max()
        profile = minimize_scalar(compute_deviance, args=(fixed_slope,), bounds=(-bound, bound))
        return max(profile.fun - optimum.fun, 0) - offset

    def find_bound(direction: int) -> float:
        step, critical_value = 0.5 * direction, chi2.isf(0.05, 1)
        while profile_deviance(slope + step) < critical_value:
            step *= 2
        return brentq(profile_deviance, slope, slope + step, args=(critical_value,), xtol=1e-6)

    p_value = float(chi2.sf(profile_deviance(0), 1))
    return Fit(intercept, slope, find_bound(-1), find_bound(1), p_value)


def _extract_wald_fit(result: Any) -> Fit:
    values = *result.params, *result.conf_int()[1], result.pvalues[1]
    return Fit(*(float(value) if np.isfinite(value) else None for value in values))


def fit_logistic(x: Floats, y: Floats, weights: Floats) -> Fit:
    """Return an empty `Fit` under separation."""
    positives, negatives = x[y == 1], x[y == 0]
    if positives.min() >= negatives.max() or positives.max() <= negatives.min():
        return Fit()
    return _extract_wald_fit(
        GLM(y, np.column_stack([x**0, x]), Binomial(), var_weights=weights).fit()
    )


def fit_published_l1(x: Floats, y: Floats, alpha: float) -> Fit:
    """Wald's p after shrinkage is not valid, and a slope trimmed to zero has none."""
    with warnings.catch_warnings(action="ignore"):
        try:
            model = Logit(y, np.column_stack([x**0, x]))
            return _extract_wald_fit(
                model.fit_regularized(alpha=alpha, maxiter=5000, disp=False, qc_verbose=False)
            )
        except np.linalg.LinAlgError:
            return Fit()
