import time
from dataclasses import replace

import numpy as np
import pytest

import mastiframe
from mastiframe import Frame, UsageError
from mastiframe.api import review
from mastiframe.api.workspace import Workspace
from mastiframe.domain.outline_quality import describe_unsure_outline
from mastiframe.errors import ConflictError, NotFoundError
from mastiframe.io.frame_codec import decode_frame, encode_frame

LABELS = ["segmenter=labels"]
UDDER = [[(40, 24), (69, 24), (69, 49), (40, 49)]]
SMALLER_UDDER = [[(42, 26), (67, 26), (67, 47), (42, 47)]]
EYE = [[(9, 7), (16, 7), (16, 12), (9, 12)]]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "farm.herd", overrides=LABELS)


def screen_files(workspace, paths, *overrides, **options):
    overrides = [*LABELS, *overrides]
    return mastiframe.screen(paths, herd=workspace.herd_path, overrides=overrides, **options)


def get_observation(item):
    return next(iter(item.observations.values()))


@pytest.fixture
def frame_id(workspace, write_misplaced_outline):
    screen_files(workspace, write_misplaced_outline("7_left.seq"))
    [entry] = review.list_review_queue(workspace)
    assert entry.cause == "suspect"
    return entry.frame_id


def test_frame_codec_round_trip_keeps_temperatures_gaps_and_range():
    celsius = np.random.default_rng(0).uniform(-40, 150, (30, 40)).astype(np.float32)
    celsius[3, 4] = np.nan
    frame = decode_frame(*encode_frame(Frame(celsius, index=5, valid_range_c=(0, 40))))
    np.testing.assert_allclose(frame.celsius, celsius, atol=0.0026)
    assert (frame.index, frame.valid_range_c) == (5, (0, 40))


def test_save_review_without_original_changes_verdict_and_undo_restores(
    workspace, frame_id, input_directory
):
    before = get_observation(review.load_review_item(workspace, frame_id))
    (input_directory / "7_left.seq").unlink()
    corrected = get_observation(
        review.save_review(workspace, frame_id, "accepted", {"udder": UDDER})
    )
    assert (corrected.verdict, corrected.udder_c) == ("normal", pytest.approx(37, abs=0.02))
    assert review.list_review_queue(workspace) == []
    assert get_observation(review.undo_review(workspace, frame_id)) == before
    assert len(review.list_review_queue(workspace)) == 1


@pytest.mark.parametrize("overrides", [[], ["herd.replace=true"]])
def test_screen_again_keeps_correction_and_its_undo(
    workspace, frame_id, input_directory, overrides
):
    review.save_review(workspace, frame_id, "accepted", {"udder": UDDER})
    [again] = screen_files(workspace, input_directory, *overrides)
    assert again.verdict == "normal"
    assert [record.verdict for record in mastiframe.history(workspace.herd_path)] == ["normal"]
    assert get_observation(review.undo_review(workspace, frame_id)).verdict == "suspect"


def test_screen_with_manifest_after_review_keeps_correction(
    workspace, write_misplaced_outline, write_table
):
    path = write_misplaced_outline("FLIR0001.seq")
    screen_files(workspace, path)
    [entry] = review.list_review_queue(workspace)
    review.save_review(workspace, entry.frame_id, "accepted", {"udder": UDDER})
    screen_files(workspace, path, manifest=write_table(file=[path], cow=["12"], side=["left"]))
    [record] = mastiframe.history(workspace.herd_path)
    assert (record.cow, record.verdict) == ("12", "normal")


def test_save_review_judges_other_side_again(workspace, write_capture, write_misplaced_outline):
    screen_files(workspace, [write_misplaced_outline("7_left.seq"), write_capture("7_right.seq")])
    [entry] = review.list_review_queue(workspace)
    left = get_observation(
        review.save_review(workspace, entry.frame_id, "accepted", {"udder": UDDER})
    )
    assert left.judged.keys() == mastiframe.history(workspace.herd_path)[1].judged.keys()
    assert {record.verdict for record in mastiframe.history(workspace.herd_path)} == {"normal"}


def test_accept_keeps_measurement_and_reject_is_undetermined(workspace, frame_id, input_directory):
    before = get_observation(review.load_review_item(workspace, frame_id))
    accepted = get_observation(review.save_review(workspace, frame_id, "accepted"))
    assert (accepted.verdict, accepted.features) == ("suspect", before.features)
    rejected = get_observation(review.save_review(workspace, frame_id, "rejected"))
    assert (rejected.verdict, rejected.udder_c) == ("undetermined", None)
    assert "rejected" in screen_files(workspace, input_directory)[0].reason


