"""Views and quarters in the herd file, the work list and the report."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import mastiframe
from mastiframe.api.screening_outputs import write_screening_outputs
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.outline_quality import describe_unsure_outline
from mastiframe.domain.passages import TagRead, TagReport
from mastiframe.domain.work_list import group_results_by_cow
from mastiframe.herd.captures import Capture
from mastiframe.herd.service import Herd, Setup
from mastiframe.io.tables import read_table
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.herd_readings import make_reading

START = datetime(2025, 3, 1, 5)


@pytest.fixture
def write_udder(input_directory, write_labelme):
    """Return a writer of an udder with two even halves, in image order, and an eye on the left."""

    def write_file(name, first_c, second_c, day=0, has_eye=False):
        celsius = np.random.default_rng([day, *name.encode()]).normal(22, 0.02, (60, 80))
        celsius[20:50, 20:40] += first_c - 22
        celsius[20:50, 40:60] += second_c - 22
        boxes = {"udder": ((20, 20), (59, 49))}
        if has_eye:
            celsius[4:10, 2:10], boxes["eye"] = 37, ((2, 4), (9, 9))
        (path := input_directory / str(day) / name).parent.mkdir(exist_ok=True)
        write_seq(path, [celsius], camera="Test", start=START + timedelta(day))
        write_labelme(path, boxes)
        return path

    return write_file


@pytest.fixture
def screen_into_herd(input_directory, farm, tmp_path):
    def screen_paths(*overrides, paths=input_directory, **options):
        options |= {"herd": farm.path, "overrides": ["segmenter=labels", *overrides]}
        return mastiframe.screen(paths, tmp_path / "out", overwrite=True, **options)

    return screen_paths


def list_records(farm):
    return [(o.cow, o.side, o.view, o.quarter, o.verdict) for o in mastiframe.history(farm.path)]


@pytest.mark.parametrize("name", ["7_rear.seq", "IMG_rear.seq"])
def test_rear_picture_is_two_records_however_often_screened(
    write_udder, screen_into_herd, farm, tmp_path, name
):
    write_udder(name, 36.2, 37.8)
    for overrides in ([], [], ["herd.replace=true", "source.emissivity=0.9"]):
        assert len(screen_into_herd(*overrides)) == 2
        left, right = sorted(list_records(farm))
        assert (left[1:4], right[1:]) == (
            ("left", "rear", "LR"),
            ("right", "rear", "RR", "suspect"),
        )
        assert not any(record.context_warnings for record in mastiframe.history(farm.path))
    assert read_table(tmp_path / "out/worklist.xlsx").columns["Quarter"] == ["right rear (RR)"]
    mastiframe.rename_cow(left[0], "8", farm.path)
    mastiframe.delete_records("8", herd=farm.path, side="left")
    screen_into_herd("herd.replace=true")
    assert [record[:2] for record in list_records(farm)] == [("8", "right")]


def test_rear_picture_screened_without_its_manifest_keeps_both_records(
    write_udder, screen_into_herd, farm, input_directory
):
    write_udder("FLIR1.seq", 36.2, 37.8)
    (manifest := input_directory / ".m.csv").write_text("file,cow,view\n0/FLIR1.seq,7,rear\n")
    screen_into_herd(manifest=manifest)
    before = list_records(farm)
    assert [o.quarter for o in screen_into_herd("herd.replace=true")] == ["RR", "LR"]
    assert list_records(farm) == before


@pytest.mark.parametrize("name", ["7_rear.seq", "7_left.seq"])
def test_blind_quarter_is_not_compared(write_udder, screen_into_herd, farm, name):
    is_rear = "rear" in name
    for cow in range(10, 22):
        write_udder(name.replace("7", str(cow)), 36.2, 36.2, has_eye=not is_rear)
    write_udder(name, 38.2, 36.2, has_eye=not is_rear)
    suspect = screen_into_herd()[0]
    assert (suspect.cow, suspect.quarter) == ("7", "LR" if is_rear else "LF")
    mastiframe.add_event("7", "blind", herd=farm.path, quarter=suspect.quarter)
    [result] = group_results_by_cow(mastiframe.history(farm.path, overrides=["herd.cow=7"]))
    assert result.verdict == "normal"
    mastiframe.undo_edit(farm.path)
    assert ("7", "left", suspect.view, suspect.quarter, "suspect") in list_records(farm)


def test_blind_quarter_imported_before_any_visit_applies_to_old_pictures(
    write_udder, screen_into_herd, farm, tmp_path
):
    (tmp_path / "list.csv").write_text("cow,blind quarter\n7,LH\n")
    mastiframe.import_events(tmp_path / "list.csv", farm.path)
    write_udder("7_rear.seq", 34.5, 36.2)
    assert "suspect" not in [record.verdict for record in screen_into_herd()]


def test_trend_and_history_name_the_quarter(write_udder, screen_into_herd, run_cli, farm, tmp_path):
    for day in range(3):
        write_udder("7_left.seq", 36.2, 36.2 + day, day, has_eye=True)
    screen_into_herd()
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert ('<span class="key fore">LF' in page, '<span class="key">LR' in page) == (True, True)
    assert run_cli("history", farm.path).out.splitlines()[-1].split()[2:6] == [
        *("7", "left", "LR", "suspect")
    ]
    assert mastiframe.history(farm.path)[-1].rear_c == pytest.approx(38.2, abs=0.05)


def test_report_lists_unsure_outlines_unnamed_passages_and_unseen_tags(tmp_path):
    unsure = mastiframe.Observation("12", "left", problems=(describe_unsure_outline("udder"),))
    unnamed = mastiframe.Observation("passage 05:31:07", identity_source=IdentitySource.NONE)
    unseen = (TagRead("982000123456789", "<i>31", START),)
    tag_report = TagReport(42.0, True, unseen, 1, 2, "The reader's clock is 42 s ahead.")
    write_screening_outputs(tmp_path, [unsure, unnamed], compose_config(), None, tag_report)
    page = (tmp_path / "report.html").read_text("utf-8")
    review, tags = (
        page.split(f'id="{name}"')[1].split("</section>")[0] for name in ("review", "tags")
    )
    assert (">12</a>" in review, "passage" in review) == (True, False)
    for text in ("42 s ahead", "passage 05:31:07", "&lt;i&gt;31", "982000123456789"):
        assert text in tags


def test_new_correction_replaces_record_even_if_colder_or_without_eye(farm):
    def add_reading(udder_c, eye_c, **parameters):
        reading = make_reading("1", "left", START, udder_c, eye_c)
        reading.parameters = {**reading.parameters, **parameters}
        config = compose_config()
        setup = Setup(create_components("rule", config.rule), {"rule": config.rule, "model": None})
        with Herd(farm.path, config, create=True) as herd:
            herd.add_observations([(reading, [Capture("digest", "a.seq", 1)])], setup)
        [record] = mastiframe.history(farm.path)
        return record.udder_c

    assert [add_reading(39, 37), add_reading(37, 37)] == [39, 39]
    assert [add_reading(37, 37, correction="a"), add_reading(36, None, correction="b")] == [37, 36]
