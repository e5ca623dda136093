"""Which photos are most worth labelling."""

import numpy as np

# Even a photo of which the model is sure stands for its neighbours a little.
_LEAST_WEIGHT = 0.2


def most_telling(pooled: np.ndarray, probabilities: np.ndarray, count: int) -> list[int]:
    """Each pick is the photo that is most like the doubtful ones which no earlier pick is like.

    The closest calls would not do: they are the odd photos, from which a class is learnt badly.
    """
    looks = _unit(pooled.astype("float32"))
    points = np.hstack([_unit(looks - looks.mean(axis=0)), np.sqrt(probabilities)])
    gains, weights = np.maximum(points @ points.T, 0), 1 + _LEAST_WEIGHT - probabilities.max(axis=1)
    picks: list[int] = []
    while len(picks) < count and (worth := gains @ weights).max() > 0:
        picks.append(int(worth.argmax()))
        gains = np.maximum(gains - gains[picks[-1]], 0)
    return picks


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Not that of `models`, which would make `sort` import TensorFlow."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
