"""What a pile of unlabelled photos adds to each class's score."""

from typing import Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy.special import entr, softmax

from zslkeras.models.head import unit
from zslkeras.support.layers import fixed_weight

# These were chosen on training photos of five subjects: see docs/loop.md.
_ROUNDS, _BALANCING_ROUNDS = 6, 20
_LOGITS_A_COSINE = 120
_CENTRE_WORTH = 0.3
_NUISANCES = 10
_MOST_BALANCE, _MOST_OFFSET = 0.5, 3.0
LEAST_EVENNESS, _FULL_EVENNESS = 0.6, 0.9


def evenness(logits: np.ndarray) -> float:
    """The effective number of classes that a pile's answers fall in, as a share of all."""
    return float(np.exp(entr(softmax(3 * logits, axis=1).mean(axis=0)).sum()) / logits.shape[1])


class Shift(keras.Layer):
    """Raises a class's score for an image that is like the pile's photos of it. A class added later gets 0."""

    def __init__(self, kernel: ArrayLike, offsets: ArrayLike) -> None:
        super().__init__()
        self.kernel = fixed_weight(self, "kernel", kernel)
        self.offsets = fixed_weight(self, "offsets", offsets)
        self.built = True

    @classmethod
    def of(cls, images: np.ndarray, logits: np.ndarray, temperature: float) -> Self:
        """From the pile's aligned features and a model's `logits` for them, whose scores have this `temperature`.

        The pile's opinion and the model's count alike, so the sum suits twice that temperature.
        """
        images, offsets = unit(np.float32(images)).numpy(), _balancing(logits)
        logits, centre = logits + offsets, images.mean(axis=0)
        beliefs = softmax(logits, axis=1)
        matrix = _without_nuisances(images, beliefs)
        points = (images - centre) @ matrix + centre
        for _ in range(_ROUNDS):
            beliefs = softmax((logits + _LOGITS_A_COSINE * _likeness(points, beliefs, centre)) / 2, axis=1)
        directions = (unit(beliefs.T @ points + _CENTRE_WORTH * centre) - unit(centre)).numpy().T
        weight = temperature * _LOGITS_A_COSINE
        return cls(
            weight * matrix @ directions,
            weight * (centre - centre @ matrix) @ directions + temperature * offsets,
        )

    def call(self, aligned: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        shifts = tf.matmul(unit(aligned), self.kernel) + self.offsets
        return tf.pad(shifts, [[0, 0], [0, classes - self.offsets.shape[0]]])


def _balancing(logits: np.ndarray) -> np.ndarray:
    """Some names draw too many photos. These offsets go part of the way to even answers, if they are nearly even."""
    offsets = np.zeros(logits.shape[1], "float32")
    for _ in range(_BALANCING_ROUNDS):
        offsets -= np.log(softmax(logits + offsets, axis=1).mean(axis=0) * len(offsets) + 1e-6) / 2
    share = float(np.interp(evenness(logits), (LEAST_EVENNESS, _FULL_EVENNESS), (0, _MOST_BALANCE)))
    return np.clip(share * offsets, -_MOST_OFFSET, _MOST_OFFSET)


def _without_nuisances(images: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The matrix that turns down what most varies within a class, such as a card's deck. Photos would cluster by it."""
    means = (beliefs.T @ images + _CENTRE_WORTH * images.mean(axis=0)) / (
        beliefs.sum(axis=0) + _CENTRE_WORTH
    )[:, None]
    _, sizes, axes = np.linalg.svd(images - beliefs @ means, full_matrices=False)
    sizes, axes = sizes[:_NUISANCES] + 1e-6, axes[:_NUISANCES]
    return np.eye(images.shape[1], dtype="float32") + axes.T * (sizes[-1] / sizes - 1) @ axes


def _likeness(points: np.ndarray, beliefs: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Each photo's cosine to each class's mean, with its own share taken out of that mean."""
    sums = beliefs.T @ points + _CENTRE_WORTH * centre
    products, own = points @ sums.T, beliefs * np.square(points).sum(axis=1, keepdims=True)
    squares = np.square(sums).sum(axis=1) - 2 * beliefs * products + beliefs * own
    return (products - own) / np.sqrt(np.maximum(squares, 1e-9))
