"""Screening, evaluation and alert fitting give the same verdicts."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import mastiframe
from mastiframe import Decision, Verdict
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components
from mastiframe.modeling.classification import cross_validation
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.plugins.simulation.herd_readings import SIDES, START, make_reading
from mastiframe.sdk.margins import compute_margins

pytestmark = pytest.mark.training

LIMIT_NAMES = ("threshold_c", "left_right_c", "milking_c")


def simulate_observations(seed):
    """Return milkings of 1 to 25 cows, with missing eyes, fevers, cautions and wide bounds."""
    rng, observations = np.random.default_rng(seed), []
    for day, cow_count in enumerate((1, 1, 2, 2, 5, 8, 25)):
        for cow in range(cow_count):
            eye_c = rng.choice([None, 37.0, 39.2], p=(0.4, 0.5, 0.1))
            for side in SIDES:
                udder_c = 36.5 + rng.normal(0, 0.3) + rng.choice([0, 1, 3], p=(0.7, 0.2, 0.1))
                observation = make_reading(str(cow), side, START + timedelta(day), udder_c, eye_c)
                error_c = rng.choice([0, 0.2])
                for name in ("udder", "delta") if eye_c else ("udder",):
                    value = observation.features[f"{name}_c"]
                    observation.features[f"{name}_low_c"] = value - error_c
                    observation.features[f"{name}_high_c"] = value + error_c
                is_patchy = rng.random() < 0.1
                observations.append(replace(observation, cautions=("Patchy.",) * is_patchy))
    return observations


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shift", [-0.2, 0, 0.3, 0.6])
def test_stored_margins_give_the_verdicts_of_shifted_thresholds(seed, shift):
    observations, limits = simulate_observations(seed), compose_config().rule
    shifted_limits = limits | {name: limits[name] + shift for name in LIMIT_NAMES}
    expected = decide_verdicts(create_components("rule", shifted_limits), observations)
    actual = [
        margins.get_verdict(shift) if (margins := compute_margins(o.judged, limits)) else o.verdict
        for o in decide_verdicts(create_components("rule", limits), observations)
    ]
    assert actual == [observation.verdict for observation in expected]
    assert set(actual) == set(Verdict)


def test_plugin_rule_without_a_threshold_keeps_its_suspect():
    class AlwaysSuspect:
        def decide(self, observations, history):
            return [Decision(Verdict.SUSPECT, "Kicks.", conclusive=False) for _ in observations]

    limits = compose_config(["rule=udder_minus_eye"]).rule
    rules = {"kicks": AlwaysSuspect(), **create_components("rule", limits)}
    [cow] = decide_verdicts(rules, [make_reading("1", "left", START, 37, 37)])
    assert (cow.verdict, compute_margins(cow.judged, limits)) == ("suspect", None)


def test_vectorized_threshold_matches_the_policy(write_table, build_herd_columns, monkeypatch):
    columns = build_herd_columns()
    for name in ("warmth", "noise"):
        columns[name] = ["" if row % 17 == 0 else value for row, value in enumerate(columns[name])]
    columns["warmth"][1::23] = [""] * len(columns["warmth"][1::23])
    columns["noise"][5] = 500.0
    predict, verdict_codes = cross_validation.predict_cases, []

    def predict_both_ways(*arguments):
        monkeypatch.setattr(cross_validation, "_MIN_VECTORIZED_ROWS", 0)
        _, vectorized_codes = predict(*arguments)
        monkeypatch.setattr(cross_validation, "_MIN_VECTORIZED_ROWS", 10**9)
        scores, codes = predict(*arguments)
        assert vectorized_codes.tolist() == codes.tolist()
        verdict_codes.extend(codes)
        return scores, codes

    monkeypatch.setattr(cross_validation, "predict_cases", predict_both_ways)
    overrides = ["classifier=logistic_regression", "folds.repeats=1", "workers=1"]
    mastiframe.evaluate(write_table(**columns), overrides=overrides)
    assert len(set(verdict_codes)) == len(Verdict)
