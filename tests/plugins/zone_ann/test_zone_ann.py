import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import mastiframe
from mastiframe.plugins.zone_ann.extractor import compute_gram_features
from mastiframe.plugins.zone_ann.network import (
    LevenbergMarquardt,
    average_networks,
    initialize_layers,
)
from mastiframe.plugins.zone_ann.steps import Linearization, run_forward

pytestmark = pytest.mark.training


def test_gram_features_are_six_products_per_zone_in_row_major_order():
    crop = np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype=np.uint8)
    red, green, blue = crop[:100, 100:200].reshape(-1, 3).T.astype(int)
    expected = [red @ red, red @ green, green @ green, red @ blue, green @ blue, blue @ blue]
    assert compute_gram_features(crop)[1].tolist() == expected


@pytest.mark.parametrize(
    ("hidden", "weights"),
    [([10], 561), ([27, 10], 1776), ([54, 27, 10], 4746), ([108, 54, 27, 10], 13602)],
)
def test_initialize_layers_published_architecture_has_published_size(hidden, weights):
    layers = initialize_layers([54, *hidden, 1], np.random.RandomState(0))
    assert sum(layer.size for layer in layers) == weights


@pytest.mark.parametrize("sample_count", [40, 600])
def test_solve_step_primal_and_dual_match_normal_equations(sample_count):
    rng, layers = (
        np.random.default_rng(0),
        initialize_layers([20, 12, 5, 1], np.random.RandomState(0)),
    )
    rows, targets = rng.uniform(-1, 1, (sample_count, 20)), rng.uniform(-1, 1, sample_count)
    columns = []
    for depth, layer in enumerate(layers):
        for index in np.ndindex(layer.shape):  # a complex step differentiates exactly
            perturbed = [matrix.astype(complex) for matrix in layers]
            perturbed[depth][index] += 1e-30j
            columns.append(run_forward(perturbed, rows)[1].imag * 1e30)
    jacobian, linearized = np.array(columns).T, Linearization(layers, rows, targets)
    assert linearized.is_dual == (sample_count < len(columns))
    for damping in (1e-3, 1.0):
        normal = jacobian.T @ jacobian + damping * np.eye(len(columns))
        expected = np.linalg.solve(normal, jacobian.T @ (targets - run_forward(layers, rows)[1]))
        step = np.concatenate([part.ravel() for part in linearized.solve_step(damping)])
        assert np.abs(step - expected).max() < 1e-8


@parametrize_with_checks([LevenbergMarquardt(hidden=(3,), max_epochs=20, random_state=0)])
def test_levenberg_marquardt_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("hidden", [[], [4], [5, 3]])
def test_averaged_network_outputs_the_mean_of_its_members(hidden):
    random = np.random.RandomState(0)
    networks = [initialize_layers([6, *hidden, 1], random) for _ in range(3)]
    rows = random.normal(size=(20, 6))
    expected = np.mean([run_forward(layers, rows)[1] for layers in networks], axis=0)
    np.testing.assert_allclose(run_forward(average_networks(networks), rows)[1], expected)


@pytest.mark.parametrize("setting", ["start_count", "initial_scale", "initial_damping"])
def test_fit_zero_start_setting_raises(setting):
    with pytest.raises(mastiframe.UsageError, match=f"classifier.{setting}"):
        LevenbergMarquardt(**{setting: 0}).fit(np.eye(4), np.arange(4))


def test_fit_early_stopping_prevents_fitting_noise():
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(100, 54)), rng.normal(size=100)
    stopped, unstopped = (
        LevenbergMarquardt((27, 10), 30, share, random_state=0).fit(rows, targets)
        for share in (0.2, 0)
    )
    assert unstopped.score(rows, targets) > 0.99 > stopped.score(rows, targets)


@pytest.mark.slow
def test_zone_ann_cell_counts_give_learned_grades(
    input_directory, write_recording, build_celsius, write_table, tmp_path
):
    rng, grades = np.random.default_rng(0), np.arange(80) % 4
    for cow, grade in enumerate(grades):
        write_recording(f"{cow}_left.seq", build_celsius(37, 34 + grade + rng.normal(0, 0.15)))
    sheet = write_table(cow=range(80), scc=np.array([90_000, 300_000, 800_000, 2_000_000])[grades])
    overrides = ["experiment=zone_ann", "segmenter=labels", "folds.repeats=2"]
    metrics = mastiframe.evaluate([input_directory, sheet], tmp_path / "out", overrides=overrides)
    assert min(metrics[name]["value"] for name in ("r", "kappa", "baseline_r", "r_train")) > 0.9
    assert metrics["r"]["sd"] > 0 and metrics["r_validation"]["value"] > 0.9
    model = mastiframe.train(
        [input_directory, sheet], tmp_path / "m", overrides=[*overrides, "fit.validate=false"]
    )
    positive, negative = mastiframe.screen(
        [input_directory / "2_left.seq", input_directory / "0_left.seq"], model=model
    )
    assert (positive.verdict, "grade +1" in positive.reason, negative.verdict) == (
        "suspect",
        True,
        "normal",
    )
