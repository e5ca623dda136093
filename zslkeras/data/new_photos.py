"""Joining new photos to those that a model remembers, so that none is counted twice or crosses a split."""

from dataclasses import replace

import numpy as np

from zslkeras.data import fingerprints
from zslkeras.data.memory import Memory
from zslkeras.data.near_copies import NO_CLASS, first_alike
from zslkeras.data.sources.assembly import TEST_FRACTION
from zslkeras.data.sources.groups import first_equal
from zslkeras.data.splits import first_linked, hold_out_rows
from zslkeras.data.task import Indices


def joined_photos(
    old: Memory, new: Memory, has_split: bool, learnt: tuple[str, str], seed: int
) -> tuple[Memory, Indices]:
    """All of `old`, then the rows of `new` that add a photo, and those rows' numbers.

    A photo that comes again under another class takes that class. `learnt` are the model's packed marks and looks,
    which know more training photos than it remembers. Unless the new ones have a split, a share of them is held out.
    """
    both, count = old.followed_by(new), len(old)
    same = first_equal(mark.tobytes() for mark in both.marks)[count:]
    labels, is_guess, is_again = both.labels, both.is_guess, same < count
    # An answer that `sort` gave is no reason to change a label.
    is_correction = is_again & ~new.is_guess
    labels[same[is_correction]], is_guess[same[is_correction]] = new.labels[is_correction], False

    earlier = fingerprints.unpack_looks(learnt[1])
    alike = first_alike([*both.look_list(), *earlier], np.append(labels, np.full(len(earlier), NO_CLASS)))
    alike, earlier_alike = alike[: len(both)], alike[len(both) :]
    is_again |= (alike[count:] < count) & (labels[alike[count:]] == new.labels)
    known = set(fingerprints.unpack_marks(learnt[0]))
    was_learnt = np.isin(alike, earlier_alike) | np.array(
        [mark.tobytes() in known for mark in both.marks], bool
    )

    each = np.arange(len(both))
    named = np.where(both.group_marks > 0, first_equal(both.group_marks.tolist()), each)
    links = np.concatenate([first_equal(both.groups.tolist()), named, alike, each[:count], same])
    groups = first_linked(len(both), np.tile(each, 4), links)
    is_new, is_used = each >= count, np.append(np.ones(count, bool), ~is_again)
    must_train = np.isin(
        groups, groups[(~is_new & ~both.is_test) | (is_new & is_used & (was_learnt | is_guess))]
    )
    # The test photos of an unseen class that are given again are split anew, so that it becomes seen.
    is_released = np.isin(each, same[is_correction & ~new.is_test]) & ~np.isin(
        labels, old.labels[~old.is_test]
    )
    is_test = np.isin(groups, groups[both.is_test & is_used & ~is_released]) & ~must_train
    if not has_split:
        is_free = is_used & ~must_train & ~is_test
        is_test[_topped_up(is_free, is_used & is_test, is_used, labels, groups, seed)] = True
    both = replace(both, groups=groups, is_test=is_test, observed={})
    return both.take(is_used), np.flatnonzero(~is_again)


def _topped_up(
    is_free: np.ndarray, is_test: np.ndarray, is_used: np.ndarray, labels: Indices, groups: Indices, seed: int
) -> Indices:
    """Rows to hold out. A class gives none until its share is a whole photo short, so a few photos are all learnt."""
    has_enough = np.bincount(labels, is_test) + 1 > TEST_FRACTION * np.bincount(labels, is_used)
    rows = np.flatnonzero(is_free & ~np.isin(groups, groups[is_free & has_enough[labels]]))
    return hold_out_rows(rows, labels, groups, TEST_FRACTION, np.random.default_rng(seed))[1]
