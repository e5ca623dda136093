"""How long the workbench keeps a user waiting, in Chromium, with 5,000 photos whose features are cached.

python -m benchmarks.workbench

The photos are those of the subjects under ZSLKERAS_DATA, and birds to make up the number. The model knows their names.
"""

import contextlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import zslkeras
from benchmarks.common import Row, machine, record
from benchmarks.subjects import subject_task, usual_subjects

_PHOTOS, _CORRECTIONS, _LABELS = 5000, 20, 240
_TILE = ".tile[role]"
# From the key until the frame after the one in which the count has changed.
_TIMER = """() => { window.waited = new Promise((resolve) => addEventListener("keydown", ({timeStamp}) => {
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp))))
    .observe(document.querySelector("#checked"), {subtree: true, characterData: true});
}, {once: true})) }"""


def _pile(folder: Path) -> dict[str, str]:
    """Returns each file's class."""
    folder.mkdir()
    truth: dict[str, str] = {}
    for task in (subject_task(subject, has_table=False) for subject in usual_subjects()):
        for row in sorted({*task.train, *task.test})[: _PHOTOS - len(truth)]:
            name = f"{len(truth):04d}{task.images[row].suffix}"
            shutil.copyfile(task.images[row], folder / name)
            truth[name] = task.classes.names[task.labels[row]]
    return truth


@contextlib.contextmanager
def _launched(page: Any, root: Path) -> Iterator[tuple[str, float]]:
    """The address, once the page is open, and when the command was given."""
    options = [root / "model", "--photos", root / "pile", "--work", root / "work", "--json"]
    command, since = [sys.executable, "-m", "zslkeras", "app", *options], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            page.goto(url := json.loads(process.stdout.readline())["url"], wait_until="commit")
            yield url, since
        finally:
            process.terminate()


def _waits(page: Any, root: Path, truth: dict[str, str]) -> Row:
    def seconds(since: float, condition: str) -> float:
        page.wait_for_function(f"() => {condition}", polling=25, timeout=300_000)
        return time.monotonic() - since

    grouped = f"document.querySelector('{_TILE} img')?.naturalWidth"
    idle = "!document.querySelector('#progress')"
    with _launched(page, root) as (url, since):
        row = {
            "first_screen_seconds": seconds(since, grouped),
            "all_grouped_seconds": seconds(since, "!document.querySelector('#unread')"),
            "model_open_seconds": seconds(since, idle),
        }
        waits = []
        page.keyboard.press("ArrowRight")
        for _ in range(_CORRECTIONS):
            name = truth[page.locator(".tile:focus .file").inner_text()]
            page.keyboard.press("c")
            page.get_by_role("combobox", name="Class").fill(name)
            page.locator("#options [role]").first.wait_for()
            page.evaluate(_TIMER)
            page.keyboard.press("Enter")
            waits.append(page.evaluate("waited") / 1000)
        row |= {
            "correction_median_seconds": statistics.median(waits),
            "correction_slowest_seconds": max(waits),
        }

        ids = {
            name: key for key, name in page.request.post(f"{url}/do/class_names", data={}).json()["classes"]
        }
        while int(page.locator("#checked").inner_text()) < _LABELS:
            page.goto(f"{url}/?show=worth")
            tiles = page.locator(_TILE).evaluate_all(
                "all => all.map(t => [t.dataset.photo, t.lastElementChild.title])"
            )
            page.request.post(
                f"{url}/do/label", data={"labels": {key: ids[truth[name]] for key, name in tiles}}
            )
            page.reload()
        page.goto(url)
        row["labels"], since = int(page.locator("#checked").inner_text()), time.monotonic()
        page.locator("#update").click()
        row["update_seconds"] = seconds(since, "document.querySelector('#improvement')")
    with _launched(page, root) as (_, since):
        row["restart_seconds"] = seconds(since, grouped)
    return row


def measure() -> Row:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        truth = _pile((root := Path(folder)) / "pile")
        model = zslkeras.fit(names=sorted({*truth.values()}), out=root / "model", export=False, verbose=False)
        # As a sort or an earlier visit leaves things: features in the cache, and the model converted.
        model.sort(root / "pile", root / "sorted", verbose=False)
        model.prepare_if_quick(model.folder)
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        waits = _waits(browser.new_page(viewport={"width": 1360, "height": 860}), root, truth)
    return {
        "photos": len(truth),
        "classes": len(model.classes),
        "backbone": model.report["backbone"],
        **waits,
    }


if __name__ == "__main__":
    record("workbench", [measure() | machine()], ["photos"])
