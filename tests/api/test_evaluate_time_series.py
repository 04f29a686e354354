"""Time series, case lists, joined tables and DataFrames in `evaluate`."""

import json
from pathlib import Path

import numpy as np
import pytest

import mastiframe
from mastiframe import InputError, UsageError

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.training

FAST = ["classifier=logistic_regression", "folds.repeats=1", "evaluation.draws=50", "workers=1"]
HISTORY = [*FAST, "extractor=time_series"]


@pytest.fixture(scope="module")
def herd():
    """40 cows over 30 days, whose levels hide a rise on the day of a case and the day before."""
    rng, (cows, days) = np.random.default_rng(0), np.divmod(np.arange(40 * 30), 30)
    case_days = np.where(np.arange(40) % 2, rng.integers(10, 28, 40), -99)
    lead = case_days[cows] - days
    frame = pd.DataFrame({"cow": cows + 100, "date": pd.Timestamp("2026-03-01")})
    frame["date"] += pd.to_timedelta(days, "D")
    frame["cond"] = rng.normal(50, 10, 40)[cows] + rng.normal(size=1200) + 5 * np.isin(lead, (0, 1))
    frame["milk"] = rng.normal(30, 5, 40)[cows] + rng.normal(size=1200)
    return frame.round({"cond": 2, "milk": 2}), frame.loc[lead == 0, ["cow", "date"]]


def test_evaluate_with_events_labels_horizon_and_reports_cases(herd):
    frame, events = herd
    result = mastiframe.evaluate(frame, events=events, overrides=[*HISTORY, "data.horizon_days=1"])
    rows = frame.join(result.predictions[["label", "verdict"]])
    lead = (rows["cow"].map(events.set_index("cow")["date"]) - rows["date"]).dt.days
    is_history = lead.between(-14, -1) | (rows["date"] == rows["date"].max())
    assert rows["label"].isna().tolist() == is_history.tolist()
    assert (rows["label"] == 1).tolist() == lead.isin((0, 1)).tolist()
    is_alert = rows["verdict"] == "suspect"
    first_leads = lead[is_alert & (rows["label"] == 1)].groupby(rows["cow"]).max()
    expected = {
        "cases": 20,
        "cases_caught": len(first_leads) / 20,
        "lead_days": first_leads.mean(),
        "false_alerts_per_1000": 1000 * is_alert[rows["label"] == 0].mean(),
    }
    assert result.to_frame()["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert result["auc_1_days_ahead"]["value"] > 0.95
    assert any("case-control" in line for line in result.audit)
    assert result.importance.index[0] == "cond"
    assert abs(result.importance["auc_loss"]["milk"]) < 0.02


def test_evaluate_with_history_beats_columns_unless_labels_are_shuffled(herd):
    frame, events = herd
    is_case = frame.index.isin(events.index)
    is_labeled = is_case | (frame["date"].dt.day % 5 == 0)
    labels = pd.Series(is_case, dtype=int)[is_labeled]

    def evaluate_auc(values, overrides):
        table = frame.assign(mastitis=pd.Series(values, labels.index))
        return mastiframe.evaluate(table, overrides=overrides)["auc"]["value"]

    assert evaluate_auc(labels, HISTORY) > 0.95 > 0.75 > evaluate_auc(labels, FAST)
    shuffles = [np.random.default_rng(seed).permutation(labels) for seed in range(4)]
    assert np.mean([evaluate_auc(s, HISTORY) for s in shuffles]) == pytest.approx(0.5, abs=0.08)


def test_evaluate_with_horizon_extends_label_column_back(herd):
    frame, events = herd
    is_control = (frame["cow"] % 2 == 0) & (frame["date"].dt.day == 20)
    labels = np.select([frame.index.isin(events.index), is_control], ["yes", "no"], "")
    overrides = [*HISTORY, "data.horizon_days=2"]
    result = mastiframe.evaluate(frame.assign(mastitis=labels), overrides=overrides)
    assert result.predictions["label"].value_counts().to_dict() == {0: 60, 1: 60}
    assert result["auc_2_days_ahead"]["value"] < 0.75 < result["auc_1_days_ahead"]["value"]


def test_evaluate_with_split_files_matches_one_frame(herd, run_cli):
    frame, events = herd
    expected = mastiframe.evaluate(frame, events=events, overrides=HISTORY)
    conductivity = frame[["cow", "date", "cond"]]
    conductivity[conductivity["date"] < "2026-03-20"].to_csv("early.csv", index=False)
    conductivity[conductivity["date"] > "2026-03-15"].to_csv("late.csv", index=False)
    milk = frame.drop(columns="cond").assign(cow=frame["cow"].map("{:05d}".format))[::-1]
    options = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "index": False}
    milk.set_axis(["Kuh", "Datum", "milk"], axis=1).to_csv("milk.csv", **options)
    lame = pd.DataFrame({"cow": [100], "date": [pd.Timestamp("2026-03-09")], "event": ["LAME"]})
    pd.concat([events.assign(event="MAST"), lame]).to_csv("cases.csv", index=False)
    files = "early.csv", "late.csv", "milk.csv"
    assert run_cli("evaluate", *files, "--events", "cases.csv", "--out", "o", *HISTORY).status == 0
    metrics = json.loads(Path("o/metrics.json").read_text())
    for name in ("auc", "count", "cases", "false_alerts_per_1000"):
        assert metrics[name]["value"] == pytest.approx(expected[name]["value"])
    assert pd.read_csv("o/predictions.csv")["case"].is_unique
    assert "cases.csv" in json.loads(Path("o/run.json").read_text())["job"]["inputs"]
    report = Path("o/report.html").read_text(encoding="utf-8")
    assert "By case" in report and "What the model relies on" in report


