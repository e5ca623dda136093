"""From the DATA options to a task."""

from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.settings import DataSource, Settings
from zslkeras.data.sources.assembly import assemble, unseen_classes
from zslkeras.data.sources.benchmarks import load_benchmark
from zslkeras.data.sources.catalogue import BENCHMARKS
from zslkeras.data.sources.feature_files import feature_rows
from zslkeras.data.sources.folders import folder_rows
from zslkeras.data.sources.labelled import LabelledRows
from zslkeras.data.sources.manifests import manifest_rows
from zslkeras.data.sources.shapes import shapes_task
from zslkeras.data.sources.tfds import tfds_rows
from zslkeras.data.splits import keep_shots
from zslkeras.data.tables.reading import CheckedTable, check_table
from zslkeras.data.task import Task
from zslkeras.support.errors import InputError, unknown_choice

DATASETS = {
    "shapes": "Drawn by zslkeras, no download: 3,456 images, 36 seen and 12 unseen classes, 4 attributes",
    **{name: benchmark.description for name, benchmark in BENCHMARKS.items()},
}
_TFDS = "tfds:"


def load_task(
    source: DataSource, *, seed: int = 0, ready_features: bool = False, encoding: dict[str, Any] | None = None
) -> Task:
    """Read the data that `source` names, without decoding any image.

    `seed` draws the test rows of data that has no split of its own. `ready_features` asks for a benchmark's
    ResNet-101 features in place of its images. With a model's `encoding`, a table is read as at its fit.
    """
    dataset = (source.dataset or "").lower()
    _check_options(source, dataset, ready_features)
    if dataset in BENCHMARKS:
        return load_benchmark(dataset, source, ready_features)
    if source.classes is None:
        return shapes_task()
    table = check_table(source.classes.expanduser(), encoding)
    unseen = unseen_classes(source.unseen, table)
    return assemble(_own_rows(source, table), table, unseen, seed)


def _own_rows(source: DataSource, table: CheckedTable) -> LabelledRows:
    if source.features is not None:
        return feature_rows(source.features.expanduser(), table.names)
    if source.images is not None:
        images = Path(source.images).expanduser()
        return manifest_rows(images) if images.is_file() else folder_rows(images)
    return tfds_rows(str(source.dataset)[len(_TFDS) :], source.data_dir, source.download)


def _check_options(source: DataSource, dataset: str, ready_features: bool) -> None:
    given = [f"--{name}" for name in ("dataset", "images", "features") if getattr(source, name) is not None]
    if not given:
        raise InputError(
            "Name the data: --dataset shapes, or --images FOLDER --classes TABLE, or --features FILE."
        )
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each name the data. Keep one.")
    is_tfds = dataset.startswith(_TFDS)
    if source.dataset is not None and dataset not in DATASETS and not is_tfds:
        raise unknown_choice("dataset", source.dataset, [*DATASETS, f"{_TFDS}NAME"])

    data = f"--dataset {source.dataset}" if dataset else given[0]
    if dataset in DATASETS and (source.classes is not None or source.unseen is not None):
        raise InputError(
            f"{data} has its own class table and unseen classes. Leave --classes and --unseen out."
        )
    if dataset not in DATASETS and source.classes is None:
        raise InputError(f"{data} needs --classes TABLE: a CSV, TSV or xlsx file with a row for each class.")
    for_benchmarks = {
        "--split standard": source.split == "standard",
        "--semantics": source.semantics is not None
        and (dataset, source.semantics) != ("shapes", "attributes"),
        "--backbone xlsa17": ready_features,
        "--download": source.download and not dataset,
    }
    for option, is_given in for_benchmarks.items():
        if is_given and dataset not in BENCHMARKS:
            raise InputError(
                f"{option} is for the benchmarks ({', '.join(BENCHMARKS)}), not for {data}. Leave it out."
            )


def task_for(data: DataSource | Task, settings: Settings) -> Task:
    """Load the data, with its classes sorted by name so that the order of a table's rows changes nothing."""
    if isinstance(data, DataSource):
        data = load_task(data, seed=settings.seed, ready_features=settings.backbone == READY_FEATURES)
    task = data.with_classes(np.argsort(data.classes.names))
    if task.seen.sum() < 3:
        raise InputError(f"A fit needs images of 3 classes or more. {task.name} has {task.seen.sum()}.")
    return task if settings.shots == "all" else keep_shots(task, settings.shots, settings.seed)