def test_erasing_udder_is_undetermined(workspace, frame_id):
    item = review.save_review(workspace, frame_id, "accepted", {"udder": []})
    assert get_observation(item).verdict == "undetermined"


def test_concurrent_changes_merge_by_part_and_conflict_on_same_part(workspace, frame_id):
    first = review.save_review(workspace, frame_id, "accepted", {"udder": UDDER}, 0).frame.review
    merged = review.save_review(workspace, frame_id, "accepted", {"eye": EYE}, 0).frame.review
    assert (merged.shapes.udder, merged.shapes.eye) == (UDDER, EYE)
    for decision, changes in (("accepted", {"udder": SMALLER_UDDER}), ("rejected", {})):
        with pytest.raises(ConflictError):
            review.save_review(workspace, frame_id, decision, changes, 0)
    with pytest.raises(ConflictError):
        review.undo_review(workspace, frame_id, first.id)
    assert review.load_review_item(workspace, frame_id).frame.review == merged


@pytest.mark.parametrize(
    "changes",
    [
        {"udder": [[(1, 1), (2, 2)]]},
        {"udder": [[(1, 1), (2, 2), (float("nan"), 3)]]},
        {"eye": [[(1, 1), (2, 2), (1e9, 3)]]},
        {"divider": [(5, 5), (5, 5)]},
        {"leg": []},
    ],
)
def test_save_review_malformed_changes_raise_and_store_nothing(workspace, frame_id, changes):
    with pytest.raises(UsageError):
        review.save_review(workspace, frame_id, "accepted", changes)
    assert review.load_review_item(workspace, frame_id).frame.review.decision is None


def test_moving_divider_of_rear_view_moves_warm_area_to_other_quarter(workspace, warm_rear_view):
    screen_files(workspace, warm_rear_view)
    frame_id = review.list_review_queue(workspace)[0].frame_id
    for x, expected in ((17, "RR"), (42, "LR")):
        item = review.save_review(workspace, frame_id, "accepted", {"divider": [(x, 10), (x, 49)]})
        assert [o.quarter for o in item.observations.values() if o.verdict == "suspect"] == [
            expected
        ]


def test_frames_expire_unless_reviewed(
    workspace, frame_id, write_misplaced_outline, write_capture, monkeypatch
):
    review.save_review(workspace, frame_id, "accepted")
    screen_files(workspace, write_misplaced_outline("8_left.seq"))
    [entry] = review.list_review_queue(workspace)
    later = time.time() + 15 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    screen_files(workspace, write_capture("9_left.seq"))
    assert review.load_frame(workspace, frame_id).celsius.max() == pytest.approx(39.5, abs=0.02)
    with pytest.raises(NotFoundError):
        review.load_frame(workspace, entry.frame_id)


def test_request_review_with_reused_file_name_raises(
    workspace, write_capture, write_misplaced_outline
):
    screen_files(workspace, [write_capture("7_left.seq"), write_capture("8_left.seq")])
    assert review.list_review_queue(workspace) == []
    assert len(review.request_review(workspace, 1)) == 1
    write_misplaced_outline("8_left.seq")
    with pytest.raises(UsageError, match="no longer kept"):
        review.request_review(workspace, 2)


def test_unsure_outline_is_queued_and_counts_once_accepted(workspace, write_capture, monkeypatch):
    def mark_unsure(extraction, clips):
        return replace(extraction, problems=(describe_unsure_outline("udder"),)), {}

    with monkeypatch.context() as patch:
        patch.setattr("mastiframe.pipeline.measurement.check_outlines", mark_unsure)
        [unsure] = screen_files(workspace, write_capture("7_left.seq", udder_c=39))
    [entry] = review.list_review_queue(workspace)
    assert (unsure.verdict, entry.cause) == ("undetermined", "unsure")
    assert (
        get_observation(review.save_review(workspace, entry.frame_id, "accepted")).verdict
        == "suspect"
    )


def test_redrawing_udder_moves_divider_that_nobody_has_moved(workspace, warm_rear_view):
    screen_files(workspace, warm_rear_view)
    item = review.save_review(workspace, 1, "accepted", {"udder": UDDER})
    assert [x for x, _ in item.shapes.divider] == pytest.approx([54.5] * 2, abs=4)
