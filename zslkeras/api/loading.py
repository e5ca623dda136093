"""Opening a model, and reading the data that is to go with it."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.precedence import resolve
from zslkeras.data import (
    ClassTable,
    Task,
    class_images,
    encode_rows,
    fingerprints,
    load_task,
    read_class_table,
    write_features,
)
from zslkeras.data.names import counted, match_name, some_of
from zslkeras.storage.manifest import find_model, read_description
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress, progress_for
from zslkeras.support.startup import load_tensorflow

if TYPE_CHECKING:
    from zslkeras.api.model import ZeroShotClassifier


def load(path: str | Path) -> ZeroShotClassifier:
    """Open a model folder, or a model.keras on its own. It needs no network and no cache."""
    file = find_model(path)
    read_description(file)
    load_tensorflow()
    from zslkeras.api.model import ZeroShotClassifier

    classifier = ZeroShotClassifier.from_checked_file(file)
    if Path(path).expanduser().is_dir():
        classifier.folder = file.parent
        with contextlib.suppress(OSError, ValueError):
            classifier.report = json.loads(file.with_name("report.json").read_text(encoding="utf-8"))
    return classifier


def evaluation_task(model: Mapping[str, Any], dataset: str | Task | None, data: Mapping[str, Any]) -> Task:
    """The data with its labels counted in the `model`'s classes, and with no test row that the model learnt from."""
    fitted = model["provenance"]["report"]
    if isinstance(dataset, Task):
        task = dataset
    else:
        source, _ = resolve({**data, "dataset": dataset})
        ready = fitted["backbone"] == READY_FEATURES and source.features is None
        task = load_task(
            source, seed=fitted["seed"], ready_features=ready, encoding=model["encoding"] or None
        )
        if source.dataset and source.classes is None and task.name == fitted["dataset"]["name"]:
            task = replace(task, semantics=fitted["dataset"]["semantics"])

    learnt, notes = fingerprints.unpack(model["provenance"]["trained_on"]), []

    def are_new(rows: np.ndarray) -> np.ndarray:
        return np.array([mark not in learnt for mark in fingerprints.row_marks(task, rows)], bool)

    test = task.test
    if task.split in (None, "seeded") and len(task.train) and are_new(task.train).all():
        test = np.union1d(task.train, test)
        notes.append("The model learnt from none of these images, so all are scored.")
    elif (repeats := (~(new := are_new(test))).sum()) > 0:
        test = test[new]
        notes.append(f"Left out {counted(repeats, 'test image')} that the model learnt from.")
    if not len(test):
        raise InputError(f"{task.name} has no test image that the model did not learn from.")

    index_of = {match_name(name): index for index, name in enumerate(model["names"])}
    in_model = np.array([index_of.get(match_name(name), -1) for name in task.classes.names])
    if absent := [task.classes.names[label] for label in np.unique(task.labels[test]) if in_model[label] < 0]:
        raise InputError(f"The model lacks {some_of(absent)}. Add classes with `zslkeras add-classes`.")
    return replace(task, labels=in_model[task.labels], train=test[:0], test=test, notes=tuple(notes))


def new_classes(
    encoding: dict[str, Any],
    classes: str | Path | ClassTable | Sequence[Mapping[str, Any]],
    images: str | Path | None,
) -> tuple[ClassTable, dict[str, list[Path]]]:
    """The rows to add to a model with this `encoding`, and any photos of them."""
    if isinstance(classes, str | Path):
        classes = read_class_table(Path(classes).expanduser(), encoding)
    table = classes if isinstance(classes, ClassTable) else encode_rows(classes, encoding)
    return table, class_images(Path(images).expanduser(), table.names) if images else {}


def extract_features(
    dataset: str | None = None,
    *,
    out: str | Path,
    backbone: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    verbose: bool | Progress = True,
    **data: Any,
) -> Path:
    """Write each image's pooled features, label and split to an .npz file that `fit(features=...)` reads."""
    source, resolved = resolve({**data, "dataset": dataset, "backbone": backbone, "seed": seed}, settings)
    path = Path(out).expanduser()
    if path.suffix.lower() != ".npz":
        raise InputError(f"--out must name an .npz file. Received: {path}.")
    if resolved.backbone == "tiny":
        raise InputError("`tiny` has no weights until a fit trains it. Name a pretrained --backbone.")
    task = load_task(source, seed=resolved.seed, ready_features=resolved.backbone == READY_FEATURES)
    vectors = task.features
    if vectors is None:
        load_tensorflow()
        from zslkeras.training.feature_source import plain_features

        vectors = plain_features(task, resolved, progress_for(verbose))
    write_features(path, task, vectors)
    return path
