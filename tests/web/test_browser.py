"""Each part of the application in headless Chromium, at desktop and phone width."""

import numpy as np
import pytest

import mastiframe
from mastiframe.api import review, teach
from mastiframe.api.workspace import Workspace
from mastiframe.pipeline import box_prompt
from mastiframe.plugins.simulation.herd_readings import START

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

LABELS = "segmenter=labels"
MARKUP = "<img src=x onerror=alert(1)>'\"&"
UDDER_CORNERS = [(41, 25), (68, 25), (68, 48), (41, 48)]


@pytest.fixture
def screen_files(tmp_path):
    def screen_into_herd(paths, **options):
        return mastiframe.screen(paths, herd=tmp_path / "farm.herd", overrides=[LABELS], **options)

    return screen_into_herd


@pytest.fixture
def fake_prompter(monkeypatch, tmp_path):
    """Outlines the box itself, and records the embedded frames."""
    embedded = []

    class FakePrompter:
        def __init__(self, directory):
            pass

        def embed_frame(self, frame):
            embedded.append(frame)
            return frame.shape

        def predict_region(self, shape, box):
            left, top, right, bottom = map(round, box)
            region = np.zeros(shape, bool)
            region[top : bottom + 1, left : right + 1] = True
            return region

    monkeypatch.setattr(box_prompt, "BoxPrompter", FakePrompter)
    monkeypatch.setattr(box_prompt, "find_downloaded_weights", lambda: tmp_path)
    monkeypatch.setattr("mastiframe.api.box_prompt.find_spec", lambda name: True)
    return embedded


@pytest.fixture(autouse=True)
def missing_weights(monkeypatch):
    monkeypatch.setattr(box_prompt, "find_downloaded_weights", lambda: None)


def assert_page_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def click_button(scope, name):
    scope.get_by_role("button", name=name).first.click()


def locate_pixel(page, x, y):
    box = page.locator("#overlay").bounding_box()
    return box["x"] + (x + 0.5) * box["width"] / 80, box["y"] + (y + 0.5) * box["height"] / 60


def drag_pointer(page, start, end):
    page.locator("#overlay").scroll_into_view_if_needed()
    page.mouse.move(*locate_pixel(page, *start))
    page.mouse.down()
    page.mouse.move(*locate_pixel(page, *end), steps=3)
    page.mouse.up()


def draw_polygon(page, corners):
    click_button(page, "Polygon")
    page.locator("#overlay").scroll_into_view_if_needed()
    tap = page.touchscreen.tap if page.viewport_size["width"] < 500 else page.mouse.click
    for corner in [*corners, corners[0]]:
        tap(*locate_pixel(page, *corner))


def open_editor(page, url):
    page.goto(f"{url}/review/1")
    page.wait_for_selector("#editor[data-ready]")


def test_empty_pages_say_what_to_do(page, start_server):
    url = start_server()
    for path, text in {
        "/": "Import pictures",
        "/review": "Nothing to review",
        "/herd": "No cows yet",
        "/teach": "Review some pictures",
        "/phone": "--host 0.0.0.0",
    }.items():
        page.goto(url + path)
        expect(page.locator("main")).to_contain_text(text)
        assert_page_fits(page)


def test_today_updates_as_files_arrive_and_saves_tick_and_cmt(
    page, start_server, write_capture, input_directory
):
    overrides = LABELS, "watch.poll_s=0.2", "watch.settle_s=0.5", "watch.wait_s=0"
    page.goto(url := start_server(*overrides, directory=input_directory))
    write_capture("7_left.seq", udder_c=39)
    card = page.locator(".task")
    card.locator("summary").click()
    click_button(card.get_by_role("form", name="Left rear"), "2")
    click_button(card.get_by_role("form", name="Left rear"), "3")
    click_button(card.get_by_role("form", name="Right fore"), "N")
    click_button(card, "Tick off")
    expect(card.locator("summary")).to_have_text("CMT: RF N, LR 3")
    expect(card.locator(".tick")).to_contain_text("Done")
    assert (
        min(card.locator(".grades button").first.bounding_box()[key] for key in ("width", "height"))
        >= 44
    )
    assert_page_fits(page)
    click_button(card.get_by_role("form", name="Right fore"), "N")
    expect(card.locator("summary")).to_have_text("CMT: LR 3")
    page.goto(f"{url}/cow?cow=7")
    expect(page.locator("#tests tr")).to_have_count(1)


