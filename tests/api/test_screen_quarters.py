"""Quarters through `screen`, on matrices whose udder has two even halves."""

import csv
import json
import runpy
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.rear import render_rear_view
from mastiframe.plugins.simulation.walk import Walk

START = datetime(2025, 3, 1, 5)
UDDER_BOX, LEFT_BOX, RIGHT_BOX = ((20, 20), (59, 49)), ((20, 20), (39, 49)), ((40, 20), (59, 49))
EYE_BOXES = {"left": ((2, 4), (9, 9)), "right": ((70, 4), (77, 9))}


@pytest.fixture
def write_udder(input_directory, write_labelme):
    """Return a writer. `halves_c` are in image order, and `eye` is the eye's side of the image."""

    def write_file(name, *halves_c, eye=None, boxes=None, minutes=0, boundary=40):
        celsius = np.random.default_rng(list(name.encode())).normal(0, 0.02, (60, 80)) + 22
        celsius[20:50, 20:boundary] += halves_c[0] - 22
        celsius[20:50, boundary:60] += halves_c[1] - 22
        boxes = boxes or {"udder": UDDER_BOX}
        if eye:
            (left, top), (right, bottom) = boxes["eye"] = EYE_BOXES[eye]
            celsius[top : bottom + 1, left : right + 1] = 37
        path = input_directory / name
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, celsius.astype(np.float32))
        else:
            write_seq(path, [celsius], camera="Test", start=START + timedelta(minutes=minutes))
        write_labelme(path, boxes)
        return path

    return write_file


def screen_rows(path, *overrides, **options):
    observations = mastiframe.screen(path, overrides=["segmenter=labels", *overrides], **options)
    return {(o.cow, o.side): o for o in observations}


def list_suspects(rows):
    return [(cow, row.quarter) for (cow, _), row in rows.items() if row.verdict == "suspect"]


@pytest.mark.parametrize(
    ("left_c", "right_c", "expected"),
    [
        ((36.5, 36.4), (36.4, 35.0), "LF"),
        ((35.0, 37.9), (36.4, 35.0), "LR"),
        ((35.0, 36.4), (36.4, 36.5), "RF"),
        ((35.0, 36.4), (37.9, 35.0), "RR"),
        ((35.0, 36.4), (36.4, 35.0), None),
    ],
)
def test_screen_side_views_name_warm_quarter(
    write_udder, input_directory, left_c, right_c, expected
):
    write_udder("1_left.seq", *left_c)
    write_udder("1_right.seq", *right_c)
    rows = screen_rows(input_directory)
    assert list_suspects(rows) == ([("1", expected)] if expected else [])
    assert "normal" not in {row.verdict for row in rows.values()}
    assert (rows["1", "left"].fore_c, rows["1", "left"].rear_c) == pytest.approx(left_c, abs=0.05)
    assert rows["1", "right"].udder_c == pytest.approx(max(right_c), abs=0.1)


@pytest.mark.parametrize("name", ["7_rear.seq", "7_rear.npy", "IMG_rear.npy"])
def test_screen_one_rear_picture_gives_two_rows(write_udder, tmp_path, name):
    rows = screen_rows(write_udder(name, 36.0, 37.5), out=tmp_path / "out")
    suspect, other = rows.values()
    assert (suspect.verdict, suspect.side, suspect.quarter) == ("suspect", "right", "RR")
    assert (other.verdict, other.side, other.view) == ("undetermined", "left", "rear")
    assert (suspect.udder_c, other.udder_c) == pytest.approx((37.5, 36.0), abs=0.1)
    assert suspect.basis[:2] == ("opposite", "Right rear quarter")
    assert suspect.basis[2::2] == pytest.approx((37.5, 36.0), abs=0.05)
    assert suspect.basis.limit_c == 0.75
    assert set(suspect.pictures[0].quarter_labels) == {"LR", "RR"}
    with (tmp_path / "out/results.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 2


@pytest.mark.parametrize(("peer_count", "expected"), [(0, "undetermined"), (11, "suspect")])
def test_screen_bilateral_rear_infection_is_never_normal(
    write_udder, input_directory, peer_count, expected
):
    write_udder("1_rear.seq", 37.6, 37.6)
    for cow in range(2, peer_count + 2):
        write_udder(f"{cow}_rear.seq", 36 + cow / 50, 36.1)
    rows = screen_rows(input_directory)
    assert [rows.pop(("1", side)).verdict for side in ("left", "right")] == [expected] * 2
    assert all(row.verdict == "normal" and "Only her" in row.reason for row in rows.values())


def test_screen_rear_views_are_not_compared_with_side_views(write_udder, input_directory):
    write_udder("1_rear.seq", 37.6, 37.6)
    for cow in range(2, 13):
        write_udder(f"{cow}_left.seq", 36.0, 36.0)
    assert screen_rows(input_directory)["1", "left"].verdict == "undetermined"


def test_screen_side_and_rear_views_give_one_row_per_side(write_udder, input_directory):
    write_udder("1_left.seq", 36.0, 36.5, eye="left")
    write_udder("1_right.seq", 36.5, 36.0, eye="right")
    write_udder("1_rear.seq", 37.6, 36.4, minutes=1)
    left, right = mastiframe.screen(input_directory, overrides=["segmenter=labels"])
    assert (left.verdict, left.quarter, left.view, len(left.files)) == ("suspect", "LR", "rear", 2)
    assert (right.verdict, len(right.pictures)) == ("normal", 2)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(("LH", "right hind"), "LR"), (("RR", "LR"), "RR"), (("RF", "RH"), "RF")],
)
def test_screen_quarter_labels_give_view_and_quarter(write_udder, labels, expected):
    boxes = dict(zip(labels, (LEFT_BOX, RIGHT_BOX), strict=True))
    rows = screen_rows(write_udder("IMG_0042.seq", 38.2, 36.5, boxes=boxes, eye="left"))
    assert list_suspects(rows) == [("IMG_0042", expected)]
    assert [row.view for row in rows.values()] == (["right"] if expected == "RF" else ["rear"] * 2)


