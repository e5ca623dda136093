"""A real browser, for the report's and the explorer's tests."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

AWKWARD_NAMES = ("<script>alert(1)</script>", "$x_1$", '"><img src=x onerror=alert(2)> ${1+1} {{7*7}}')


@contextmanager
def watched_page():
    """A page that fails the test if it asks for anything beyond 127.0.0.1, throws or opens a dialog."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    faults = []

    def check(route):
        address = urlsplit(route.request.url)
        if address.scheme == "file" or address.hostname == "127.0.0.1":
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page()
        page.route("**/*", check)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        page.unroute_all(behavior="ignoreErrors")
        browser.close()
    assert not faults
