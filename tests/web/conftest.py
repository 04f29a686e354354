import shutil
from contextlib import ExitStack, contextmanager
from queue import Queue
from threading import Event, Thread

import httpx
import pytest

import mastiframe

VIEWPORTS = {"desktop": (1280, 800), "phone": (375, 700)}


@contextmanager
def run_server(herd, *arguments, **options):
    """Yield the URL of an application on a free loopback port."""
    urls, stop = Queue(), Event()
    options |= {"port": 0, "on_start": urls.put, "stop": stop}
    thread = Thread(target=mastiframe.serve, args=(herd, *arguments), kwargs=options)
    thread.start()
    try:
        yield urls.get(timeout=60)[0].rstrip("/")
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def start_server(tmp_path):
    """Return a function that serves `farm.herd`, in place of any server that it started before."""
    with ExitStack() as stack:

        def restart_server(*overrides, directory=None):
            stack.close()
            herd = tmp_path / "farm.herd"
            return stack.enter_context(run_server(herd, directory, overrides=overrides))

        yield restart_server


@pytest.fixture
def client(start_server):
    url = start_server("segmenter=labels")
    with httpx.Client(base_url=url, headers={"Origin": url}, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser):
    """Return a function that opens a page. A script error or a CSP violation fails the test."""
    errors = []

    def record_message(message):
        if message.type == "error" and "status of 4" not in message.text:
            errors.append(message.text)

    with ExitStack() as stack:

        def create_page(device="desktop"):
            width, height = VIEWPORTS[device]
            viewport = {"width": width, "height": height}
            context = browser.new_context(viewport=viewport, has_touch=device == "phone")
            page = stack.enter_context(context).new_page()
            page.on("console", record_message)
            page.on("pageerror", lambda error: errors.append(str(error)))
            return page

        yield create_page
    assert not [text for text in errors if "ERR_CONNECTION" not in text]


@pytest.fixture(params=VIEWPORTS)
def page(request, open_page):
    return open_page(request.param)
