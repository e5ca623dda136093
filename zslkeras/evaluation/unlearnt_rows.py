"""Which rows of some data a model may be scored on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.precedence import resolve
from zslkeras.config.settings import DataSource
from zslkeras.data import fingerprints
from zslkeras.data.loading import DATASETS, check_options, kind_of, load_task, own_rows
from zslkeras.data.names import counted, safe_folder_name, some_of
from zslkeras.data.near_copies import NO_CLASS, first_alike
from zslkeras.data.sources.assembly import unseen_classes
from zslkeras.data.sources.groups import Mask, find_ties
from zslkeras.data.sources.labelled import class_indices, look_up
from zslkeras.data.tables.reading import check_table
from zslkeras.data.task import ClassTable, Task
from zslkeras.evaluation.report import Report
from zslkeras.support.errors import InputError

EVALUATE_COMMAND = "zslkeras evaluate"


def evaluation_task(
    data: Mapping[str, Any], classes: ClassTable, fitted: Report, marks: str, looks: str
) -> Task:
    """The `data` with its labels counted in a model's `classes`, and with no test row that it learnt from.

    `fitted`, `marks` and `looks` are from its provenance. The notes account for every row.
    """
    given = data.get("dataset")
    task, is_set_aside = (
        _whole(given) if isinstance(given, Task) else _loaded(resolve(data)[0], classes, fitted)
    )
    # A benchmark is scored on its published test rows, although a few resemble its training rows.
    is_own_benchmark = kind_of(task) == "dataset" and task.name == fitted["dataset"]["name"]
    is_learnt = _were_learnt(task, marks, "" if is_own_benchmark else looks)
    is_beside = np.zeros_like(is_learnt)
    if task.groups is not None:
        is_beside = np.isin(task.groups, task.groups[is_learnt]) & ~is_set_aside

    noun = "image" if task.features is None else "row"
    noun, test, left_out = f"test {noun}" if task.split else noun, task.test, list(task.notes)
    for mask, reason in (
        (is_learnt, "that the model learnt from, copies included"),
        (is_beside, "from groups that the model learnt from"),
    ):
        if count := int(mask[test].sum()):
            left_out.append(f"Left out {counted(count, noun)} {reason}.")
        test = test[~mask[test]]
    if not len(test):
        raise InputError(" ".join([f"{task.name} has no {noun} to score.", *left_out]))

    index_of = look_up(task.classes.names, classes.names)
    in_model = np.array([-1 if index is None else index for index in index_of.values()])
    if absent := [task.classes.names[label] for label in np.unique(task.labels[test]) if in_model[label] < 0]:
        raise InputError(f"The model lacks {some_of(absent)}. Add classes with `zslkeras add-classes`.")
    notes = (*left_out, f"Scoring {counted(len(test), noun)}, of {len(task.labels):,} in all.")
    return replace(task, labels=in_model[task.labels], train=test[:0], test=test, notes=notes)


def _loaded(source: DataSource, classes: ClassTable, fitted: Report) -> tuple[Task, Mask]:
    """A task whose test rows are those on offer, and the rows that a given split sets aside for testing."""
    ready = fitted["backbone"] == READY_FEATURES and source.features is None
    if (source.dataset or "").lower() in DATASETS:
        task = load_task(source, ready_features=ready)
        if task.name == fitted["dataset"]["name"]:
            task = replace(task, semantics=fitted["dataset"]["semantics"])
        return _whole(task)
    check_options(source, ready, words=True, has_classes=True)
    names, table = classes.names, "the model"
    if source.classes is not None:
        checked = check_table(source.classes, classes.encoding or None, words=True)
        names, table = checked.names, checked.sheet.origin
    rows = own_rows(source, names)
    if source.classes is None:
        # A class that the model lacks is a fault only if it has a row to score.
        found = look_up(rows.class_names, names)
        names += tuple(name for name, index in found.items() if index is None)
    labels = class_indices(rows.class_names, names, rows.origin, table, rows.row_numbers)
    unseen, ties = unseen_classes(source.unseen, names, table), find_ties(rows, labels)

    is_offered = (
        np.ones(len(labels), bool) if rows.is_test is None else rows.is_test | np.isin(labels, unseen)
    )
    is_guess = np.zeros_like(is_offered) if rows.is_guess is None else rows.is_guess
    is_test = ties.once_each(is_offered & ~ties.in_two_classes & ~is_guess)
    for mask, reason in (
        (ties.in_two_classes, "as copies filed under different classes"),
        (~ties.in_two_classes & is_guess, "that lie where `sort` put them"),
        (~ties.in_two_classes & ~is_guess & ~is_test, "as smaller or equal copies of other photos"),
    ):
        if count := int((is_offered & mask).sum()):
            rows.notes.append(f"Left out {counted(count, 'row')}, {reason}.")
    task = Task(
        safe_folder_name(rows.name),
        ClassTable(names, np.zeros((len(names), 0), np.float32), ()),
        labels,
        train=np.flatnonzero(~is_test),
        test=np.flatnonzero(is_test),
        images=rows.images,
        features=rows.features,
        groups=ties.groups,
        split=None if rows.is_test is None else "given",
        semantics=fitted["dataset"]["semantics"],
        notes=tuple(rows.notes),
    )
    return task, np.zeros(len(labels), bool) if rows.is_test is None else rows.is_test


def _whole(task: Task) -> tuple[Task, Mask]:
    """The same for a ready task. One with no split of its own offers every row."""
    is_set_aside = np.isin(np.arange(len(task.labels)), task.test) & (task.split != "seeded")
    if task.split in (None, "seeded"):
        task = replace(task, train=task.train[:0], test=np.union1d(task.train, task.test), split=None)
    return replace(task, notes=()), is_set_aside


def _were_learnt(task: Task, marks: str, looks: str) -> Mask:
    # Training rows matter only for the groups that they are in.
    rows = task.test if task.groups is None else np.union1d(task.train, task.test)
    exact, is_learnt = set(fingerprints.unpack_marks(marks)), np.zeros(len(task.labels), bool)
    is_learnt[rows] = [mark in exact for mark in fingerprints.row_marks(task, rows)]
    if known := fingerprints.unpack_looks(looks):
        labels = np.concatenate([np.full(len(known), NO_CLASS), task.labels[rows]])
        first = first_alike([*known, *fingerprints.row_looks(task, rows)], labels)
        is_learnt[rows] |= first[len(known) :] < len(known)
    return is_learnt