def test_import_shows_each_outcome_and_names_cows_by_keyboard(
    page, start_server, write_capture, input_directory, tmp_path
):
    write_capture("FLIR0001.seq", udder_c=39)
    write_capture("FLIR0002.seq", minutes=1)
    (input_directory / "broken.seq").write_bytes(b"FFF\0" + bytes(50))
    (input_directory / "milk.csv").write_text("cow,date,scc\n31,2025-03-01,450000\n")
    page.goto(start_server(LABELS) + "/imports")
    page.locator("input[type=file]").set_input_files(sorted(input_directory.iterdir()))
    expect(page.locator("#live progress")).to_be_visible()
    expect(page.locator("article", has_text="broken.seq").locator(".error")).not_to_be_empty()
    expect(page.locator("article", has_text="milk.csv")).to_contain_text("1 new results")
    expect(page.get_by_label("Cow number").first).to_be_focused()
    assert_page_fits(page)
    page.keyboard.type("31\nl\n32\nr\n\n")
    expect(page.locator("#live progress")).to_be_visible()
    expect(page.get_by_label("Cow number").first).to_have_value("31")
    records = [record for record in mastiframe.history(tmp_path / "farm.herd") if record.frames]
    assert {(record.cow, record.side, record.verdict) for record in records} == {
        ("31", "left", "suspect"),
        ("32", "right", "normal"),
    }


def test_review_redraws_rejects_undoes_and_survives_restart(
    page, fake_prompter, start_server, screen_files, write_misplaced_outline
):
    paths = [write_misplaced_outline(f"{cow}_left.seq") for cow in (7, 8)]
    screen_files(paths)
    open_editor(page, start_server(LABELS))
    verdict = page.locator("#live .badge")
    expect(verdict).to_contain_text("suspect")
    assert_page_fits(page)
    page.mouse.move(*locate_pixel(page, 20, 40))
    expect(page.locator("#readout")).to_have_text("39.5 °C")
    image_before = page.evaluate("image.toDataURL()")
    page.get_by_label("Coldest").fill("36")
    assert page.evaluate("image.toDataURL()") != image_before

    draw_polygon(page, UDDER_CORNERS)
    click_button(page, "Save")
    expect(verdict).to_have_text("normal")
    click_button(page, "Undo")
    expect(verdict).to_contain_text("suspect")
    click_button(page, "Reject")
    expect(verdict).to_have_text("undetermined")

    click_button(page, "Box")
    drag_pointer(page, UDDER_CORNERS[0], UDDER_CORNERS[2])
    expect(page.locator("polygon.udder")).to_have_attribute("points", "41,25 41,48 68,48 68,25")
    drag_pointer(page, (41, 25), (30, 30))
    expect(page.locator("polygon.udder")).not_to_have_attribute("points", "41,25 41,48 68,48 68,25")
    click_button(page, "Undo")
    click_button(page, "Save")
    expect(verdict).to_have_text("normal")
    click_button(page, "Next")
    expect(page.locator("h1")).to_contain_text("8")
    assert len(fake_prompter) == 2

    page.goto("about:blank")
    url = start_server(LABELS)
    screen_files(paths)
    open_editor(page, url)
    expect(verdict).to_have_text("normal")


def test_review_moving_line_names_other_quarter(page, start_server, screen_files, warm_rear_view):
    screen_files(warm_rear_view)
    open_editor(page, start_server(LABELS))
    expect(page.locator(".badge.suspect")).to_contain_text("left rear")
    for index in range(2):
        handle = page.locator("circle.divider").nth(index)
        x, y = (float(handle.get_attribute(name)) for name in ("cx", "cy"))
        drag_pointer(page, (x, y), (17, y))
    click_button(page, "Save")
    expect(page.locator(".badge.suspect")).to_contain_text("right rear")


