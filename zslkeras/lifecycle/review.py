"""Which photos are most worth labelling."""

import numpy as np

from zslkeras.models.head import unit

# Even a photo of which the model is sure stands for its neighbours a little.
_LEAST_WEIGHT = 0.2


def most_telling(pooled: np.ndarray, probabilities: np.ndarray, count: int) -> list[int]:
    """Each pick is the photo that is most like the doubtful ones which no earlier pick is like.

    The closest calls would not do: they are the odd photos, from which a class is learnt badly.
    """
    looks = unit(np.float32(pooled)).numpy()
    points = np.hstack([unit(looks - looks.mean(axis=0)).numpy(), np.sqrt(probabilities)])
    gains, weights = np.maximum(points @ points.T, 0), 1 + _LEAST_WEIGHT - probabilities.max(axis=1)
    picks: list[int] = []
    while len(picks) < count and (worth := gains @ weights).max() > 0:
        picks.append(int(worth.argmax()))
        gains = np.maximum(gains - gains[picks[-1]], 0)
    return picks
