from dataclasses import replace
from datetime import UTC, timedelta
from pathlib import Path

import numpy as np
import pytest

import mastiframe
from mastiframe import milkings
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.plugins.simulation.herd_readings import (
    START,
    compute_cleared_fraction,
    compute_false_alerts,
    make_reading,
    simulate_milkings,
)

LEFT = ("left",)


def select_keys(verdict, results):
    return {key for key, observation in results.items() if observation.verdict == verdict}


def decide_default(observations, *overrides):
    return decide_verdicts(create_components("rule", compose_config(overrides).rule), observations)


def make_herd(count, udder_c=36.5, eye_c=36.5):
    return [make_reading(str(cow), "left", START, udder_c, eye_c) for cow in range(count)]


@pytest.mark.slow
def test_default_rules_simulated_month_cut_false_alerts_to_a_third(farm):
    results, infected = [], []
    for milking in simulate_milkings(seed=100):  # the defaults were checked on seed 0
        stored = farm.add_observations([observation for observation, _ in milking])
        results += [stored[key] for key in sorted(stored)]
        infected += [is_infected for _, is_infected in milking]
    assert (len(results), np.mean(infected)) == (24000, pytest.approx(0.03, abs=0.01))
    alerts = compute_false_alerts(results, infected, compose_config().rule)
    assert alerts.sensitivity >= 0.78
    assert alerts.default <= 12
    assert compute_cleared_fraction(results, infected) >= 0.95
    assert alerts.default <= alerts.fixed / 3
    assert max(alerts.default, alerts.default_at_70) <= alerts.fixed_at_70 / 3


@pytest.mark.parametrize("earlier_count", [0, 6])
@pytest.mark.parametrize("sides", [LEFT, ("left", "right")])
def test_default_rules_wind_flags_only_warm_side(farm, earlier_count, sides):
    farm.add_baseline_milkings(earlier_count, sides=sides)
    windy = farm.add_milking({("12", "left"): 1.3}, eye_c=36.5 - 0.8, sides=sides)
    assert select_keys("suspect", windy) == {("12", "left")}
    assert sum(observation.delta_c > 0.8 for observation in windy.values()) > len(windy) / 3


def test_default_rules_herd_wide_rise_needs_history(farm):
    assert {observation.verdict for observation in decide_default(make_herd(20, 37.8))} == {
        "undetermined"
    }
    farm.add_baseline_milkings()
    assert len(select_keys("normal", farm.add_milking(eye_c=35.2))) == 60
    outbreak = farm.add_milking(shift_c=1.4)
    assert not select_keys("normal", outbreak)
    assert "outbreak" in outbreak["3", "left"].reason


@pytest.mark.parametrize("earlier_count", [0, 6])
def test_own_baseline_outbreak_in_third_of_herd_is_not_learned(farm, earlier_count):
    farm.add_baseline_milkings(earlier_count, sides=LEFT)
    infected = {str(cow): 1.5 for cow in range(2, 30, 3)}
    for _ in range(14):
        results = farm.add_milking(infected, "herd.history_days=4", sides=LEFT)
        assert select_keys("suspect", results) == {(cow, "left") for cow in infected}


def test_own_baseline_ill_at_first_visit_stays_suspect(farm):
    for _ in range(12):
        assert select_keys("suspect", farm.add_milking({"15": 1.3})) == {
            ("15", "left"),
            ("15", "right"),
        }
    assert not select_keys("suspect", farm.add_milking())


@pytest.mark.parametrize(("days", "per_milking_c", "last"), [(30, 0.05, 20), (3, 0.04, 40)])
def test_own_baseline_slow_rise_is_not_learned(farm, days, per_milking_c, last):
    farm.add_baseline_milkings(sides=LEFT, cows=14)
    for milking in range(last + 1):
        rise = {"7": milking * per_milking_c}
        results = farm.add_milking(rise, f"herd.history_days={days}", sides=LEFT, cows=14)
    assert select_keys("suspect", results) == {("7", "left")}


def test_own_baseline_cool_cow_rise_is_suspect(farm):
    assert farm.add_milking({"0": 0.95})["0", "left"].verdict == "normal"
    farm.add_baseline_milkings(8)
    cow = farm.add_milking({"0": 0.95})["0", "left"]
    assert (cow.verdict, cow.rule) == ("suspect", "own_baseline")
    assert cow.urgency == pytest.approx(0.95, abs=0.2)
    assert f"{cow.urgency:.2f} °C warmer" in cow.reason
    assert "9 earlier visits and 29 other cows" in cow.reason


def test_own_baseline_later_visits_are_ignored(farm):
    farm.milking_count = 10
    farm.add_baseline_milkings()
    farm.milking_count = 9
    assert {observation.rule for observation in farm.add_milking().values()} == {"same_milking"}


def test_own_baseline_new_model_keeps_baseline(farm):
    farm.add_baseline_milkings(method="old")
    assert {observation.rule for observation in farm.add_milking(method="new").values()} == {
        "own_baseline"
    }
    assert {observation.rule for observation in farm.add_milking(method="old").values()} == {
        "own_baseline"
    }


