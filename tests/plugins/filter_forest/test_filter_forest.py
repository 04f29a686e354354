import numpy as np
import pytest

import mastiframe
from mastiframe.plugins.filter_forest.scores import compute_filter_scores
from mastiframe.plugins.filter_forest.selector import FilterSelector

pytestmark = pytest.mark.training

SIZES = [f"{kind}U{quarter}" for quarter in ("FL", "FR", "RL", "RR") for kind in "IE"]


@pytest.fixture
def get_table_path(real_data):
    return lambda name: real_data / f"tables/clinical_mastitis_cows_{name}.csv"


@pytest.mark.slow
def test_evaluate_real_table_matches_paper_and_reports_leaks(get_table_path, caplog):
    overrides = ["experiment=filter_forest", "folds.repeats=1"]
    assert (
        mastiframe.evaluate(get_table_path("v1"), overrides=overrides)["accuracy"]["value"] >= 0.99
    )
    assert "Milk_visibility is the label" in caplog.text
    assert "Temperature alone does as well" in caplog.text


@pytest.mark.parametrize(
    ("classifier", "published", "by_cow"),
    [("decision_tree", 0.940, 0.918), ("logistic_regression", 0.771, 0.812)],
)
@pytest.mark.slow
def test_evaluate_real_table_matches_both_protocols(get_table_path, classifier, published, by_cow):
    overrides = ["experiment=filter_forest", "selector=f1", f"classifier={classifier}"]
    metrics = mastiframe.evaluate(get_table_path("v2"), overrides=overrides)
    assert metrics["published_protocol_accuracy"]["value"] == pytest.approx(published, abs=0.02)
    assert metrics["accuracy"]["value"] == pytest.approx(by_cow, abs=0.02)


def test_filter_selector_real_table_matches_reference(get_table_path):
    sheet, names = mastiframe.sdk.read_table(get_table_path("v2")), [*SIZES, "Temperature"]
    rows, labels = (
        np.array([sheet.parse_numbers(n) for n in names]).T,
        sheet.parse_numbers("class1").astype(int),
    )
    first = [values[0] for values in compute_filter_scores(rows, labels, published=True).values()]
    assert first == pytest.approx([0.259, 14216, 0.462, 0.433, 42.4], rel=3e-3)
    kept = FilterSelector(0.3, 0.9, published=True).fit(rows, labels).get_support()
    assert np.array(names)[kept].tolist() == ["EUFL", "EUFR", "EURL", "Temperature"]


@pytest.mark.slow
def test_three_signs_real_table_matches_label(get_table_path):
    metrics = mastiframe.evaluate(get_table_path("v1"), overrides=["rule=three_signs"])
    assert metrics["tp"]["value"] + metrics["tn"]["value"] == 6594


def test_filter_scores_change_of_unit_has_no_effect():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    column = rng.normal(labels)
    for values in compute_filter_scores(
        np.column_stack([column, 50 * column - 9]), labels, False
    ).values():
        assert values[0] == pytest.approx(values[1])


def test_three_signs_blank_sign_is_undetermined(write_table):
    path = write_table(
        cow=[1, 2, 3], Pain=["no", "", ""], Hardness=[0, 0, "yes"], Milk_visibility=[0] * 3
    )
    cows = mastiframe.screen(path, overrides=["experiment=table", "rule=three_signs"])
    assert {c.cow: c.verdict for c in cows} == {"1": "normal", "2": "undetermined", "3": "suspect"}
