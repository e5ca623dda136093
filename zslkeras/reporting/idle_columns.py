"""Finding the columns of a class table that teach nothing."""

import numpy as np

from zslkeras.data.task import ClassTable
from zslkeras.explain.attributes import attributes_of
from zslkeras.support.sampling import evenly_spaced

# In a wider table no single column matters, and among fewer classes any may seem idle by luck.
_MOST_COLUMNS, _FEWEST_CLASSES, _MOST_CLASSES = 64, 12, 200
_FEWEST_THAT_DIFFER = 4
_RIDGE, _SHUFFLES, _LIKELY_LUCK = 0.3, 200, 0.1


def idle_columns(table: ClassTable, seen: np.ndarray, looks: np.ndarray) -> list[str]:
    """Those that cannot be told from the seen classes' mean `looks`, and that no two classes need to stay apart."""
    attributes = attributes_of(table)
    if not 1 < len(attributes) <= _MOST_COLUMNS or seen.sum() < _FEWEST_CLASSES:
        return []
    some = evenly_spaced(np.arange(seen.sum()), _MOST_CLASSES)
    guesser, idle, vectors = _guesser(looks[some]), [], table.vectors.copy()
    for attribute in (each for each in attributes if each.is_named):
        values = table.vectors[seen][some, attribute.values].astype(float)
        differing = len(values) - np.unique(values, axis=0, return_counts=True)[1].max()
        is_constant = not np.ptp(table.vectors[:, attribute.values], axis=0).any()
        if is_constant or (differing >= _FEWEST_THAT_DIFFER and _luck(values, guesser) > _LIKELY_LUCK):
            without = vectors.copy()
            without[:, attribute.values] = 0
            if table.words is not None or _distinct(without) == _distinct(vectors):
                vectors = without
                idle.append(attribute.column.name)
    # If none teaches anything, the whole table is at fault, which a warning says.
    return idle if len(idle) < len(attributes) else []


def _distinct(vectors: np.ndarray) -> int:
    return len({vector.tobytes() for vector in vectors})


def _guesser(looks: np.ndarray) -> np.ndarray:
    """The matrix that guesses each class's values from the other classes': kernel ridge, with one left out."""
    centred = looks - looks.mean(axis=0)
    kernel = centred @ centred.T
    inverse = np.linalg.inv(kernel / (kernel.diagonal().mean() + 1e-12) + _RIDGE * np.eye(len(looks)))
    return np.eye(len(looks)) - inverse / inverse.diagonal()[:, None]


def _luck(values: np.ndarray, guesser: np.ndarray) -> float:
    """The share of shuffles in which the values are guessed as well."""
    values, rng = values - values.mean(axis=0), np.random.default_rng(0)
    likeness = values @ values.T
    orders = (rng.permutation(len(values)) for _ in range(_SHUFFLES))
    shuffled = [np.sum(likeness[np.ix_(order, order)] * guesser) for order in orders]
    return float(np.mean(shuffled >= np.sum(likeness * guesser)))