def test_two_browsers_editing_one_cow_lose_nothing(
    open_page, start_server, screen_files, write_misplaced_outline, tmp_path
):
    screen_files(write_misplaced_outline("7_left.seq"))
    url, pages = start_server(LABELS), [open_page("desktop"), open_page("phone")]
    for page in pages:
        page.route("**/version", lambda route: None)  # both pages stay out of date
        page.goto(url)
        page.locator(".task summary").click()
    for page, quarter, grade in (
        (0, "Left fore", "1"),
        (1, "Left rear", "2"),
        (1, "Left fore", "3"),
    ):
        with pages[page].expect_response("**/today/cmt"):
            click_button(pages[page].get_by_role("form", name=quarter), grade)
    expect(pages[1].locator("#message")).to_contain_text("Someone else has just entered 1")
    pages[0].reload()
    expect(pages[0].locator(".task summary")).to_have_text("CMT: LF 1, LR 2")

    for page, corners in zip(pages, (UDDER_CORNERS, UDDER_CORNERS[:3]), strict=True):
        open_editor(page, url)
        draw_polygon(page, corners)
    click_button(pages[0], "Save")
    expect(pages[0].locator("#live .badge")).to_have_text("normal")
    click_button(pages[1], "Save")
    expect(pages[1].locator("#message")).to_contain_text("Someone else")
    workspace = Workspace(tmp_path / "farm.herd")
    for button, vertex_count in (("Save", 3), ("Undo", 4)):
        click_button(pages[1], button)
        expect(pages[1].get_by_role("button", name="Next")).to_be_enabled()
        expect(pages[1].locator("circle.vertex")).to_have_count(vertex_count)
        assert (
            len(review.load_review_item(workspace, 1).frame.review.shapes.udder[0]) == vertex_count
        )


def test_cow_and_herd_pages_search_edit_undo_and_keep_markup_as_text(
    page, start_server, screen_files, write_capture, write_table, tmp_path
):
    screen_files(
        [
            write_capture(f"{n}/{cow}_left.seq", udder_c, 720 * n)
            for cow, udder_c in ((7, 39), (8, 37))
            for n in range(2)
        ]
    )
    mastiframe.milk(
        write_table(cow=[7, 8], date=[START.date()] * 2, scc=[900000, 50000]),
        tmp_path / "farm.herd",
    )
    url = start_server(LABELS)
    page.goto(f"{url}/herd")
    expect(page.locator("#score tr", has_text="Sensitivity")).to_contain_text("100.0 %")
    assert_page_fits(page)
    page.get_by_role("searchbox").fill("007")
    page.keyboard.press("Enter")
    expect(page.locator("#trends figcaption")).to_contain_text("LR")
    expect(page.locator("#visits .thumbnail")).to_have_count(2)
    expect(page.locator("#tests")).to_contain_text("900,000")
    page.get_by_label("Event").select_option("moved")
    page.get_by_label("Pen", exact=True).fill(MARKUP)
    click_button(page, "Add")
    expect(page.locator("#status")).to_have_text(f"Pen {MARKUP}")
    click_button(page.locator("#visits"), "Delete")
    expect(page.locator("#visits article")).to_have_count(1)
    click_button(page.locator("#edits"), "Undo")
    expect(page.locator("#visits article")).to_have_count(2)
    page.get_by_label("New number").fill(MARKUP)
    click_button(page, "Rename")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    for address in (page.url, url, f"{url}/herd", f"{url}/review", f"{url}/review/1"):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
        assert_page_fits(page)


@pytest.mark.training
def test_teach_compares_on_held_out_cows_and_switches_only_on_request(
    open_page, start_server, screen_files, write_misplaced_outline, tmp_path
):
    screen_files([write_misplaced_outline(f"{cow}_left.seq") for cow in range(1, 7)])
    workspace = Workspace(tmp_path / "farm.herd")
    for entry in review.list_review_queue(workspace):
        review.save_review(workspace, entry.frame_id, "accepted", {"udder": [UDDER_CORNERS]})
    url = start_server("train.steps=2", "train.batch_size=2", "data.simulated=0")
    desktop, phone = open_page("desktop"), open_page("phone")
    phone.goto(f"{url}/teach")
    click_button(phone, "Teach the model")
    expect(phone.locator("progress")).to_be_visible()
    expect(phone.locator("#comparison, .error:visible")).to_contain_text(
        "2 pictures of 2 cows", timeout=600_000
    )
    [run] = teach.list_teaching_runs(workspace)
    splits = (workspace.get_run_directory(1) / "model/splits.csv").read_text()
    assert [f"images/{key}.tif" in splits for key in run.held_out_frame_ids] == [False] * 2
    assert [f"images/{key}.tif" in splits for key in run.training_frame_ids] == [True] * 4
    for page in (desktop, phone):
        assert workspace.get_active_model() is None
        page.goto(f"{url}/teach")
        assert_page_fits(page)
        click_button(page, "Use the new model")
        expect(page.locator("#active-model")).to_contain_text("taught model 1")
        assert workspace.load_pipeline().measurer.model == workspace.get_run_directory(1) / "model"
        click_button(page, "Switch back")
        expect(page.locator("#active-model")).to_contain_text("the original model")
