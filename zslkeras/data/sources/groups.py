"""Find the rows that must stay on one side of a split: copies, and the user's own groups."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from zslkeras.data.images import content_digests
from zslkeras.data.sources.labelled import LabelledRows
from zslkeras.data.task import Indices


def first_copies(rows: LabelledRows) -> Indices:
    """For each row, the first row with the same contents."""
    if rows.features is not None:
        return _first_equal(hashlib.sha256(vector.data).digest() for vector in rows.features)
    return _first_equal(_file_keys(rows.images or ()))


def join_groups(copies: Indices, named: Sequence[object] | None) -> Indices:
    """Number the groups that result when copies join the groups that the user named."""
    if named is None:
        return copies
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(copies)
    leaders = _first_equal((row,) if group == "" else group for row, group in enumerate(named))
    links = (np.tile(np.arange(count), 2), np.concatenate([copies, leaders]))
    _, groups = connected_components(coo_array((np.ones(2 * count), links), (count, count)), directed=False)
    return groups.astype(np.int64)


def _file_keys(paths: Sequence[Path]) -> list[Hashable]:
    """Only files of equal size can be copies, so most are never opened."""
    sizes = [path.stat().st_size for path in paths]
    times_seen = Counter(sizes)
    # Empty files are left for the check that names unreadable images.
    keys: list[Hashable] = [size or (row,) for row, size in enumerate(sizes)]
    alike = [row for row, size in enumerate(sizes) if size and times_seen[size] > 1]
    for row, digest in zip(alike, content_digests(paths[row] for row in alike), strict=True):
        keys[row] = digest
    return keys


def _first_equal(keys: Iterable[Hashable]) -> Indices:
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], np.int64)
