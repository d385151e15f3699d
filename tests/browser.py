"""A page in headless Chromium, for tests of the report and of Prefect's UI."""

import os
import shutil

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]


@pytest.fixture
def page():
    """One browser a test: while Playwright is open its event loop runs, which Prefect would notice."""
    chromium = next(filter(None, map(shutil.which, NAMES)), None)
    if chromium is None:
        pytest.skip(f"no browser on PATH: looked for {', '.join(NAMES)}")
    from playwright.sync_api import sync_playwright

    # Chromium's sandbox refuses to run as root.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=OFFLINE, chromium_sandbox=not is_root
        )
        yield browser.new_page(viewport={"width": 1280, "height": 900})
        browser.close()