def test_screen_labels_of_other_side_are_an_error(write_udder):
    [row] = screen_rows(write_udder("1_left.seq", 36, 36, boxes={"RF": LEFT_BOX})).values()
    assert "labelled RF" in row.errors[0].cause


def test_screen_close_ups_are_joined_and_compared(write_udder, input_directory):
    for name, value_c in {"LF": 35, "LH": 36.5, "front_right": 36.4, "RR": 36.5}.items():
        write_udder(f"504_{name}.seq", value_c, value_c)
    rows = screen_rows(input_directory)
    assert (len(rows), list_suspects(rows)) == (2, [("504", "RF")])


@pytest.mark.parametrize(("eye", "expected"), [("left", "LF"), ("right", "LR")])
def test_screen_outlined_eye_decides_which_end_is_front(write_udder, eye, expected):
    rows = screen_rows(write_udder("1_left.seq", 38.4, 36.9, eye=eye))
    assert list_suspects(rows) == [("1", expected)]


@pytest.mark.parametrize(("name", "rear_c"), [("IMG.seq", 36.9), ("1_left.seq", 38.3)])
def test_screen_unknown_side_or_even_warmth_names_no_quarter(write_udder, name, rear_c):
    [row] = screen_rows(write_udder(name, 38.4, rear_c, eye="left")).values()
    assert (row.verdict, row.quarter) == ("suspect", None)


def test_screen_divider_line_replaces_estimated_one(write_udder):
    path = write_udder("1_rear.seq", 37.5, 36.0, boundary=28)
    document = json.loads(path.with_suffix(".json").read_text())
    line = {"label": "divider", "shape_type": "line", "points": [[27.5, 55], [27.5, 10]]}
    path.with_suffix(".json").write_text(
        json.dumps(document | {"shapes": [*document["shapes"], line]})
    )
    rows = screen_rows(path)
    assert rows["1", "left"].rear_c == pytest.approx(37.5, abs=0.05)
    assert rows["1", "left"].pictures[0].divider == ((27.5, 55), (27.5, 10))


def test_screen_published_rule_ignores_opposite_quarter(write_udder):
    rows = screen_rows(write_udder("1_rear.seq", 36.0, 37.5), "rule=udder_minus_eye")
    assert [row.verdict for row in rows.values()] == ["undetermined"] * 2


def test_screen_raw_maximum_keeps_hot_pixel_and_frame(write_recording, build_celsius):
    frames = [build_celsius() for _ in range(8)]
    frames[3][30, 50] = 38.5
    path, rule = write_recording("1_left.seq", *frames), "rule=udder_minus_eye"
    assert screen_rows(path, rule)["1", "left"].verdict == "normal"
    raw = screen_rows(path, rule, "extractor.raw_maximum=true")["1", "left"]
    assert (raw.verdict, raw.udder_c) == ("suspect", pytest.approx(38.5, abs=0.01))


@pytest.mark.parametrize(("walk_side", "expected_count"), [("left", 2), ("right", 0)])
def test_screen_walk_against_named_side_has_no_quarters(input_directory, walk_side, expected_count):
    frames = [celsius for celsius, _ in Walk(seed=3, frames=12, side=walk_side)]
    write_seq(input_directory / "1_left.seq", frames)
    [row] = mastiframe.screen(input_directory)
    assert (row.udder_c is not None, len(row.quarters)) == (True, expected_count)


@pytest.mark.slow
def test_screen_simulated_rear_views_name_warm_quarter(input_directory):
    for seed in range(500, 520):
        view = render_rear_view(seed, warm_quarter=("LR", "RR")[seed % 2])
        np.save(input_directory / f"{seed}_rear.npy", view.celsius)
        contours, _ = cv2.findContours(view.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        shapes = [{"label": "udder", "points": c[:, 0].tolist()} for c in contours if len(c) > 2]
        (input_directory / f"{seed}_rear.json").write_text(json.dumps({"shapes": shapes}))
    suspects = list_suspects(screen_rows(input_directory))
    assert sum(quarter == ("LR", "RR")[int(cow) % 2] for cow, quarter in suspects) >= 17


@pytest.mark.slow
def test_screen_real_side_views_name_warm_quarter(real_data, input_directory, pytestconfig):
    benchmark = runpy.run_path(str(pytestconfig.rootpath / "benchmarks/quarters.py"))
    cases = benchmark["write_side_views"](input_directory, real_data / "udders", "val", 20)
    scores = benchmark["score_cases"](input_directory, cases)
    assert scores["only the right quarter named"] >= 0.8
    assert scores["false alerts"] <= 0.1
