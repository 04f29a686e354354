"""The papers' charts plot the evaluated data, and reach the report."""

from multiprocessing.reduction import ForkingPickler

import numpy as np
import pandas as pd
import pytest

import mastiframe
from mastiframe.config import registry
from mastiframe.plugins.classifiers.rule import ThresholdRule
from mastiframe.plugins.filter_forest.scores import compute_filter_scores
from mastiframe.sdk import Chart

pytestmark = pytest.mark.training
FOLDS = ["folds.count=3", "folds.repeats=1"]


def get_axes(result, title):
    [chart] = (chart for chart in result.charts if chart.title == title)
    return chart.to_figure().axes


def test_temperature_chart_has_each_sides_eye_and_udder(
    write_recording, build_celsius, input_directory
):
    for cow in range(6):
        directory = ("healthy", "mastitis")[cow // 3]
        write_recording(f"{directory}/{cow}_left.seq", build_celsius(37 - cow / 10, 37 + cow / 5))
    result = mastiframe.evaluate(input_directory, overrides=["segmenter=labels"])
    healthy, mastitic = get_axes(result, "Eye against udder")
    heights = [bar.get_height() for bar in mastitic.patches]
    assert heights == pytest.approx([36.7, 36.6, 36.5, 37.6, 37.8, 38.0], abs=0.02)
    assert [label.get_text() for label in healthy.get_xticklabels()] == ["0 L", "1 L", "2 L"]
    assert healthy.patches[0].get_facecolor() != mastitic.patches[2].get_facecolor()


def test_filter_charts_show_scores_and_correlations(build_herd_columns, tmp_path):
    frame = pd.DataFrame(build_herd_columns()).rename(columns={"noise": "<b>$noise$"})
    overrides = [*FOLDS, "classifier=lda", "selector=filters"]
    result = mastiframe.evaluate(frame, tmp_path, overrides=overrides)
    values = frame.drop(columns="cow")
    expected = compute_filter_scores(values.to_numpy()[:, :2], frame["label"].to_numpy(), False)
    panels = get_axes(result, "The five filter scores")
    for axes, scores in zip(panels, expected.values(), strict=True):
        assert [bar.get_width() for bar in axes.patches] == pytest.approx(scores)
    matrix = get_axes(result, "Correlation matrix")[0].collections[0].get_array()
    np.testing.assert_allclose(matrix, values.corr())
    assert ForkingPickler.loads(ForkingPickler.dumps(result)) == result
    page = (tmp_path / "report.html").read_text()
    assert "The five filter scores" in page and "&lt;b&gt;$noise$" in page and "<b>$" not in page


def test_regression_charts_show_held_out_scores_and_best_split(build_herd_columns):
    overrides = [*FOLDS, "classifier=levenberg_marquardt", "classifier.hidden=[2]"]
    result = mastiframe.evaluate(pd.DataFrame(build_herd_columns()), overrides=overrides)
    [pooled] = get_axes(result, "Predicted against target")
    np.testing.assert_allclose(pooled.lines[0].get_ydata(), result.predictions["score"])
    panels = get_axes(result, "The best run")
    assert [axes.get_title().split(":")[0] for axes in panels] == ["Training", "Validation", "Test"]
    assert sum(len(axes.lines[0].get_ydata()) for axes in panels) == len(result.predictions)


def test_alternative_preset_selects_the_columns_of_the_papers_figures(build_herd_columns):
    columns = build_herd_columns()
    rng, names = np.random.default_rng(0), ["IUFL", "IURL", "EURL", "IURR", "Temperature"]
    frame = pd.DataFrame(columns | {name: rng.normal(size=180) for name in names})
    result = mastiframe.evaluate(frame, overrides=[*FOLDS, "classifier=lda", "selector=f1_alt"])
    axes = get_axes(result, "The five filter scores")[0]
    bars = zip(axes.get_yticklabels(), axes.patches, strict=True)
    selected = {label.get_text() for label, bar in bars if bar.get_facecolor()[0] < 0.5}
    assert selected == {"IURL", "IUFL", "IURR", "Temperature"}


def test_plugin_chart_reaches_report_and_failing_chart_is_logged(
    build_herd_columns, tmp_path, monkeypatch, caplog
):
    class ChartingRule(ThresholdRule):
        def make_charts(self, data):
            yield Chart("Broken", lambda figure: 1 / 0)
            yield Chart("Scores", lambda figure: figure.subplots().hist(data.scores), "a < b")

    monkeypatch.setattr(registry, "_from_python", {})
    mastiframe.register("rule", "charting", ChartingRule)
    overrides = [*FOLDS, "classifier=lda", "rule=charting"]
    mastiframe.evaluate(pd.DataFrame(build_herd_columns()), tmp_path, overrides=overrides)
    page = (tmp_path / "report.html").read_text()
    assert "<b>Scores</b><br>a &lt; b" in page and "Broken" not in page
    assert "Omitting the chart 'Broken'" in caplog.text
