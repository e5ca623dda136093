"""What a pile of unlabelled photos adds to each class's score."""

from typing import Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.special import entr, softmax

from zslkeras.models.head import unit
from zslkeras.support.layers import fixed_weight
from zslkeras.support.sampling import evenly_spaced

# These were chosen on training photos of five subjects: see docs/loop.md.
_ROUNDS, _BALANCING_ROUNDS = 6, 10
_AGREEMENTS, _LOGITS_A_COSINE = (0.5, 0.65), (25, 125)
_SOFTNESS = 0.65
_CENTRE_WORTH = 0.3
_NUISANCES = 15
_MOST_BALANCE, _MOST_OFFSET, _BALANCING_STEP = 0.9, 3.0, 0.8
LEAST_EVENNESS, _BALANCED_BETWEEN = 0.6, (0.75, 0.92)
_SAMPLE = 500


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
        """From the pile's aligned features and a model's `logits` for them, whose scores have this `temperature`."""
        images, offsets = unit(np.float32(images)).numpy(), _balancing(logits)
        weight = float(np.interp(_agreement(images, logits.argmax(axis=1)), _AGREEMENTS, _LOGITS_A_COSINE))
        logits, centre = logits + offsets, images.mean(axis=0)
        beliefs = softmax(logits, axis=1)
        matrix = _without_nuisances(images, beliefs)
        points = (images - centre) @ matrix + centre
        for _ in range(_ROUNDS):
            both = _SOFTNESS * (logits + weight * _likeness(points, beliefs, centre))
            evening = _balancing(both)
            beliefs = softmax(both + evening, axis=1)
        directions = weight * (unit(beliefs.T @ points + _CENTRE_WORTH * centre) - unit(centre)).numpy().T
        offsets += evening / _SOFTNESS + (centre - centre @ matrix) @ directions
        return cls(temperature * matrix @ directions, temperature * offsets)

    def call(self, aligned: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        shifts = tf.matmul(unit(aligned), self.kernel) + self.offsets
        return tf.pad(shifts, [[0, 0], [0, classes - self.offsets.shape[0]]])


def _agreement(images: np.ndarray, answers: np.ndarray) -> float:
    """How often a photo's nearest neighbour has its answer, as a mean over classes.

    It is low where photos cluster by something other than their class, as cards do by deck.
    """
    counts = np.bincount(answers)[answers]
    if not len(rows := evenly_spaced(np.flatnonzero(counts > 1), _SAMPLE)):
        return 0.0
    cosines = images[rows] @ images.T
    cosines[np.arange(len(rows)), rows] = -1
    return float(np.average(answers[cosines.argmax(axis=1)] == answers[rows], weights=1 / counts[rows]))


def _balancing(logits: np.ndarray) -> np.ndarray:
    """Some names draw too many photos. These offsets go part of the way to even answers, if they are nearly even."""
    offsets = np.zeros(logits.shape[1], "float32")
    for _ in range(_BALANCING_ROUNDS):
        offsets -= (
            np.log(softmax(logits + offsets, axis=1).mean(axis=0) * len(offsets) + 1e-6) * _BALANCING_STEP
        )
    share = float(np.interp(evenness(logits), _BALANCED_BETWEEN, (0, _MOST_BALANCE)))
    return np.clip(share * offsets, -_MOST_OFFSET, _MOST_OFFSET)


def _without_nuisances(images: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The matrix that turns down what most varies within a class, such as a card's deck. Photos would cluster by it."""
    means = (beliefs.T @ images + _CENTRE_WORTH * images.mean(axis=0)) / (
        beliefs.sum(axis=0) + _CENTRE_WORTH
    )[:, None]
    errors, width = images - beliefs @ means, images.shape[1]
    squares, axes = eigh(errors.T @ errors, subset_by_index=(max(width - _NUISANCES, 0), width - 1))
    sizes = np.sqrt(np.maximum(squares, 1e-12))
    return np.eye(width, dtype="float32") + axes * (sizes[0] / sizes - 1) @ axes.T


def _likeness(points: np.ndarray, beliefs: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Each photo's cosine to each class's mean, with its own share taken out of that mean."""
    sums = beliefs.T @ points + _CENTRE_WORTH * centre
    products, own = points @ sums.T, beliefs * np.square(points).sum(axis=1, keepdims=True)
    squares = np.square(sums).sum(axis=1) - 2 * beliefs * products + beliefs * own
    return (products - own) / np.sqrt(np.maximum(squares, 1e-9))