@pytest.mark.parametrize(
    "parameters", [{"camera": "Other"}, {"emissivity": 0.9}, {"range_c": [20, 40]}]
)
def test_same_milking_other_kind_is_not_compared(parameters):
    other = make_reading("x", "left", START, 38, None)
    other.parameters |= parameters
    assert decide_default([other, *make_herd(20)])[0].verdict == "undetermined"


def test_same_milking_udders_without_eyes_need_peers(farm):
    assert not any(
        observation.rule
        for observation in farm.add_milking(cows=3, sides=LEFT, eye_c=None).values()
    )
    results = farm.add_milking({"20": 1.4}, sides=LEFT, eye_c=None)
    assert select_keys("suspect", results) == {("20", "left")}
    assert len(select_keys("normal", results)) == 29


def test_own_baseline_single_udder_is_never_normal(farm):
    alone = {"cows": 1, "sides": LEFT, "eye_c": None}
    farm.add_baseline_milkings(**alone)
    stable, risen = (farm.add_milking({"0": rise}, **alone)["0", "left"] for rise in (0, 1.4))
    assert (stable.verdict, stable.rule) == ("undetermined", "own_baseline")
    assert (risen.verdict, risen.rule) == ("suspect", "own_baseline")


def test_own_baseline_negative_test_allows_normal(farm, tmp_path):
    alone = {"cows": 1, "sides": LEFT, "eye_c": None}
    farm.add_baseline_milkings(**alone)
    (tmp_path / "cmt.csv").write_text("cow,date,cmt\n0,2025-03-03,N\n")
    mastiframe.milk(tmp_path / "cmt.csv", farm.path)
    assert farm.add_milking(**alone)["0", "left"].verdict == "normal"


def test_own_baseline_negative_test_raises_baseline(farm, tmp_path):
    warm = {"15": 1.5}
    farm.add_baseline_milkings(rises_c=warm)
    (tmp_path / "cmt.csv").write_text("cow,date,cmt\n15,2025-03-03,N\n")
    assert len(select_keys("suspect", farm.add_milking(warm))) == 2
    mastiframe.milk(tmp_path / "cmt.csv", farm.path)
    assert not select_keys("suspect", farm.add_milking(warm))
    assert len(select_keys("suspect", farm.add_milking({"15": 2.5}))) == 2


def test_own_baseline_visits_near_positive_test_are_excluded(farm, tmp_path):
    farm.add_baseline_milkings()
    (tmp_path / "cmt.csv").write_text("cow,date,side,cmt\n4,2025-03-02,left,2\n")
    mastiframe.milk(tmp_path / "cmt.csv", farm.path)
    results = farm.add_milking()
    assert [results["4", side].rule for side in ("left", "right")] == [
        "same_milking",
        "own_baseline",
    ]


@pytest.mark.parametrize(
    ("left", "right", "minutes", "verdicts"),
    [
        ((37.6, None), (36.4, None), 1, "suspect undetermined"),
        ((36.5, None), (36.4, None), 1, "undetermined undetermined"),
        ((37.6, None), (36.4, None), 45, "undetermined undetermined"),
        ((39.6, None), (39.5, None), 1, "undetermined undetermined"),
        ((36.5, None), (33.5, None), 1, "undetermined undetermined"),
        ((38.0, 36.5), (38.0, 36.5), 1, "suspect suspect"),
        ((37.0, 36.5), (35.9, 36.5), 1, "suspect normal"),
        ((36.5, 36.5), (33.5, 36.5), 1, "normal undetermined"),
    ],
)
def test_left_right_pairs_give_expected_verdicts(left, right, minutes, verdicts):
    later = (START + timedelta(minutes=minutes)).replace(tzinfo=UTC)  # and one clock has a zone
    pair = decide_default(
        [make_reading("1", "left", START, *left), make_reading("1", "right", later, *right)]
    )
    assert [observation.verdict for observation in pair] == verdicts.split()


def test_default_rules_few_peers_equal_published_rule():
    rng = np.random.default_rng(0)
    for _ in range(30):
        cows = [make_reading(str(cow), "left", START, *rng.uniform(34, 40, 2)) for cow in range(10)]
        assert decide_default(cows) == decide_default(cows, "rule=udder_minus_eye")
    assert compose_config(["experiment=cle_unet"]).rule["name"] == "udder_minus_eye"


@pytest.mark.parametrize(
    ("cow", "expected_text"),
    [
        (make_reading("x", "left", START, 39.6, 39.5), "fever"),
        (make_reading("x", "left", START, 34.0, 36.5), "wet or dirty"),
        (make_reading("x", "left", START, 34.0, None), "wet or dirty"),
        (replace(make_reading("x", "left", START, 36.5, 36.5), cautions=("Patchy.",)), "Patchy"),
    ],
)
def test_same_milking_doubts_block_normal(cow, expected_text):
    result = decide_default([cow, *make_herd(20)])[0]
    assert (result.verdict, result.rule) == ("undetermined", "same_milking")
    assert expected_text in result.reason


