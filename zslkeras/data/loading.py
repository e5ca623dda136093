"""From the DATA options to a task."""

from typing import Any

from zslkeras.data.benchmarks import load_benchmark
from zslkeras.data.catalogue import BENCHMARKS
from zslkeras.data.shapes import shapes_task
from zslkeras.data.source import DataSource
from zslkeras.data.task import Task
from zslkeras.errors import unknown_choice

DATASETS = {
    "shapes": "Drawn by zslkeras, no download: 3,456 images, 36 seen and 12 unseen classes, 4 attributes",
    **{name: benchmark.description for name, benchmark in BENCHMARKS.items()},
}


def load_task(
    source: DataSource, *, seed: int = 0, ready_features: bool = False, encoding: dict[str, Any] | None = None
) -> Task:
    if source.dataset == "shapes":
        return shapes_task()
    if source.dataset in BENCHMARKS:
        return load_benchmark(source.dataset, source, ready_features)
    raise unknown_choice("dataset", str(source.dataset), DATASETS)
