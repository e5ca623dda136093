"""Seeded choices of rows. Chance is dealt to rows, never to classes, so the order of the classes is moot."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.task import Indices, Task
from zslkeras.support.errors import InputError


def hold_out_rows(
    rows: Indices, labels: Indices, groups: Indices | None, fraction: float, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Split `rows` into (kept, held), holding about `fraction` of each class.

    Groups stay whole. A class never loses its last group, and gives at least one if it has two or more,
    unless that group is the one kept for another class. `labels` and `groups` are indexed by row.
    """
    rows = np.asarray(rows, np.int64)
    if len(rows) == 0:
        return rows, rows
    distinct, group = np.unique(rows if groups is None else groups[rows], return_inverse=True)
    turn = rng.permutation(len(distinct))[group]
    # A part is the rows that one class has in one group. Parts come sorted by class, then by turn.
    parts, sizes = np.unique(labels[rows].astype(np.int64) * len(distinct) + turn, return_counts=True)
    part_class, part_turn = np.divmod(parts, len(distinct))
    before = _sum_before(sizes, part_class)
    class_size = np.bincount(part_class, sizes)[part_class]

    is_held = np.zeros(len(distinct), bool)
    is_held[part_turn[(before == 0) | (before + sizes / 2 <= fraction * class_size)]] = True
    is_held[part_turn[before + sizes == class_size]] = False
    return rows[~is_held[turn]], rows[is_held[turn]]


def keep_shots(task: Task, shots: int, seed: int) -> Task:
    """Keep `shots` training rows of each seen class, or all of a class that has fewer."""
    if shots < 1:
        raise InputError(f"--shots must be 1 or more. Received: {shots}.")
    shuffled = np.random.default_rng(seed).permutation(task.train)
    by_class = shuffled[np.argsort(task.labels[shuffled], kind="stable")]
    rank = _sum_before(np.ones_like(by_class), task.labels[by_class])
    return replace(task, train=np.sort(by_class[rank < shots]))


def _sum_before(values: NDArray[np.int64], sorted_classes: Indices) -> NDArray[np.int64]:
    """For each value, the sum of the earlier values of its class."""
    before = np.cumsum(values) - values
    return before - before[np.searchsorted(sorted_classes, sorted_classes)]
