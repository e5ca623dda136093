"""Join a user's rows and class table into a task, and split it."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.names import counted, match_name, safe_folder_name, some_of
from zslkeras.data.reading import csv_reader, read_text
from zslkeras.data.sources.groups import first_copies, join_groups
from zslkeras.data.sources.labelled import LabelledRows, class_indices, name_index
from zslkeras.data.splits import hold_out_rows
from zslkeras.data.tables.reading import CLASS_TITLES, CheckedTable
from zslkeras.data.task import Indices, Task
from zslkeras.support.errors import InputError

TEST_FRACTION = 0.2

Mask = NDArray[np.bool_]


def unseen_classes(unseen: str | Sequence[str] | None, table: CheckedTable) -> Indices:
    """Read `--unseen`: a sequence of names, names joined by commas, or a file with a name on each line."""
    known = name_index(table.names)
    origin = "--unseen"
    if not isinstance(unseen, str):
        lines = list(unseen or ())
    elif match_name(unseen) not in known and os.path.isfile(unseen):  # noqa: PTH113 (Path raises on a long list)
        origin, lines = unseen, read_text(Path(unseen))[0].splitlines()
        if lines and match_name(lines[0]) in set(CLASS_TITLES) - known.keys():
            del lines[0]
    elif match_name(unseen) not in known and unseen.lower().endswith((".txt", ".csv")):
        raise InputError(f"--unseen: {unseen} is not found. Give a file with a class on each line, or names.")
    else:
        lines = [unseen]
    # A name may itself hold a comma.
    listed = ([line] if match_name(line) in known else next(csv_reader([line]), []) for line in lines)
    names = [name.strip() for line in listed for name in line if name.strip()]
    return class_indices(names, table.names, origin, table.sheet.origin)


def assemble(rows: LabelledRows, table: CheckedTable, unseen: Indices, seed: int) -> Task:
    labels = class_indices(rows.class_names, table.names, rows.origin, table.sheet.origin, rows.row_numbers)
    notes = [*rows.notes]
    # A split that comes with features is the one they were written with, and is kept to the row.
    is_settled = rows.features is not None and rows.is_test is not None
    copies = np.arange(len(labels)) if is_settled else first_copies(rows)
    groups = join_groups(copies, rows.groups)

    in_two_classes = np.isin(copies, copies[labels != labels[copies]])
    if in_two_classes.any():
        notes.append(
            f"Left out, as copies filed under different classes: {_some_rows(rows, in_two_classes)}."
        )
    of_unseen = np.isin(labels, unseen) & ~in_two_classes
    of_others = ~of_unseen & ~in_two_classes
    if rows.is_test is None:
        rng = np.random.default_rng(seed)
        train, held = hold_out_rows(np.flatnonzero(of_others), labels, groups, TEST_FRACTION, rng)
    else:
        train, held = _given_split(rows, of_others & ~rows.is_test, of_others & rows.is_test, copies, notes)
    test = np.union1d(held, np.flatnonzero(of_unseen))
    notes += _check_split(rows, table, labels, train, test)

    validation = None
    if rows.validation_classes is not None:
        validation = class_indices(rows.validation_classes, table.names, rows.origin, table.sheet.origin)
        validation = np.intersect1d(validation, labels[train])
    table = table.learnt_from(np.unique(labels[train]).tolist())
    has_text = any(column.kind == "text" for column in table.columns)
    return Task(
        name=safe_folder_name(rows.name),
        classes=table.encode(),
        labels=labels,
        train=train,
        test=test,
        images=rows.images,
        features=rows.features,
        groups=groups if len(np.unique(groups)) < len(groups) else None,
        validation_classes=validation,
        split=("seeded" if rows.is_test is None else "given") if len(labels) else None,
        semantics={0: "names", 1: "sentences" if has_text else "attributes"}.get(
            len(table.columns), "attributes"
        ),
        notes=(*table.notes, *notes),
    )


def _given_split(
    rows: LabelledRows, train: Mask, test: Mask, copies: Indices, notes: list[str]
) -> tuple[Indices, Indices]:
    leaked = train & np.isin(copies, copies[test])
    if leaked.any():
        notes.append(f"Left out of training, as copies of test images: {_some_rows(rows, leaked)}.")
    train = train & ~leaked
    if rows.groups is not None:
        named = np.array(rows.groups, str)
        if torn := sorted(set(named[train].tolist()) & set(named[test].tolist()) - {""}):
            notes.append(
                f"The given split has these groups on both sides, which flatters it: {some_of(torn)}."
            )
    return np.flatnonzero(train), np.flatnonzero(test)


def _check_split(
    rows: LabelledRows, table: CheckedTable, labels: Indices, train: Indices, test: Indices
) -> list[str]:
    names = table.names
    seen, tested = (np.bincount(labels[part], minlength=len(names)) > 0 for part in (train, test))

    def listed(classes: Mask) -> str:
        return some_of(names[index] for index in np.flatnonzero(classes).tolist())

    # With a stored encoding the data is for a fitted model, and may be all test rows.
    if seen.sum() < FEWEST_SEEN_CLASSES and not (table.stored or table.words):
        raise InputError(
            f"{rows.origin} leaves {counted(int(seen.sum()), 'class')} to train on"
            f"{f' ({listed(seen)})' if seen.any() else ''}. At least {FEWEST_SEEN_CLASSES} are needed: "
            "add classes with images, or name fewer as unseen."
        )
    if not len(labels):
        return [f"{counted(len(names), 'class')}, with no photos."]
    notes = [
        f"{counted(int(seen.sum()), 'seen class')} and {int((~seen).sum()):,} unseen; "
        f"{counted(len(train), 'row')} to train on and {len(test):,} to test."
    ]
    if (~seen & ~tested).any():
        notes.append(f"Unseen, with no images, so not tested: {listed(~seen & ~tested)}.")
    if (seen & ~tested).any():
        notes.append(f"Seen, with no image to spare for testing: {listed(seen & ~tested)}.")
    return notes


def _some_rows(rows: LabelledRows, chosen: Mask) -> str:
    return some_of(
        rows.images[row] if rows.images else f"vector {row}" for row in np.flatnonzero(chosen).tolist()
    )
