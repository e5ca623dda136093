"""What the report costs, and whether explanations are right where the truth is known.

python -m benchmarks.understanding speed                 on cards, under ZSLKERAS_DATA, with a warm cache
python -m benchmarks.understanding truth MODEL           a model fitted on shapes
"""

import argparse
import os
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

_DRAWINGS_A_CLASS = 3


def speed() -> Row:
    started, spent = time.monotonic(), []
    load_tensorflow()
    from zslkeras.reporting import results

    def timed(name: str) -> Any:
        write = getattr(results, name)

        def run(*arguments: Any) -> Any:
            before = time.monotonic()
            result = write(*arguments)
            spent.append(time.monotonic() - before)
            return result

        return mock.patch.object(results, name, run)

    cards = Path(os.environ["ZSLKERAS_DATA"], "subjects", "cards")
    with timed("with_guidance"), timed("write_summary"), timed("write_report"):
        model = fit_once(None, images=cards / "photos.csv", classes=cards / "classes.csv", words=True)
    total = time.monotonic() - started
    return {
        "dataset": "cards",
        "backbone": model.report["backbone"],
        "method": model.report["method"],
        "fit_seconds": total,
        "board_seconds": spent[1],
        "report_seconds": spent[0] + spent[2],
        "added_percent": 100 * sum(spent) / (total - sum(spent)),
        **machine(),
    }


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
    commands.add_parser("speed")
    commands.add_parser("truth").add_argument("model")
    chosen = parser.parse_args()
    row = speed() if chosen.command == "speed" else truth(chosen.model)
    record(f"understanding_{chosen.command}", [row], ["method"])
