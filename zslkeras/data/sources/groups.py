"""Find the rows that must stay on one side of a split: copies, and the user's own groups."""

import hashlib
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.images import content_digest, content_digests, pixel_count
from zslkeras.data.near_copies import first_alike, image_looks
from zslkeras.data.sources.labelled import LabelledRows
from zslkeras.data.splits import first_linked
from zslkeras.data.task import Image, Indices
from zslkeras.support.errors import InputError

type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Ties:
    """Each array has a value for each row."""

    copies: Indices
    """The first row that holds the same photo, exactly or nearly, or the same vector."""
    groups: Indices
    """Shared by the rows that copies and the user's groups join."""
    in_two_classes: Mask
    """Whether the very same contents are also filed under another class."""
    photos: Indices
    """Shared by the copies of a photo within a class. Equal vectors may be of different photos."""
    ranks: Indices
    """Among the copies of a photo, lowest for the likely original."""

    def once_each(self, chosen: Mask) -> Mask:
        """Of the chosen rows, the likely original of each photo."""
        rows = np.flatnonzero(chosen)
        rows = rows[np.argsort(self.ranks[rows])]
        return np.isin(np.arange(len(chosen)), rows[np.unique(self.photos[rows], return_index=True)[1]])


def find_ties(rows: LabelledRows, labels: Indices) -> Ties:
    each = np.arange(len(labels))
    if rows.features is not None:
        # Adding zero makes -0.0 and 0.0 the same bytes.
        same = copies = first_equal(hashlib.sha256((vector + 0).data).digest() for vector in rows.features)
        photos = ranks = each
    else:
        images = rows.images or ()
        # Empty files are left for the check that names unreadable images.
        digests, empty = enumerate(content_digests(images)), content_digest(b"")
        same = first_equal(row if digest == empty else digest for row, digest in digests)
        copies = _joined(same, first_alike(image_looks(images), labels))
        photos = first_equal(zip(copies.tolist(), labels.tolist(), strict=True))
        ranks, copied = each.copy(), np.flatnonzero(np.bincount(photos)[photos] > 1)
        ranks[sorted(copied.tolist(), key=lambda row: _originals_first(images[row]))] = copied
    groups = copies
    if rows.groups is not None:
        named = first_equal((row,) if group == "" else group for row, group in enumerate(rows.groups))
        groups = _joined(copies, named)
    ties = Ties(copies, groups, in_several_classes(same, labels), photos, ranks)

    # Numbered by its first original, a group keeps its place in the draw whatever its copies are called.
    originals, numbers = np.flatnonzero(ties.once_each(each >= 0)), np.full(len(each), len(each))
    np.minimum.at(numbers, groups[originals], originals)
    return replace(ties, groups=numbers[groups])


def in_several_classes(first: Indices, labels: Indices) -> Mask:
    """For each row, whether one with the same `first` row is of another class."""
    return np.isin(first, first[labels != labels[first]])


def _originals_first(image: Image) -> tuple[int, int]:
    """The most pixels, then the shortest name. A small PNG can outweigh its JPEG, so bytes do not tell."""
    with suppress(InputError):
        return -pixel_count(image), len(image.name) if isinstance(image, Path) else 0
    return 0, 0


def _joined(first: Indices, other_first: Indices) -> Indices:
    return first_linked(len(first), np.tile(np.arange(len(first)), 2), np.concatenate([first, other_first]))


def first_equal(keys: Iterable[Hashable]) -> Indices:
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], np.int64)
