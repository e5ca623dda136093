"""Seeded choices of rows. Chance is dealt to rows, never to classes, so the order of the classes is moot."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.task import Indices, Task
from zslkeras.support.errors import InputError

# Beside the squared error of each class's share, what the choice among shared groups pays for:
_WHOLE_SHARE_WEIGHT = 15
_LOST_UNSEEN_WEIGHT = 0.2
_MOST_TRIES, _MOST_PASSES = 8, 4


def hold_out_rows(
    rows: Indices,
    labels: Indices,
    groups: Indices | None,
    fraction: float,
    rng: np.random.Generator,
    unseen_rows: Indices | None = None,
) -> tuple[Indices, Indices]:
    """Split `rows` into (kept, held), holding about `fraction` of each class and of the whole.

    Groups stay whole. A class never loses its last group, and gives at least one if it has two or more that no
    other class shares. `labels` and `groups` are indexed by row. `unseen_rows` are of other classes, and
    cannot be tested unless their group is held, which makes it likelier to be.
    """
    rows = np.asarray(rows, np.int64)
    if len(rows) == 0:
        return rows, rows
    counted = rows
    if groups is not None and unseen_rows is not None:
        counted = np.concatenate([rows, unseen_rows[np.isin(groups[unseen_rows], groups[rows])]])
    distinct, group = np.unique(counted if groups is None else groups[counted], return_inverse=True)
    turn = rng.permutation(len(distinct))[group]
    # A part is the rows that one class has in one group. Parts come sorted by class, then by turn.
    parts, sizes = np.unique(labels[counted].astype(np.int64) * len(distinct) + turn, return_counts=True)
    part_class, part_turn = np.divmod(parts, len(distinct))
    class_size = np.bincount(labels[counted])

    is_held = np.zeros(len(distinct), bool)
    is_shared = np.bincount(part_turn)[part_turn] > 1
    if is_shared.any():
        is_seen = np.bincount(labels[rows], minlength=len(class_size)) > 0
        shared = part_turn[is_shared], part_class[is_shared], sizes[is_shared]
        is_held[_shared_to_hold(*shared, class_size, is_seen, fraction, rng)] = True

    # Each class makes up its share from the groups that are its own.
    given = np.bincount(part_class, sizes * is_held[part_turn])
    part_class, part_turn, sizes = part_class[~is_shared], part_turn[~is_shared], sizes[~is_shared]
    before, whole = given[part_class] + _sum_before(sizes, part_class), class_size[part_class]
    is_wanted = (before == 0) | (before + sizes / 2 <= fraction * whole)
    is_held[part_turn[is_wanted & (before + sizes < whole)]] = True
    held = is_held[turn[: len(rows)]]
    return rows[~held], rows[held]


def _shared_to_hold(
    part_group: Indices,
    part_class: Indices,
    sizes: Indices,
    class_size: Indices,
    is_seen: NDArray[np.bool_],
    fraction: float,
    rng: np.random.Generator,
) -> Indices:
    """Choose among the groups that classes share: move one at a time while that helps, from a few starts."""
    by_group = np.argsort(part_group, kind="stable")
    names, starts = np.unique(part_group[by_group], return_index=True)
    members = [(part_class[parts], sizes[parts]) for parts in np.split(by_group, starts[1:])]
    lacks_unseen = [is_seen[classes].all() for classes, _ in members]
    shared = np.bincount(part_class, sizes, len(class_size))
    seen_shared, has_no_other = shared[is_seen].sum(), shared == class_size

    def cost(classes: Indices, held: NDArray[np.floating[Any]], seen_held: float) -> float:
        """In rows. A class with nothing to test costs all of its own."""
        size = shared[classes]
        if (is_seen[classes] & (held == class_size[classes])).any():
            return np.inf
        uneven = np.where(
            is_seen[classes], (held - fraction * size) ** 2 / size, _LOST_UNSEEN_WEIGHT * (size - held)
        )
        untested = size * (has_no_other[classes] & (held == 0))
        whole = (seen_held - fraction * seen_shared) ** 2 / seen_shared
        return float((uneven + untested).sum() + _WHOLE_SHARE_WEIGHT * whole)

    def attempt() -> tuple[float, Indices]:
        is_held, held, seen_held = np.zeros(len(names), bool), np.zeros(len(class_size)), 0.0
        for _ in range(_MOST_PASSES):
            earlier = is_held.copy()
            for group in sorted(rng.permutation(len(names)), key=lacks_unseen.__getitem__):
                classes, rows = members[group]
                change = -rows if is_held[group] else rows
                moved = held[classes] + change, seen_held + change[is_seen[classes]].sum()
                if cost(classes, *moved) < cost(classes, held[classes], seen_held):
                    is_held[group], (held[classes], seen_held) = not is_held[group], moved
            if (is_held == earlier).all():
                break
        present = np.flatnonzero(shared)
        return cost(present, held[present], seen_held), names[is_held]

    # Among many groups, any start ends well.
    tries = np.clip(1000 // len(names), 1, _MOST_TRIES)
    return min((attempt() for _ in range(tries)), key=lambda result: result[0])[1]


def keep_shots(task: Task, shots: int, seed: int) -> Task:
    """Keep `shots` training rows of each seen class, or all of a class that has fewer."""
    if shots < 1:
        raise InputError(f"--shots must be 1 or more. Received: {shots}.")
    shuffled = np.random.default_rng(seed).permutation(task.train)
    return replace(task, train=first_of_each(shuffled, task.labels, shots))


def first_of_each(rows: Indices, labels: Indices, most: int) -> Indices:
    """The first `most` of each class among `rows`, sorted."""
    by_class = rows[np.argsort(labels[rows], kind="stable")]
    return np.sort(by_class[_sum_before(np.ones_like(by_class), labels[by_class]) < most])


def first_linked(count: int, one: Indices, other: Indices) -> Indices:
    """For each of `count` rows, the first that a chain of links joins it to. `one[i]` is linked to `other[i]`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    _, sets = connected_components(
        coo_array((np.ones(len(one)), (one, other)), (count, count)), directed=False
    )
    return np.unique(sets, return_index=True)[1][sets]


def _sum_before(values: NDArray[np.int64], sorted_classes: Indices) -> NDArray[np.int64]:
    """For each value, the sum of the earlier values of its class."""
    before = np.cumsum(values) - values
    return before - before[np.searchsorted(sorted_classes, sorted_classes)]
