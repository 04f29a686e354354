"""Sensor tables in a herd file."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import mastiframe

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.training

HISTORY = ["extractor=time_series", "classifier=logistic_regression", "fit.validate=false"]
COW_COUNT, DAY_COUNT = 12, 14


@pytest.fixture(scope="module")
def rows():
    """Two milkings a day, with gaps, blanks, a calving, and a rise on each cow's case day."""
    rng = np.random.default_rng(0)
    cows, days, milkings = np.indices((COW_COUNT, DAY_COUNT, 2)).reshape(3, -1)
    is_case = days == 8 + cows % 6
    frame = pd.DataFrame({"cow": cows + 1, "date": days, "AM/PM": np.take(["AM", "PM"], milkings)})
    frame["date"] = pd.Timestamp("2011-12-22") + pd.to_timedelta(days, "D")
    frame["parity"] = 1 + ((cows == 3) & (days > 5))
    frame["cond"] = (cows + 3 * milkings + 8 * is_case + rng.normal(size=len(cows))).round(2)
    frame["SCC"] = np.exp(rng.normal(11.5, 0.3, len(cows)) + 2 * is_case).round()
    frame.loc[rng.random(len(cows)) < 0.05, "cond"] = np.nan
    events = frame.loc[is_case & (milkings == 0), ["cow", "date"]]
    return frame[is_case | (rng.random(len(cows)) > 0.08)], events


@pytest.fixture(scope="module")
def model(rows, tmp_path_factory):
    overrides = [*HISTORY, "data.features=[cond,SCC]", "extractor.history_days=8"]
    directory = tmp_path_factory.mktemp("sensors") / "model"
    return mastiframe.train(rows[0], directory, events=rows[1], overrides=overrides)


def list_results(observations):
    return sorted((o.cow, str(o.time), o.score or -1, o.verdict, o.reason) for o in observations)


@pytest.mark.slow
def test_screen_day_by_day_matches_whole_table(rows, model, tmp_path):
    frame, herd, daily = rows[0], tmp_path / "farm.herd", []
    (exports := tmp_path / "exports").mkdir()
    for day, export in frame.groupby("date"):
        path = exports / f"{day:%Y%m%d}.csv"
        export.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False)
        daily += mastiframe.screen(path, model=model, herd=herd)
    expected = list_results(mastiframe.screen(frame, model=model))
    assert {row[3] for row in expected} == {"suspect", "normal", "undetermined"}
    for actual in map(list_results, (daily, mastiframe.screen(exports, model=model))):
        assert [(*r[:2], *r[3:]) for r in actual] == [(*r[:2], *r[3:]) for r in expected]
        assert [r[2] for r in actual] == pytest.approx([r[2] for r in expected], abs=1e-12)
    assert "too few earlier readings of cond" in expected[0][4]


def test_screen_with_completed_export_replaces_rows_and_lists_cow(rows, model, run_cli):
    frame, events = rows
    is_last = frame["date"] == frame["date"].max()
    cases = events.loc[events["date"] == frame["date"].max(), "cow"].astype(str)
    frame[~is_last].to_csv("earlier.csv", index=False)
    frame[is_last].assign(cond=np.nan, SCC=1e5).to_csv("noon.csv", index=False)
    frame[is_last].to_csv("night.csv", index=False)
    Path("broken.csv").write_text("cow,date,cond,SCC\n1,soon,3,100000\n")
    for names in (["earlier.csv"], ["noon.csv"], ["night.csv"], ["night.csv", "broken.csv"]):
        options = "--model", model, "--herd", "farm.herd", "--out", "out", "--overwrite"
        assert run_cli("screen", *names, *options).status == len(names) - 1
    assert len(mastiframe.history("farm.herd")) == len(frame)
    work_list = pd.read_excel("out/worklist.xlsx", header=None, dtype=str, engine="calamine")
    assert set(cases) <= set(work_list[0])
    results = pd.read_csv("out/results.csv", dtype=str)
    assert set(results.loc[results["verdict"] == "suspect", "cow"]) == set(cases)
    assert "SCC is high" in results["notes"][0] and "broken" in set(results["cow"])


def test_train_with_herd_file_joins_thermal_readings(
    write_recording, build_celsius, input_directory, tmp_path
):
    rng, herd, start = np.random.default_rng(0), tmp_path / "farm.herd", datetime(2026, 3, 1, 6)
    frame = pd.DataFrame({"cow": np.arange(20) // 2 + 1, "date": ["2026-03-01", "2026-03-02"] * 10})
    frame["milk"], is_case = rng.normal(30, 2, 20).round(1), np.arange(20) % 4 == 1
    for index, cow in enumerate(frame["cow"]):
        celsius = build_celsius(37, 36.5 + index / 50 + 2 * is_case[index])
        write_recording(f"{index % 2}/{cow}_left.seq", celsius, start=start + timedelta(index % 2))
    mastiframe.screen(input_directory, herd=herd, overrides=["segmenter=labels"])
    overrides = [*HISTORY[1:], "data.features=[milk,thermal_udder_c]"]
    options = {"events": frame[is_case], "herd": herd, "overrides": overrides}
    model = mastiframe.train(frame, tmp_path / "model", **options)

    today = pd.concat([frame[1::2], pd.DataFrame([{"cow": 99, "date": "2026-03-02", "milk": 30}])])
    results = {o.cow: o for o in mastiframe.screen(today, model=model, herd=herd)}
    verdicts = [results[str(cow)].verdict for cow in today["cow"]]
    assert verdicts == ["suspect", "normal"] * 5 + ["undetermined"]
    assert "no value for thermal_udder_c" in results["99"].reason
    [failure] = mastiframe.screen(today, model=model)
    assert "lacks thermal_udder_c" in failure.reason
