"""A real Chromium, in which a page that logs an error or makes a request fails its test."""

import os
import shutil

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
DESKTOP = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce"}


@pytest.fixture(scope="module")
def browser():
    missing = pytest.fail if "CI" in os.environ else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("needs playwright")
    if not (chromium := shutil.which("chromium")):
        missing("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a run's replay from a file. With reduced motion, the default here, it starts paused."""
    pages, faults = [], []

    def open_replay(run, **device):
        file = tmp_path / f"replay-{len(pages)}.html"
        file.write_text(run.page(), encoding="utf-8")
        page = browser.new_page(**DESKTOP | device)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url != file.as_uri() and faults.append(request.url))
        page.goto(file.as_uri())
        pages.append(page)
        return page

    yield open_replay
    for page in pages:
        page.close()
    assert faults == []
