import base64
import contextlib
import socket
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.reporting.browsing import DESKTOP, watched_page
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.explorer.server import serve

# The shapes table has no such class.
NEW = {"shape": "circle", "colour": "red", "texture": "striped", "count": "one"}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", autouse=True)
def at_home(tmp_path_factory):
    """Work is kept in a folder of the tests', and no other host may be looked up."""
    hosts, look_up = set(), socket.getaddrinfo

    def only_this_machine(host, *arguments, **options):
        hosts.add(host)
        if host != "127.0.0.1":
            raise socket.gaierror(host)
        return look_up(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", only_this_machine)
        patch.setattr("platformdirs.user_data_path", tmp_path_factory.mktemp("data").joinpath)
        yield
    assert hosts <= {"127.0.0.1"}


@pytest.fixture(scope="module")
def browser_page():
    with watched_page() as page:
        page.set_default_timeout(30_000)
        yield page


@pytest.fixture
def page(browser_page):
    browser_page.set_viewport_size(DESKTOP)
    yield browser_page
    browser_page.goto("about:blank")


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos") / "photo.png"
    draw_shapes(**NEW, rng=np.random.default_rng(0))[0].save(path)
    return path


def settle(bench):
    """Wait until the workbench has nothing left to do."""
    while bench.jobs.titles:
        time.sleep(0.02)
    assert bench.jobs.failure is None
    return bench


@contextlib.contextmanager
def opened(*arguments, **options):
    with serve(*arguments, **options, port=0) as (url, bench):
        yield url, settle(bench)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).locator("visible=true").first


def drop(page, selector, files):
    """Drop files, given as their contents by name, on an element."""
    transfer = page.evaluate_handle(
        """files => {
          const transfer = new DataTransfer();
          for (const [name, text] of files) transfer.items.add(new File([Uint8Array.fromBase64(text)], name));
          return transfer;
        }""",
        [(name, base64.b64encode(contents).decode()) for name, contents in files.items()],
    )
    page.dispatch_event(selector, "drop", {"dataTransfer": transfer})
