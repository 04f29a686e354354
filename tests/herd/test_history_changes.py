"""A baseline survives changes of spelling and model. Where it cannot, she is not cleared."""

from dataclasses import replace
from datetime import timedelta

import pytest

import mastiframe
from mastiframe.domain.identity import IdentitySource
from mastiframe.plugins.simulation.herd_readings import START, make_reading

COW_COUNT, BASELINE_DAYS = 12, 5
FAR_FUTURE = START.replace(year=2099)


def make_milking(day, rise_c=0.0, **fields):
    """Cow 7 is 0.7 °C colder than the rest, so only her baseline reveals `rise_c=1.1`."""
    return [
        replace(
            make_reading(
                str(cow),
                "left",
                START + timedelta(days=day, minutes=cow),
                36.5 + (rise_c - 0.7) * (cow == 7),
                36.5,
            ),
            **{"identity_source": IdentitySource.MANIFEST, **fields},
        )
        for cow in range(COW_COUNT)
    ]


@pytest.fixture
def baseline_farm(farm):
    for day in range(BASELINE_DAYS):
        farm.add_observations(make_milking(day))
    return farm


def add_with_changed_cow(farm, /, method="", **fields):
    milking = make_milking(BASELINE_DAYS, 1.1)
    milking[7] = replace(milking[7], **fields)
    added = farm.add_observations(milking, method=method)
    return added[sorted(added)[7]]


@pytest.mark.parametrize("changes", [{}, {"cow": "007"}, {"cow": "7.0"}, {"method": "new"}])
def test_baseline_survives_spelling_and_model(baseline_farm, changes):
    cow = add_with_changed_cow(baseline_farm, **changes)
    assert (cow.cow, cow.verdict, cow.rule) == (changes.get("cow", "7"), "suspect", "own_baseline")


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"cow": "FLIR7", "side": None, "identity_source": IdentitySource.NONE}, "names no cow"),
        ({"side": None}, "state a side"),
        ({"farm": "Hill"}, "state no farm"),
        ({"parameters": {"camera": "Other"}}, "another camera"),
        ({"parameters": {"camera": "Simulated", "emissivity": 0.9}}, "emissivity"),
        ({"time": None}, "no usable time"),
        ({"time": START.replace(year=2000)}, "implausible"),
        ({"time": FAR_FUTURE}, "implausible"),
        ({"time": START.replace(year=2024)}, "clock"),
        ({"time": START + timedelta(days=90)}, "clock"),
        ({"time": START + timedelta(days=1)}, "clock"),
    ],
)
def test_lost_history_is_stated_and_blocks_normal(baseline_farm, changes, expected_text):
    cow = add_with_changed_cow(baseline_farm, **changes)
    assert cow.verdict != "normal"
    assert expected_text in " ".join(cow.context_warnings)


@pytest.mark.parametrize("day", [-20, 1.5, 70])
@pytest.mark.parametrize(("rise_c", "expected"), [(0, []), (1.1, [("7", "undetermined")])])
def test_pause_or_late_upload_blocks_only_a_cow_above_her_baseline(
    baseline_farm, day, rise_c, expected
):
    added = baseline_farm.add_observations(make_milking(day, rise_c))
    assert [(o.cow, o.verdict) for o in added.values() if o.verdict != "normal"] == expected


def test_wrong_clock_among_stored_days_does_not_clear_a_suspect(farm):
    for day in (*range(4), *range(40, 44)):
        farm.add_observations([cow for cow in make_milking(day) if day >= 40 or cow.cow != "7"])
    added = farm.add_observations(make_milking(4, 1.1))
    assert [(o.cow, o.verdict) for o in added.values() if o.verdict != "normal"] == [
        ("7", "undetermined")
    ]


@pytest.mark.parametrize(("rise_c", "expected"), [(0, "normal"), (1.1, "undetermined")])
def test_one_herdmate_reveals_a_model_that_reads_cold(farm, rise_c, expected):
    def add_milking(day, udders_c, method):
        time = START + timedelta(days=day)
        cows = [make_reading(str(i), "left", time, value, 36.5) for i, value in enumerate(udders_c)]
        return farm.add_observations(cows, method=method)

    for day in range(BASELINE_DAYS):
        add_milking(day, [36.2, 36.2], "old")
    added = add_milking(BASELINE_DAYS, [35.3 + rise_c, 35.3], "new")
    assert {o.cow: o.verdict for o in added.values()} == {"0": expected, "1": "normal"}


def test_new_camera_blocks_normal_only_until_new_baseline(baseline_farm):
    verdicts = [
        {
            o.verdict
            for o in baseline_farm.add_observations(
                make_milking(day, parameters={"camera": "B"})
            ).values()
        }
        for day in range(BASELINE_DAYS, BASELINE_DAYS + 5)
    ]
    assert verdicts == [{"undetermined"}] * 4 + [{"normal"}]


def test_cow_returning_after_dry_period_is_normal(farm):
    for day in range(0, 80, 5):
        added = farm.add_observations(make_milking(day)[1 if 25 < day < 75 else 0 :])
    assert [observation.verdict for observation in added.values()] == ["normal"] * COW_COUNT


def test_many_milkings_in_one_run_are_normal(farm):
    added = farm.add_observations([cow for day in reversed(range(6)) for cow in make_milking(day)])
    assert {observation.verdict for observation in added.values()} == {"normal"}


def test_farms_have_separate_baselines(farm):
    for day in range(BASELINE_DAYS):
        farm.add_observations(make_milking(day, farm="Hill") + make_milking(day, 1.1, farm="Dale"))
    added = farm.add_observations(
        make_milking(5, 1.1, farm="HILL") + make_milking(5, 1.1, farm="Dale")
    )
    verdicts = {o.farm: (o.verdict, o.rule) for o in added.values() if o.cow == "7"}
    assert verdicts == {"HILL": ("suspect", "own_baseline"), "Dale": ("normal", "own_baseline")}
    assert len(mastiframe.history(farm.path, overrides=["herd.cow=7", "herd.farm=hill"])) == 6


def test_format_1_rows_take_farm_of_next_run(farm):
    for day in range(BASELINE_DAYS):
        farm.add_observations(make_milking(day, identity_source=IdentitySource.UNRECORDED))
    added = farm.add_observations(make_milking(BASELINE_DAYS, 1.1, farm="Hill"))
    assert [(o.cow, o.rule) for o in added.values() if o.verdict != "normal"] == [
        ("7", "own_baseline")
    ]


@pytest.mark.parametrize(
    ("typed", "expected"), [("12.10", "12.10"), ("12.1", "12.1"), ("503", "0503"), ("1e3", "1e3")]
)
def test_history_selects_cow_by_identity(farm, typed, expected):
    farm.add_observations(
        [make_reading(cow, "left", START, 36.5, 36.5) for cow in ("12.10", "12.1", "0503", "1e3")]
    )
    [observation] = mastiframe.history(farm.path, overrides=[f"herd.cow={typed}"])
    assert observation.cow == expected


def test_long_milking_split_over_runs_has_same_verdicts(farm, tmp_path):
    """The last run makes the milking longer than 8 hours, which splits it into blocks."""
    cows = [
        make_reading(str(n), "left", START + timedelta(minutes=40 * n), 36.5, 36.5)
        for n in range(14)
    ]
    farm.add_observations(cows[:13])
    farm.add_observations(cows[13:])
    split = mastiframe.history(farm.path)
    farm.path = tmp_path / "whole.herd"
    farm.add_observations(cows)
    assert [o.reason for o in split] == [o.reason for o in mastiframe.history(farm.path)]
