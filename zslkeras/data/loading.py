"""From the DATA options to a task."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.recipes import DataKind
from zslkeras.config.settings import DataSource, InMemory, Settings
from zslkeras.data.fingerprints import row_looks
from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.names import match_name
from zslkeras.data.piles import read_pile
from zslkeras.data.prompts import check_spoken
from zslkeras.data.sources.assembly import assemble, unseen_classes
from zslkeras.data.sources.benchmarks import load_benchmark
from zslkeras.data.sources.catalogue import BENCHMARKS
from zslkeras.data.sources.feature_files import feature_rows
from zslkeras.data.sources.folders import folder_rows
from zslkeras.data.sources.in_memory import held_pictures, held_vectors
from zslkeras.data.sources.labelled import LabelledRows, name_index
from zslkeras.data.sources.manifests import manifest_rows
from zslkeras.data.sources.name_lists import listed_names
from zslkeras.data.sources.shapes import shapes_task
from zslkeras.data.sources.tfds import tfds_rows
from zslkeras.data.splits import keep_shots
from zslkeras.data.tables.reading import check_names, check_table
from zslkeras.data.task import Task
from zslkeras.support.errors import InputError, unknown_choice

DATASETS = {
    "shapes": "Drawn by zslkeras, no download: 3,456 images, 36 seen and 12 unseen classes, 4 attributes",
    **{name: benchmark.description for name, benchmark in BENCHMARKS.items()},
}
_TFDS = "tfds:"


def load_task(
    source: DataSource,
    *,
    seed: int = 0,
    ready_features: bool = False,
    encoding: dict[str, Any] | None = None,
    words: bool = False,
) -> Task:
    """Read the data that `source` names. A user's images are decoded once, small, to find their copies.

    `seed` draws the test rows of data that has no split of its own. `ready_features` asks for a benchmark's
    ResNet-101 features in place of its images. With a model's `encoding`, a table is read as at its fit. With
    `words`, names alone may tell classes apart.
    """
    dataset = (source.dataset or "").lower()
    check_options(source, ready_features, words)
    if dataset in BENCHMARKS:
        return load_benchmark(dataset, source, ready_features)
    if dataset == "shapes":
        return shapes_task()
    if source.classes is not None:
        table = check_table(source.classes, encoding, words)
        return assemble(
            own_rows(source, table.names),
            table,
            unseen_classes(source.unseen, table.names, table.sheet.origin),
            seed,
        )
    further, rows = listed_names(source.names) if source.names is not None else [], own_rows(source, ())
    with_photos = {match_name(name): name for name in rows.class_names}
    known = name_index(list(with_photos.values()))
    names = [*with_photos.values(), *(name for name in further if match_name(name) not in known)]
    table = check_names(names, rows.origin)
    return assemble(rows, table, unseen_classes(source.unseen, table.names, table.sheet.origin), seed)


def own_rows(source: DataSource, names: Sequence[str]) -> LabelledRows:
    in_order = source.classes is not None
    if isinstance(source.features, InMemory):
        return held_vectors(source.features, names, in_order)
    if isinstance(source.images, InMemory):
        return held_pictures(source.images, names, in_order)
    if source.features is not None:
        return feature_rows(source.features.expanduser(), names, in_order)
    if source.images is not None:
        images = Path(source.images).expanduser()
        return manifest_rows(images) if images.is_file() else folder_rows(images)
    if source.dataset is None:
        return LabelledRows(
            "--names", source.classes.stem if isinstance(source.classes, Path) else "names", [], images=[]
        )
    return tfds_rows(str(source.dataset)[len(_TFDS) :], source.data_dir, source.download)


def check_options(source: DataSource, ready_features: bool, words: bool, has_classes: bool = False) -> None:
    """`has_classes` says that a fitted model's classes can stand in for a table."""
    dataset = (source.dataset or "").lower()
    given = [f"--{name}" for name in ("dataset", "images", "features") if getattr(source, name) is not None]
    if not given and source.names is None and source.classes is None:
        raise InputError("Name the data: --names cat,dog,okapi, or --images FOLDER, or --dataset shapes.")
    if source.names is not None and source.classes is not None:
        raise InputError(
            "--names and --classes each list the classes. Put the names in the table, a row each."
        )
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each name the data. Keep one.")
    is_tfds = dataset.startswith(_TFDS)
    if source.dataset is not None and dataset not in DATASETS and not is_tfds:
        raise unknown_choice("dataset", source.dataset, [*DATASETS, f"{_TFDS}NAME"])

    data = f"--dataset {source.dataset}" if dataset else next(iter(given), "--names")
    if dataset in DATASETS and (source.classes, source.names, source.unseen) != (None, None, None):
        raise InputError(
            f"{data} has its own class table and unseen classes. Leave --classes, --names and --unseen out."
        )
    if not (source.classes or has_classes) and (source.features is not None or (is_tfds and not words)):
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
        ready = settings.backbone == READY_FEATURES
        task = load_task(data, seed=settings.seed, ready_features=ready, words=settings.words is True)
        data = with_pile(task, data, settings)
    task = data.with_classes(np.argsort(data.classes.names))
    if settings.words is True:
        if task.features is not None:
            raise InputError("--words needs images, and this data has only ready features. Leave it out.")
        if len(task.classes) < 2:
            raise InputError(
                f"A model needs 2 classes or more. {task.name} has {len(task.classes)}. Add --names."
            )
        check_spoken(task.classes, task.seen)
    elif not task.classes.vectors.shape[1]:
        raise InputError(
            f"This fit reads no words ({settings.backbone}), so it needs --classes TABLE: a CSV, TSV or xlsx file "
            "with a row for each class. To go by names alone, leave out --backbone, --finetune and --no-words."
        )
    elif task.seen.sum() < FEWEST_SEEN_CLASSES:
        raise InputError(
            f"A fit needs images of {FEWEST_SEEN_CLASSES} classes or more. {task.name} has {task.seen.sum()}."
        )
    return task if settings.shots == "all" else keep_shots(task, settings.shots, settings.seed)


def with_pile(
    task: Task, source: DataSource, settings: Settings, looks: Sequence[bytes | None] | None = None
) -> Task:
    """With any unlabelled photos of `source`. `looks` are those of the task's rows, if it has not all their photos."""
    if source.unlabelled is None:
        return task
    if settings.words is not True:
        raise InputError("--unlabelled needs a model that reads words. Leave it out, or see --words.")
    looks = row_looks(task, np.union1d(task.train, task.test)) if looks is None else looks
    pile, notes = read_pile(source.unlabelled, looks, len(task.classes))
    return replace(task, unlabelled=pile, notes=(*task.notes, *notes))


def kind_of(task: Task) -> DataKind:
    """A task that was loaded from a benchmark keeps a benchmark's defaults."""
    return (
        "dataset"
        if task.split in ("proposed", "standard")
        else "images"
        if task.features is None
        else "features"
    )
