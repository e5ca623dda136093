"""Join a user's rows and class table into a task, and split it."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.names import counted, match_name, safe_folder_name, some_of
from zslkeras.data.reading import csv_reader, read_text
from zslkeras.data.sources.groups import Mask, Ties, find_ties, in_several_classes
from zslkeras.data.sources.labelled import LabelledRows, class_indices, name_index
from zslkeras.data.splits import hold_out_rows
from zslkeras.data.tables.reading import CLASS_TITLES, CheckedTable
from zslkeras.data.task import Indices, Task
from zslkeras.support.errors import InputError

TEST_FRACTION = 0.2


def unseen_classes(unseen: str | Sequence[str] | None, names: Sequence[str], table: object) -> Indices:
    """Read `--unseen`: a sequence of names, names joined by commas, or a file with a name on each line."""
    known = name_index(names)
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
    written = [name.strip() for line in listed for name in line if name.strip()]
    return class_indices(written, names, origin, table)


def assemble(rows: LabelledRows, table: CheckedTable, unseen: Indices, seed: int) -> Task:
    labels = class_indices(rows.class_names, table.names, rows.origin, table.sheet.origin, rows.row_numbers)
    notes = [*rows.notes]
    ties = find_ties(rows, labels)
    groups = ties.groups
    train, test = _split(rows, labels, ties, np.isin(labels, unseen), seed, notes)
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
        group_names=rows.groups,
        is_guess=rows.is_guess,
    )


def _split(
    rows: LabelledRows, labels: Indices, ties: Ties, of_unseen: Mask, seed: int, notes: list[str]
) -> tuple[Indices, Indices]:
    used = np.ones(len(labels), bool)

    def leave_out(chosen: Mask, reason: str) -> None:
        if (chosen := chosen & used).any():
            notes.append(
                f"Left out {counted(int(chosen.sum()), 'row')}, {reason}: {_some_rows(rows, chosen)}."
            )
            used[chosen] = False

    leave_out(ties.in_two_classes, "as copies filed under different classes")
    if (doubtful := used & in_several_classes(ties.copies, labels)).any():
        notes.append(f"Nearly the same picture, filed under different classes: {_some_rows(rows, doubtful)}.")
    is_held = np.zeros_like(used) if rows.is_test is None else rows.is_test
    leave_out(~is_held & np.isin(ties.copies, ties.copies[used & is_held]), "as copies of test rows")
    # A copy would weigh its photo twice, in training and in the score.
    leave_out(~ties.once_each(used), "as smaller or equal copies of other photos")
    is_guess = (
        np.zeros_like(used) if rows.is_guess is None else np.isin(ties.groups, ties.groups[rows.is_guess])
    )
    leave_out(of_unseen & is_guess, "of unseen classes, that lie where `sort` put them")
    if rows.is_test is None:
        seen_rows, unseen_rows = (
            np.flatnonzero(used & ~of_unseen & ~is_guess),
            np.flatnonzero(used & of_unseen),
        )
        rng = np.random.default_rng(seed)
        is_held[hold_out_rows(seen_rows, labels, ties.groups, TEST_FRACTION, rng, unseen_rows)[1]] = True
    in_train = used & ~is_held & ~of_unseen
    is_trained_group = np.isin(ties.groups, ties.groups[in_train])
    leave_out(of_unseen & ~is_held & is_trained_group, "of unseen classes, whose groups are trained on")

    if rows.groups is not None:
        named = np.array(rows.groups, str)
        if torn := sorted(set(named[in_train].tolist()) & set(named[used & is_held].tolist()) - {""}):
            notes.append(
                f"The given split has these groups on both sides, which flatters it: {some_of(torn)}."
            )
    return np.flatnonzero(in_train), np.flatnonzero(used & ~in_train)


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
    has_rows = np.bincount(labels, minlength=len(names)) > 0
    if (~has_rows).any():
        notes.append(f"Unseen, with no images, so not tested: {listed(~has_rows)}.")
    if (left_out := has_rows & ~seen & ~tested).any():
        notes.append(f"Unseen, with every image left out, so not tested: {listed(left_out)}.")
    if (seen & ~tested).any():
        notes.append(f"Seen, with no image to spare for testing: {listed(seen & ~tested)}.")
    return notes


def _some_rows(rows: LabelledRows, chosen: Mask) -> str:
    return some_of(map(rows.described, np.flatnonzero(chosen).tolist()))
