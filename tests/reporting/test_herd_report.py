import shutil

import pytest

import mastiframe

MARKUP_ID = "<img src=x onerror=alert(1)>" + "9" * 40
pytestmark = pytest.mark.slow
WIDTHS = pytest.mark.parametrize("width", [1280, 360])


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def report_directory(input_directory, write_capture, tmp_path):
    """Three days of three cows. One was suspect only in the morning of the last."""
    herd, sheet = tmp_path / "farm.herd", tmp_path / "scc.csv"
    rises = {(4, "3"): 1.2, (4, "1"): 1.6, (5, "1"): 1.5, (5, MARKUP_ID): 2.0}
    for milkings in (range(5), [5]):
        rows, paths = ["file,cow,side"], []
        for milking in milkings:
            for index, cow in enumerate(("1", MARKUP_ID, "3")):
                udder_c = 37 + rises.get((milking, cow), 0)
                paths.append(
                    write_capture(f"{milking}-{index}.seq", udder_c, minutes=720 * milking)
                )
                rows.append(f"{paths[-1].name},{cow},left")
        (input_directory / "m.csv").write_text("\n".join(rows))
        sheet.write_text("cow,date,scc\n1,2025-02-01,80000\n1,2025-03-02,450000\n")
        mastiframe.milk(sheet, herd, tmp_path / "milk", overwrite=True)
        options = {"manifest": input_directory / "m.csv", "overrides": ["segmenter=labels"]}
        mastiframe.screen(paths, tmp_path / "today", herd=herd, overwrite=True, **options)
    return tmp_path


def is_within_viewport(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@WIDTHS
def test_reports_in_browser_fit_viewport_and_link_cards(browser, report_directory, width):
    page, console_messages = browser.new_page(viewport={"width": width, "height": 700}), []
    page.on("console", lambda message: console_messages.append(message.text))
    page.goto((report_directory / "today/report.html").as_uri())
    ranked = page.locator("#work-list tbody tr")
    assert ranked.locator(".name").all_inner_texts() == [MARKUP_ID, "1", "3"]
    assert [text.split()[0] for text in ranked.locator(".alert").all_inner_texts()] == ["new"] * 3
    assert "new: 450,000 cells/mL on 2025-03-02" in ranked.nth(1).inner_text()

    ranked.nth(1).get_by_role("link").click()
    card = page.locator("article:target")
    assert card.bounding_box()["y"] < 700
    assert "Rule: udder_minus_eye" in card.text_content()
    assert "udder_minus_eye" not in card.inner_text()
    assert (
        card.locator("img").first.evaluate("img => img.decode().then(() => img.naturalWidth)") == 80
    )
    frame, line, alert, test = (
        card.locator(f".trend {part}").first.bounding_box()
        for part in ("svg", ".line", ".alerts", ".test")
    )
    assert frame["x"] < line["x"] < test["x"] < alert["x"] < frame["x"] + frame["width"] <= width
    assert alert["y"] < line["y"] + line["height"] / 4

    earlier = page.locator("article", has=page.get_by_role("img", name="Trend of 3"))
    assert earlier.locator(".side:visible .frame").count() == 1
    earlier.get_by_text("1 other result").click()
    assert earlier.locator(".side:visible .frame").count() == 2
    assert is_within_viewport(page)

    page.goto((report_directory / "milk/report.html").as_uri())
    assert page.locator("#cows td").all_inner_texts()[:2] == ["1", "new"]
    assert is_within_viewport(page)
    assert console_messages == []
    page.close()
