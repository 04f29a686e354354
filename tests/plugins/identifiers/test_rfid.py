import logging
from datetime import timedelta

import pytest
from lane_scenes import (
    OVERRIDES,
    START,
    format_log,
    make_cow,
    threshold_segmenter,  # noqa: F401
    write_lane,
)

import mastiframe
from mastiframe.sdk import IdentitySource, ManifestEntry

STARTS_S = [0.5, 2.25, 8, 12, 19.5, 25.5]
READS = [(start_s + 1.6, 100 + index) for index, start_s in enumerate(STARTS_S)]


@pytest.fixture(scope="module")
def lane(tmp_path_factory):
    cows = [make_cow(start_s, udder_c=38.5 if start_s == 12 else 37) for start_s in STARTS_S]
    return write_lane(tmp_path_factory.mktemp("lane"), cows)


@pytest.fixture
def screen_with_log(tmp_path, caplog):
    def screen_files(paths, lines, *overrides, **options):
        caplog.set_level(logging.INFO)
        (log := tmp_path / "log.csv").write_text("".join(lines))
        result = mastiframe.screen(paths, rfid=log, overrides=[*OVERRIDES, *overrides], **options)
        return sorted(result, key=lambda observation: observation.time)

    return screen_files


def list_names(observations):
    return [o.cow if o.is_known else None for o in observations]


def test_screen_rfid_missed_repeated_and_unseen_reads(lane, screen_with_log, caplog):
    reads = sorted([*READS[:3], *READS[4:], (3.9, 100), (11, 102), (-6, 999)])
    observations = screen_with_log(lane, format_log(reads, -75))
    assert list_names(observations) == ["100", "101", "102", None, "104", "105"]
    unnamed = observations[3]
    assert (unnamed.verdict, unnamed.cow, bool(unnamed.pictures)) == (
        "suspect",
        "passage 06:00:14",
        True,
    )
    assert (observations[0].identity_source, observations[0].side) == ("rfid", "right")
    assert "75." in caplog.text and "behind the camera's (estimated)" in caplog.text
    assert "not seen: 999" in caplog.text


def test_screen_rfid_undetermined_offset_needs_the_setting(lane, screen_with_log, caplog):
    lines = format_log([READS[0], READS[5]], 60)
    assert list_names(screen_with_log(lane, lines)) == [None] * 6
    assert "identifier.clock_offset_s" in caplog.text
    observations = screen_with_log(lane, lines, "identifier.clock_offset_s=60")
    assert list_names(observations) == [None] * 5 + ["105"]  # 100 could be her follower


def test_screen_rfid_tag_list_names_electronic_tags(lane, screen_with_log, tmp_path):
    lines = [line.partition(",")[2] for line in format_log(READS)]
    (tags := tmp_path / "tags.csv").write_text("Cow;Tag\n0042;982000123456100\n")
    assert list_names(screen_with_log(lane, lines, tags=tags))[:2] == ["0042", "982000123456101"]


def test_screen_rfid_names_one_file_per_cow(input_directory, screen_with_log):
    times_s = [0, 21, 33, 61]
    for time_s in times_s:
        start = START + timedelta(seconds=time_s)
        write_lane(input_directory, [make_cow(0.3)], name=f"clip{time_s}-", start=start)
    lines = format_log([(time_s + 2, time_s + 1) for time_s in times_s], 15)
    assert list_names(screen_with_log(input_directory, lines)) == ["1", "22", "34", "62"]


def test_screen_rfid_overlapping_cows_stay_unnamed(input_directory, screen_with_log):
    starts_s = [0.5, 6, 14, 14.8, 21]
    write_lane(input_directory, list(map(make_cow, starts_s)))
    lines = format_log([(start_s + 1.6, index + 1) for index, start_s in enumerate(starts_s)])
    assert list_names(screen_with_log(input_directory, lines)) == ["1", "2", None, None, "5"]


def test_screen_plugin_identifier_names_a_file(input_directory, write_recording):
    class DirectoryIdentifier:
        source = IdentitySource.PLUGIN

        def identify_file(self, path, inputs):
            return ManifestEntry(path, path.parent.name)

    mastiframe.register("identifier", "directory", DirectoryIdentifier)
    write_recording("Bella/FLIR0001.seq")
    overrides = ["segmenter=labels", "identifier.name=[file_name,directory]"]
    [observation] = mastiframe.screen(input_directory, overrides=overrides)
    assert (observation.cow, observation.identity_source) == ("Bella", "plugin")
