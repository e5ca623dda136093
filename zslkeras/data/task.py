"""The one shape that every data source produces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Image = Path | bytes
"""An image file, or the encoded contents of one."""

Indices = NDArray[np.int64]

Row = dict[str, str]
"""A class's cells as they were written, by their columns' titles."""

GONE = b""
"""Stands for a photo of which only the features are left."""


@dataclass(frozen=True, eq=False)
class ClassTable:
    """A vector for each class. Where there are only names, it has no values."""

    names: tuple[str, ...]
    vectors: NDArray[np.float32]
    columns: tuple[str, ...]
    """What each value of a vector means, or "" for a value of an embedding."""
    encoding: dict[str, Any] = field(default_factory=dict)
    """How a row of a table becomes a vector, as JSON data. It is saved with the model."""
    phrases: tuple[str, ...] = ()
    """Each class's row in words, if the table has any."""
    words: NDArray[np.float32] | None = None
    """`[classes, 2, width]`: a text encoder's vectors of each name and of each phrase, if the fit uses words."""
    rows: tuple[Row, ...] | None = None
    """None for a table that no user wrote, or a vast one."""

    def __len__(self) -> int:
        return len(self.names)

    def take(self, classes: Indices) -> Self:
        names, phrases = (tuple(texts[i] for i in classes if texts) for texts in (self.names, self.phrases))
        words = None if self.words is None else self.words[classes]
        rows = self.rows and tuple(self.rows[i] for i in classes)
        vectors = self.vectors[classes]
        return replace(self, names=names, vectors=vectors, phrases=phrases, words=words, rows=rows)


@dataclass(frozen=True, eq=False)
class Task:
    """Labelled rows, the class table and the split.

    A class is seen if it has a training row. Rows are images, or ready `features` in their place.
    """

    name: str
    classes: ClassTable
    labels: Indices
    """For each row, its index in `classes`."""
    train: Indices
    test: Indices
    """Test rows of seen and unseen classes alike. Either kind may be absent."""
    images: Sequence[Image] | None = None
    features: NDArray[np.floating[Any]] | None = None
    groups: Indices | None = None
    """Rows that share a value (copies, burst shots, one specimen) stay on one side of any split."""
    validation_classes: Indices | None = None
    """The seen classes that a benchmark sets aside for validation."""
    split: str | None = None
    semantics: str | None = None
    notes: tuple[str, ...] = ()
    """What the user should know about how the data was read."""
    group_names: Sequence[object] | None = None
    """For each row, the group that the user wrote, or ""."""
    is_guess: NDArray[np.bool_] | None = None
    """Rows whose label may be only a model's answer. They are learnt from, and never scored."""
    encoded: Mapping[str, NDArray[Any]] | None = None
    """Each row's features from a model's own encoder, where some `images` are `GONE`."""
    unlabelled: Sequence[Image] | None = None

    @property
    def seen(self) -> NDArray[np.bool_]:
        return np.bincount(self.labels[self.train], minlength=len(self.classes)) > 0

    def with_classes(self, classes: Indices) -> Self:
        """Keep these classes, in this order. Rows of the others leave the split."""
        new_index = np.full(len(self.classes), -1)
        new_index[classes] = np.arange(len(classes))
        labels = np.where(self.labels >= 0, new_index[self.labels], -1)
        validation = None if self.validation_classes is None else new_index[self.validation_classes]
        return replace(
            self,
            classes=self.classes.take(classes),
            labels=labels,
            train=self.train[labels[self.train] >= 0],
            test=self.test[labels[self.test] >= 0],
            validation_classes=None if validation is None else np.sort(validation[validation >= 0]),
        )
