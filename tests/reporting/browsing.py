"""A real browser, for the report's and the workbench's tests."""

import re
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


PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 800}

_TEXTS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement;
    if (!node.data.trim() || !element.checkVisibility() || element.closest(":disabled, .unseen-by-eye")) continue;
    let behind = element;
    while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    const style = getComputedStyle(element), {left, right} = element.getBoundingClientRect();
    const ink = element instanceof SVGElement ? style.fill : style.color;
    texts.push({text: node.data.trim(), ink, ground: getComputedStyle(behind).backgroundColor, left, right});
  }
  return texts;
}"""


def _luminance(colour):
    parts = [float(part) / 255 for part in re.findall(r"[\d.]+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def assert_legible(page):
    """On a phone and a desktop, light and dark: all text lies within the width, and has WCAG AA contrast."""
    for scheme, size in (("dark", PHONE), ("light", PHONE), ("dark", DESKTOP), ("light", DESKTOP)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        texts = page.evaluate(_TEXTS)
        assert texts
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        for each in texts:
            darker, lighter = sorted(_luminance(each[part]) + 0.05 for part in ("ink", "ground"))
            assert lighter / darker >= 4.5, (scheme, each)
            assert 0 <= each["left"] <= each["right"] <= size["width"], each
