"""What a model keeps of its photos, so that it can be updated without them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zslkeras.data import fingerprints
from zslkeras.data.limits import photos_a_class
from zslkeras.data.near_copies import LOOK
from zslkeras.data.splits import first_of_each
from zslkeras.data.task import Indices, Task
from zslkeras.support.sampling import some_of_each

MOST_TRAINING_PHOTOS, MOST_TEST_PHOTOS = 64, 16
"""Of each class."""
KINDS = ("pooled", "aligned")
"""The features that are kept. A map would take fifty times the room."""

type Arrays = dict[str, NDArray[Any]]

_NAMED = ("features", "observed")


@dataclass(frozen=True, eq=False)
class Memory:
    """Each array has a row for each photo."""

    labels: Indices
    groups: Indices
    group_marks: NDArray[np.uint64]
    """A hash of the group that the user wrote, or 0."""
    marks: NDArray[np.uint8]
    looks: NDArray[np.uint8]
    """Zeros for a row that has none."""
    is_test: NDArray[np.bool_]
    is_guess: NDArray[np.bool_]
    features: Arrays = field(default_factory=dict)
    observed: Arrays = field(default_factory=dict)
    """For the test rows alone: what the network made of each before it met any class."""

    @classmethod
    def of(cls, task: Task, rows: Indices) -> Self:
        """With no features yet."""
        looks = (look or bytes(LOOK.itemsize) for look in fingerprints.row_looks(task, rows))
        named = [task.group_names[row] if task.group_names else "" for row in rows]
        return cls(
            task.labels[rows],
            rows if task.groups is None else task.groups[rows],
            np.array([0 if name == "" else _hashed(name) for name in named], np.uint64),
            np.frombuffer(b"".join(fingerprints.row_marks(task, rows)), np.uint8).reshape(
                -1, fingerprints.MARK_BYTES
            ),
            np.frombuffer(b"".join(looks), np.uint8).reshape(-1, LOOK.itemsize),
            np.isin(rows, task.test),
            np.zeros(len(rows), bool) if task.is_guess is None else task.is_guess[rows],
        )

    def __len__(self) -> int:
        return len(self.labels)

    def look_list(self) -> list[bytes | None]:
        """As `fingerprints.row_looks` gives them."""
        return [look.tobytes() if look.any() else None for look in self.looks]

    def take(self, rows: NDArray[Any]) -> Self:
        columns: dict[str, Any] = {name: values[rows] for name, values in self._columns().items()}
        places = (np.cumsum(self.is_test) - 1)[rows][self.is_test[rows]]
        return replace(
            self,
            **columns,
            features={kind: values[rows] for kind, values in self.features.items()},
            observed={name: values[places] for name, values in self.observed.items()},
        )

    def followed_by(self, other: Memory) -> Self:
        """No group of one is a group of the other. This one's `observed` stay, and the features that both have."""
        theirs = other._columns() | {"groups": other.groups + self.groups.max(initial=-1) + 1}
        columns: dict[str, Any] = {
            name: np.concatenate([own, theirs[name]]) for name, own in self._columns().items()
        }
        both = (kind for kind in self.features if kind in other.features)
        return replace(
            self,
            **columns,
            features={kind: np.concatenate([self.features[kind], other.features[kind]]) for kind in both},
        )

    def to_arrays(self) -> Arrays:
        named = {f"{part}.{name}": values for part in _NAMED for name, values in getattr(self, part).items()}
        return self._columns() | named

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        given: dict[str, Any] = {part: {} for part in _NAMED}
        for key, values in arrays.items():
            part, _, name = key.rpartition(".")
            (given[part] if part else given)[name] = values
        return cls(**given)

    def _columns(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _NAMED}


def rows_to_keep(task: Task, with_test: bool) -> Indices:
    """A guess gets only the room that a class's other photos leave."""
    is_guess = np.zeros(len(task.train), bool) if task.is_guess is None else task.is_guess[task.train]

    def some(rows: Indices, most: int) -> Indices:
        return rows[some_of_each(task.labels[rows], most)]

    learnt, scored = (
        photos_a_class(most, len(task.classes)) for most in (MOST_TRAINING_PHOTOS, MOST_TEST_PHOTOS)
    )
    train = np.concatenate([some(task.train[part], learnt) for part in (~is_guess, is_guess)])
    tested = some(task.test, scored) if with_test else task.test[:0]
    return np.concatenate([first_of_each(train, task.labels, learnt), tested])


def _hashed(name: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(name).encode()).digest()[:8]) or 1