@pytest.mark.parametrize(
    ("make_inputs", "message"),
    [
        (lambda f, e: (f.drop(columns="date"), e), r"no date column.*data\.time"),
        (lambda f, e: (f, e.assign(cow=e["cow"] + 500)), "has no case whose cow has a row"),
        (lambda f, e: (f, e.assign(diagnosis="K1")), r"holds K1.*data\.positive"),
        (lambda f, e: (f, e.assign(date=None)), "line 2: a case needs a cow and a date"),
        (lambda f, e: ([f, f[:5].assign(cond=1)], e), r"DataFrame 2: line 2: cond is 1, but"),
        (lambda f, e: ([f, e.assign(x=[*range(19), "1x"])], e), "DataFrame 2: line 21: x: '1x'"),
        (lambda f, e: ([f, e.assign(cow=7, x=1)], e), "no cow and date in common"),
        (lambda f, e: ([pd.concat([f, f]), pd.concat([e, e]).assign(x=1)], e), "several rows"),
    ],
)
def test_evaluate_with_unusable_tables_names_cause(herd, make_inputs, message):
    tables, events = make_inputs(*herd)
    with pytest.raises((InputError, UsageError), match=message):
        mastiframe.evaluate(tables, events=events, overrides=HISTORY)


def test_evaluate_with_data_frame_matches_csv(build_herd_columns, tmp_path):
    frame = pd.DataFrame(build_herd_columns()).astype({"label": bool}).assign(unused=np.nan)
    frame.to_csv(tmp_path / "herd.csv", index=False)
    overrides = [*FAST, "data.features=[warmth,noise,unused]"]
    result = mastiframe.evaluate(frame.set_index("cow"), overrides=overrides)
    assert result == mastiframe.evaluate(tmp_path / "herd.csv", overrides=overrides)
    assert result["undetermined"]["value"] == 0
    assert result.predictions.index.tolist() == frame["cow"].tolist()
    assert len(repr(result)) < 80 and f"auc {result['auc']['value']:.3f}" in repr(result)
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots(1, 3)
    fpr, tpr = result.plot_roc(axes[0]).lines[0].get_data()
    assert np.trapezoid(tpr, fpr) == pytest.approx(result["auc"]["value"])
    assert (
        result.plot_calibration(axes[1]).lines and len(result.plot_importance(axes[2]).patches) == 2
    )


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Fold", [0, 1, 2], [1, 2, 3]),
        ("cv_fold", ["B", "A", "C"], [2, 1, 3]),
        ("split", ["train", "val", "Test"], [None, None, 1]),
    ],
)
def test_evaluate_with_published_fold_column_uses_it(
    build_herd_columns, write_table, name, values, expected
):
    path = write_table(**build_herd_columns(), **{name: np.tile(np.repeat(values, 3), 20)})
    result = mastiframe.evaluate(path, overrides=[*FAST, f"folds.file={path}"])
    folds = result.predictions.groupby("cow")["fold"].first()
    assert [folds.get(f"0-{cow:03d}") for cow in range(60)] == expected * 20
    assert set(result.importance.index) == {"warmth", "noise"}


def test_evaluate_with_fold_column_that_divides_cows_raises(build_herd_columns, write_table):
    path = write_table(**build_herd_columns(), fold=np.arange(180) % 5)
    with pytest.raises(InputError, match="line 2: this cow is in several folds"):
        mastiframe.evaluate(path, overrides=[*FAST, f"folds.file={path}"])


def test_evaluate_with_installed_row_source_detects_it(build_herd_columns, tmp_path, monkeypatch):
    class JsonSource:
        def accepts(self, head):
            return head.startswith(b"{")

        def read(self, path, options):
            columns = json.loads(path.read_text())
            return mastiframe.Sheet(path, columns, range(len(columns["cow"])), options)

    monkeypatch.setattr("mastiframe.config.registry._from_python", {})
    mastiframe.register("source", "json_rows", JsonSource, gives=("rows",))
    frame = pd.DataFrame(build_herd_columns())
    (tmp_path / "herd.json").write_text(json.dumps(frame.astype(str).to_dict("list")))
    frame.to_csv(tmp_path / "herd.csv", index=False)
    results = [mastiframe.evaluate(tmp_path / f"herd.{e}", overrides=FAST) for e in ("json", "csv")]
    assert results[0] == results[1]


@pytest.mark.slow
def test_evaluate_with_clinical_sensors_gains_from_history(real_data):
    path, overrides = real_data / "tables/clinical_sensors.csv", ["evaluation.draws=20"]
    aucs = [
        mastiframe.evaluate(path, overrides=[*overrides, f"extractor={name}"])["auc"]["value"]
        for name in ("columns", "time_series")
    ]
    assert aucs[1] >= max(0.9, aucs[0] + 0.03)


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("sas_date", ["folds.kind=time"], {"a", "b"}),
        ("scc_change", [], {"a", "b", "scc_change"}),
        ("scc_change", ["data.exclude=[scc_change]"], {"a", "b"}),
        ("scc_class", ["data.label=label", "data.features=[l_scc_class]"], {"l_scc_class"}),
    ],
)
def test_evaluate_with_ordinary_columns_reads_them(real_data, name, overrides, expected):
    path = real_data / f"faults/tables/{name}.csv"
    assert (
        set(mastiframe.evaluate(path, overrides=[*FAST, *overrides]).importance.index) == expected
    )
