"""What the report and the explorer cost, and whether explanations are right where the truth is known.

python -m benchmarks.understanding speed [--method M]    on CUB, under ZSLKERAS_DATA, with a warm cache
python -m benchmarks.understanding truth MODEL           a model fitted on shapes
"""

import argparse
import os
import shutil
import statistics
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import zslkeras
from benchmarks.common import Row, fit_once, machine, record
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.data.sources.shapes import shape_classes
from zslkeras.support.startup import load_tensorflow

_PHOTOS = 7
_DRAWINGS_A_CLASS = 3


def speed(method: str) -> Row:
    started, spent = time.monotonic(), []
    load_tensorflow()
    from zslkeras.reporting import results

    def timed(name: str) -> Any:
        write = getattr(results, name)

        def run(*arguments: Any) -> None:
            before = time.monotonic()
            write(*arguments)
            spent.append(time.monotonic() - before)

        return mock.patch.object(results, name, run)

    with timed("write_summary"), timed("write_report"):
        model = fit_once("cub", method=method)
    total = time.monotonic() - started
    photos = sorted(Path(os.environ["ZSLKERAS_DATA"], "CUB_200_2011").rglob("*.jpg"))[::1500][:_PHOTOS]
    waits = _explorer_waits(model, photos)
    return {
        "dataset": "cub",
        "backbone": model.report["backbone"],
        "method": method,
        "fit_seconds": total,
        "board_seconds": spent[0],
        "report_seconds": spent[1],
        "added_percent": 100 * sum(spent) / (total - sum(spent)),
        **{f"{name}_median_seconds": statistics.median(own) for name, own in waits.items()},
        "slowest_answer_seconds": max(max(own) for own in waits.values()),
        **machine(),
    }


def _explorer_waits(model: Any, photos: list[Path]) -> dict[str, list[float]]:
    """Seconds from an upload, and from choosing an attribute, until the browser shows the answer."""
    from playwright.sync_api import sync_playwright

    from zslkeras.explorer.server import serve

    waits: dict[str, list[float]] = {"photo": [], "new_class": []}
    with serve(model) as url, sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()

        def wait(name: str, selector: str, since: float) -> None:
            page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
            waits[name].append(time.monotonic() - since)

        for photo in photos:
            page.goto(url, wait_until="load")
            page.get_by_label("Has", exact=True).wait_for()
            page.wait_for_timeout(1000)
            since = time.monotonic()
            page.locator("input[type=file]").set_input_files(photo)
            wait("photo", "#winner", since)
            page.get_by_label("Has", exact=True).fill("wing_color::red")
            since = time.monotonic()
            page.get_by_role("option").first.click()
            wait("new_class", ".class.new", since)
    return waits


def truth(folder: str) -> Row:
    model, rng, classes = zslkeras.load(folder), np.random.default_rng(1), shape_classes()
    found: dict[str, list[float]] = {}
    for attributes, _ in [*classes.values()] * _DRAWINGS_A_CLASS:
        picture, mask = draw_shapes(**attributes, rng=rng)
        explanation = model.explain(picture)
        heatmaps, reasons = explanation.heatmaps, explanation.lead.attributes
        side = len(heatmaps.overall)
        cover = mask.reshape(side, -1, side, len(mask) // side).mean(axis=(1, 3))
        winner, runner_up = (classes[name][0] for name in (explanation.winner, explanation.runner_up))
        differing = {name for name in winner if winner[name] != runner_up[name]}
        for name, value in {
            "object_area_percent": mask.mean(),
            "overall_map_on_objects_percent": (heatmaps.overall * cover).sum(),
            "unweighted_maps_on_objects_percent": (heatmaps.maps.mean(axis=0) * cover).sum(),
            "named_as_differing_percent": {reason.attribute for reason in reasons} == differing,
            "strongest_is_true_of_picture_percent": reasons[0].winner == attributes[reasons[0].attribute],
        }.items():
            found.setdefault(name, []).append(100 * float(value))
    settings = {name: model.report[name] for name in ("backbone", "method", "seed")}
    means = {name: statistics.mean(values) for name, values in found.items()}
    return {**settings, "pictures": len(classes) * _DRAWINGS_A_CLASS, **means}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("--method", default="ensemble")
    commands.add_parser("truth").add_argument("model")
    chosen = parser.parse_args()
    row = speed(chosen.method) if chosen.command == "speed" else truth(chosen.model)
    record(f"understanding_{chosen.command}", [row], ["method"])
