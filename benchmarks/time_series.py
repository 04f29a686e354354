"""Time-series features: their speed against pandas, and their accuracy on real clinical cases.

python benchmarks/time_series.py              a million generated rows
python benchmarks/time_series.py DATA WORK    DATA/tables/clinical_sensors.csv, with runs in WORK
"""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import describe_hardware, format_metric, print_table

import mastiframe
from mastiframe.sdk import Timeline, compute_history_features

COW_COUNT, DAY_COUNT, LACTATION_DAYS = 1450, 730, 365
COLUMNS = ["yield", "conductivity", "fat", "protein", "activity"]
SENSORS = "Activity,DailyRestBout,RestDur,TotalRestTime,lactose,protein,Cond,fat,dailyyield,SCC3"


def generate_table() -> pd.DataFrame:
    """Return a million rows in order of day. 5 % of the days and 1 % of the cells are missing."""
    rng = np.random.default_rng(0)
    days, cows = np.indices((DAY_COUNT, COW_COUNT)).reshape(2, -1)
    lactations = (days + rng.integers(LACTATION_DAYS, size=COW_COUNT)[cows]) // LACTATION_DAYS
    table = pd.DataFrame({"cow": cows, "day": days, "lactation": lactations})
    for name in COLUMNS:
        values = rng.normal(30, 5, COW_COUNT)[cows] + rng.normal(size=len(cows))
        table[name] = np.where(rng.random(len(cows)) < 0.01, np.nan, values)
    return table.iloc[np.sort(rng.choice(len(table), 1_000_000, False))].reset_index(drop=True)


def compute_with_mastiframe(table: pd.DataFrame) -> dict[str, Any]:
    days, lactations = (table[name].to_numpy(float) for name in ("day", "lactation"))
    timeline = Timeline(table["cow"].to_numpy(), days, np.zeros(len(table), int), lactations)
    return compute_history_features({name: table[name].to_numpy() for name in COLUMNS}, timeline)


def compute_with_pandas(table: pd.DataFrame) -> dict[str, Any]:
    keys, values = ["cow", "lactation"], table[COLUMNS]
    table = table.assign(date=pd.to_datetime(table["day"], unit="D"))
    groups = table.groupby(keys, sort=False)
    windows = groups[COLUMNS].rolling(14, min_periods=3)
    median, sd = (frame.droplevel(keys).sort_index() for frame in (windows.median(), windows.std()))
    # The baseline is the window that ends on the cow's last row three or more days before.
    ends = table[keys].assign(day=table["day"] + 3, row=table.index)
    rows = pd.merge_asof(table[[*keys, "day"]], ends, on="day", by=keys)["row"]
    median, sd = (frame.reindex(rows).set_axis(table.index) for frame in (median, sd))
    deviation = values - median
    z_score = (deviation / np.maximum(sd, 1e-3 * median.abs())).clip(-10, 10)
    recent = groups[["date", *COLUMNS]].rolling("3D", on="date").mean()
    by_day = deviation.groupby(table["day"])
    features = {
        "deviation": deviation,
        "z_score": z_score,
        "change": values - groups[COLUMNS].ffill().groupby(groups.ngroup()).shift(),
        "trend": recent.droplevel(keys).sort_index()[COLUMNS].where(values.notna()),
        "herd": deviation - by_day.transform("median").where(by_day.transform("count") >= 5, 0),
    }
    columns = {f"{n}__{kind}": frame[n] for kind, frame in features.items() for n in COLUMNS}
    return columns | {"overall_z_score": (z_score**2).mean(axis=1) ** 0.5}


def time_features(compute: Callable[..., Any], table: pd.DataFrame) -> tuple[float, Any]:
    """Return the least CPU time of three runs, and the features."""
    durations_s = []
    for _ in range(3):
        start_s = time.process_time()
        features = compute(table)
        durations_s.append(time.process_time() - start_s)
    return min(durations_s), features


def report_speed() -> None:
    table = generate_table()
    own_s, actual = time_features(compute_with_mastiframe, table)
    pandas_s, expected = time_features(compute_with_pandas, table)
    assert actual.keys() == expected.keys()
    for name, values in actual.items():
        np.testing.assert_allclose(values, expected[name], atol=1e-6, err_msg=name)
    print(f"{describe_hardware()}. Both give the same {len(actual)} features.\n")
    row = f"{len(table):,}", f"{own_s:.2f} s", f"{pandas_s:.2f} s", f"{pandas_s / own_s:.1f}x"
    print_table(["Rows", "mastiframe", "pandas", "Ratio"], [row])


def evaluate_horizons(table: Path, work: Path) -> Iterator[list[object]]:
    """Use the table's own labels: each case day, and each matched control day."""
    for horizon in range(4):
        runs, name = work / f"horizon-{horizon}", f"auc_{horizon}_days_ahead" if horizon else "auc"
        cells: list[object] = [horizon]
        for extractor in ("columns", "time_series"):
            settings = [f"extractor={extractor}", f"data.horizon_days={horizon}"]
            overrides = [*settings, f"data.features=[{SENSORS}]"]
            result = mastiframe.evaluate(
                table, runs / extractor, overrides=overrides, overwrite=True
            )
            cells += [format_metric(result["auc"]), format_metric(result[name])]
        yield cells


def report_accuracy(data: Path, work: Path) -> None:
    logging.disable()
    table, cases = data / "tables/clinical_sensors.csv", data / "tables/clinical_cases.csv"
    header = [
        f"{extractor}: {part}"
        for extractor in ("columns", "time_series")
        for part in ("AUC", "that day alone")
    ]
    print_table(["Horizon", *header], evaluate_horizons(table, work))
    print(mastiframe.compare(work / "horizon-0").to_frame().to_string(), end="\n\n")
    names = ["auc", "cases_caught", "lead_days", "false_alerts_per_1000"]
    settings = ["extractor=time_series", f"data.features=[{SENSORS}]", "folds.repeats=1"]
    settings += ["fit.threshold=specificity", "fit.target=0.98"]
    results = {
        horizon: mastiframe.evaluate(
            table, events=cases, overrides=[*settings, f"data.horizon_days={horizon}"]
        )
        for horizon in (0, 3)
    }
    rows = ([key, *(format_metric(result[n]) for n in names)] for key, result in results.items())
    print_table(["Horizon, every day from the case list", *names], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        report_accuracy(*map(Path, sys.argv[1:]))
    else:
        report_speed()
