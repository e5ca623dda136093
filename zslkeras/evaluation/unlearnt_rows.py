"""Which rows of some data a model may be scored on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.precedence import resolve
from zslkeras.data import fingerprints
from zslkeras.data.loading import load_task
from zslkeras.data.names import counted, match_name, some_of
from zslkeras.data.task import ClassTable, Task
from zslkeras.evaluation.report import Report
from zslkeras.support.errors import InputError


def evaluation_task(data: Mapping[str, Any], classes: ClassTable, fitted: Report, trained_on: str) -> Task:
    """The `data` with its labels counted in a model's `classes`, and with no test row that it learnt from.

    `fitted` and `trained_on` are from its provenance.
    """
    task = data.get("dataset")
    if not isinstance(task, Task):
        source, _ = resolve(data)
        ready = fitted["backbone"] == READY_FEATURES and source.features is None
        task = load_task(source, seed=fitted["seed"], ready_features=ready, encoding=classes.encoding or None)
        if source.dataset and source.classes is None and task.name == fitted["dataset"]["name"]:
            task = replace(task, semantics=fitted["dataset"]["semantics"])

    learnt, notes = fingerprints.unpack(trained_on), []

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

    index_of = {match_name(name): index for index, name in enumerate(classes.names)}
    in_model = np.array([index_of.get(match_name(name), -1) for name in task.classes.names])
    if absent := [task.classes.names[label] for label in np.unique(task.labels[test]) if in_model[label] < 0]:
        raise InputError(f"The model lacks {some_of(absent)}. Add classes with `zslkeras add-classes`.")
    return replace(task, labels=in_model[task.labels], train=test[:0], test=test, notes=tuple(notes))