def test_same_milking_limit_within_bounds_is_undetermined():
    cow = make_reading("x", "left", START, 37.45, 36.5)
    cow.features |= {"delta_low_c": 0.7, "delta_high_c": 1.2}
    assert "Too close to call" in decide_default([cow, *make_herd(20)])[0].reason


def test_same_milking_peers_without_eyes_defer_to_eye():
    result = decide_default(
        [make_reading("x", "left", START, 36.5, 35.0), *make_herd(20, eye_c=None)]
    )[0]
    assert (result.verdict, result.rule) == ("suspect", "udder_minus_eye")


def test_default_rules_unidentified_files_are_not_compared(farm):
    def make_unidentified(name, day, udder_c):
        observation = make_reading(name, None, START + timedelta(day), udder_c, None)
        return replace(observation, files=(Path(f"{name}.jpg"),), identity_source="none")

    assert not any(
        observation.rule
        for observation in decide_default([make_unidentified(f"IR{n}", 0, 38) for n in range(20)])
    )
    days = [make_unidentified("IR1", day, 36 + 2 * (day == 7)) for day in range(8)]
    assert not any(observation.rule for observation in farm.add_observations(days).values())
    listed = farm.add_observations(
        [replace(observation, identity_source="manifest") for observation in days]
    )
    assert listed[max(listed)].verdict == "suspect"


def test_milkings_split_at_pauses_and_blocks():
    def get_sizes(times):
        return [len(m) for m in milkings(make_reading("1", "left", time, 37, 37) for time in times)]

    def make_times(*values):
        return [START.replace(hour=0) + timedelta(hours=value) for value in values]

    assert get_sizes(make_times(17, 5, 6, 7, 23.5, 24.5)) == [3, 1, 2]
    assert get_sizes(make_times(*range(24))) == [6] * 4
    assert get_sizes([START.date(), None, START.date(), START.replace(tzinfo=UTC), START]) == [2, 2]


@pytest.mark.parametrize("rule", ["left_right", "same_milking", "own_baseline"])
def test_rules_run_individually(farm, rule):
    farm.add_baseline_milkings(4)
    cow = farm.add_milking({("9", "left"): 1.6}, f"rule={rule}")["9", "left"]
    assert (cow.verdict, cow.rule) == ("suspect", rule)


def test_own_baseline_both_sides_cold_are_undetermined(farm):
    farm.add_baseline_milkings(cows=5, eye_c=None)
    assert select_keys("undetermined", farm.add_milking({"0": -2.5}, cows=5, eye_c=None)) == {
        ("0", "left"),
        ("0", "right"),
    }


@pytest.mark.parametrize("eye_c", [None, 37.3])
def test_default_rules_herd_rise_below_threshold_blocks_normal(farm, eye_c):
    farm.add_baseline_milkings(eye_c=eye_c)
    assert len(select_keys("normal", farm.add_milking(shift_c=0.5, eye_c=eye_c))) == 60
    results = farm.add_milking(shift_c=1.3, eye_c=eye_c)
    assert len(select_keys("undetermined", results)) == 60
    assert "warmer than usual" in results["3", "left"].reason


@pytest.mark.parametrize(("cow_count", "bias_c"), [(1, -0.4), (5, -1.2), (30, -1.2)])
def test_own_baseline_cold_biased_model_does_not_clear_rise(farm, cow_count, bias_c):
    farm.add_baseline_milkings(cows=cow_count, method="old")
    results = farm.add_milking({"0": 1.25}, cows=cow_count, shift_c=bias_c, method="new")
    assert set(results) - select_keys("normal", results) == {("0", "left"), ("0", "right")}
    assert len(
        select_keys("normal", farm.add_milking(cows=cow_count, shift_c=bias_c, method="new"))
    ) == len(results)


def test_same_milking_corrected_outlines_use_pooled_level():
    corrected = [make_reading(f"x{cow}", "left", START, 38.0, None) for cow in range(12)]
    corrected = [replace(observation, method="labels") for observation in corrected]
    results = decide_default([*corrected, *make_herd(30, eye_c=None)])
    assert [result.verdict for result in results] == ["suspect"] * 12 + ["normal"] * 30


def test_own_baseline_without_peers_keeps_tighter_limit(farm):
    farm.add_baseline_milkings()
    risen = farm.add_milking({"0": 0.87}, cows=1)
    assert (select_keys("normal", risen), bool(select_keys("undetermined", risen))) == (set(), True)
    assert {o.verdict for o in farm.add_milking(cows=1).values()} == {"normal"}


def test_default_rules_compare_within_farm_by_cow_key():
    def assign_farm(farm_id, observations):
        return [replace(observation, farm=farm_id) for observation in observations]

    left, right = (
        make_reading("012", "left", START, 38, None),
        make_reading("12", "right", START, 36.5, None),
    )
    assert decide_default(assign_farm("A", [left, right]))[0].verdict == "suspect"
    others = assign_farm("B", [right, *make_herd(20, 38, None)])
    assert decide_default([*assign_farm("A", [left]), *others])[0].rule is None
