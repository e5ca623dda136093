"""Finding the classes whose descriptions are most alike."""

from dataclasses import dataclass

import numpy as np

from zslkeras.data.task import ClassTable
from zslkeras.explain.attributes import attributes_of, phrase

TOO_ALIKE = 0.25
"""As a share of the usual distance between two classes."""

_MOST_VALUES, _SKETCH_WIDTH = 1_000_000, 128
_BLOCK = 1024
_DIFFERENCES_NAMED = 3


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    distance: float
    """As a share of the usual (root mean square) distance between two classes."""
    differences: list[str]
    """The attributes that differ most."""

    @property
    def too_alike(self) -> bool:
        return self.distance < TOO_ALIKE


def sketch(vectors: np.ndarray) -> np.ndarray:
    """A small table as it is; a large one under a random projection, which roughly keeps distances."""
    if vectors.size <= _MOST_VALUES or vectors.shape[1] <= _SKETCH_WIDTH:
        return vectors
    directions = np.random.default_rng(0).standard_normal((vectors.shape[1], _SKETCH_WIDTH), "float32")
    return vectors @ (directions / _SKETCH_WIDTH**0.5)


def descriptions(table: ClassTable) -> np.ndarray:
    """Each class's row at unit length, as the models compare them, and beside it its name if they read that."""
    vectors = table.vectors / np.linalg.norm(table.vectors, axis=1, keepdims=True).clip(1e-12)
    return vectors if table.words is None else np.hstack([vectors, table.words[:, 0]])


def closest_pairs(table: ClassTable, among: np.ndarray, most: int) -> tuple[list[Pair], int]:
    """Pair each class of `among` with its nearest in the table.

    Return the closest pairs, and how many classes of `among` are too like another.
    """
    vectors = descriptions(table)
    vectors -= vectors.mean(axis=0)
    usual = np.sqrt(2 * np.einsum("ij,ij", vectors, vectors) / (len(vectors) - 1)) + 1e-12
    points = sketch(vectors)
    halves = (points**2).sum(axis=1) / 2
    distances: dict[tuple[int, int], float] = {}
    for block in np.split(among, range(_BLOCK, len(among), _BLOCK)):
        nearness = points[block] @ points.T - halves
        nearness[np.arange(len(block)), block] = -np.inf
        nearest = nearness.argmax(axis=1)
        exact = np.linalg.norm(vectors[block] - vectors[nearest], axis=1) / usual
        for first, second, distance in zip(block.tolist(), nearest.tolist(), exact.tolist(), strict=True):
            distances[first, second] = distance

    named = [attribute for attribute in attributes_of(table) if attribute.is_named]

    def pair(first: int, second: int) -> Pair:
        one, other = table.vectors[[first, second]]
        squares = (one - other) ** 2
        sizes = np.array([squares[attribute.values].sum() for attribute in named])
        largest = [named[i] for i in np.argsort(-sizes, kind="stable")[:_DIFFERENCES_NAMED] if sizes[i]]
        differences = [phrase(a.column.name, *a.contrast(one, other)) for a in largest]
        return Pair(first, second, distances[first, second], differences)

    once = [(a, b) for a, b in distances if a < b or (b, a) not in distances]
    closest = sorted(once, key=distances.__getitem__)[:most]
    too_alike = sum(distance < TOO_ALIKE for distance in distances.values())
    return [pair(*classes) for classes in closest], too_alike
