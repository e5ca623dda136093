"""The frozen layers through which a fusion reads class names and rows.

A stored model does not record `_MOST_ADAPTED`, so changing it changes the classes that are added to one.
"""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zslkeras.data.task import ClassTable
from zslkeras.models.head import unit
from zslkeras.models.statistics import ClassStatistics
from zslkeras.support.layers import fixed_weight, keep_arguments

# Up to half of the words' weight is adapted to the photos. Names that are trusted more are changed less.
_MOST_ADAPTED = 6.0
_ERROR_WORTH = 1.5
_GUESS_RIDGE = 0.3
# Guessed words are given this share of what they fall short by on their own class's photos.
_GUESS_ALLOWANCE = 0.5


def mixed(words: Any, phrases: float) -> Any:
    """From `ClassTable.words`: each class's name and phrase in one, the phrase having the share `phrases`."""
    return (1 - phrases) * words[:, 0] + phrases * words[:, 1]


class Joiner(keras.Layer):
    """A class's row and its name as one class vector. Each is centred on the seen classes, and they weigh alike.

    With a `word_gain` of 0 it gives the rows as they are.
    """

    def __init__(
        self, row_centre: ArrayLike, row_gain: float, word_centre: ArrayLike, word_gain: float
    ) -> None:
        super().__init__()
        self.row_centre = fixed_weight(self, "row_centre", row_centre)
        self.word_centre = fixed_weight(self, "word_centre", word_centre)
        keep_arguments(self, locals())
        self.built = True

    @classmethod
    def of(cls, seen: ClassTable, word_weight: float) -> Self:
        assert seen.words is not None
        parts = (unit(seen.vectors).numpy(), seen.words[:, 0])
        centres = [part.sum(axis=0) / max(len(seen), 1) for part in parts]
        spreads = (
            np.sqrt(np.square(part - centre).sum() / max(len(seen), 1))
            for part, centre in zip(parts, centres, strict=True)
        )
        row_gain, word_gain = (float(1 / spread) if spread > 1e-4 else 1.0 for spread in spreads)
        return cls(centres[0], row_gain, centres[1], word_weight * word_gain)

    def rows(self, vectors: tf.Tensor) -> tf.Tensor:
        return (unit(tf.cast(vectors, "float32")) - self.row_centre) * self.row_gain

    def call(self, vectors: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        if not self.word_gain:
            return vectors
        return tf.concat([self.rows(vectors), (words[:, 0] - self.word_centre) * self.word_gain], axis=1)


class NameAdapter(keras.Layer):
    """Adapts text vectors to the user's photos, and ends each in an offset.

    Directions in which the photos of one class differ are turned down, as are those in which classes differ
    without their words saying so. What all classes share is taken out.
    """

    def __init__(self, matrix: ArrayLike, image_centre: ArrayLike, word_centre: ArrayLike) -> None:
        super().__init__()
        self.matrix = fixed_weight(self, "matrix", matrix)
        self.image_centre = fixed_weight(self, "image_centre", image_centre)
        self.word_centre = fixed_weight(self, "word_centre", word_centre)
        self.built = True

    @classmethod
    def of(
        cls, words: np.ndarray, statistics: ClassStatistics | None, shrinkage: float, phrases: float = 0.0
    ) -> Self:
        """From the seen classes' words, and the `statistics` of their aligned features. With none it does nothing."""
        if statistics is None:
            return cls(np.eye(words.shape[2]), np.zeros(words.shape[2]), np.zeros(words.shape[1:]))
        text, looks = (each - each.mean(axis=0) for each in (mixed(words, phrases), statistics.means))
        slope = np.sum(looks * text) / (np.sum(text * text) + 1e-9)
        statistics = statistics.with_errors(np.float32(looks - slope * text), _ERROR_WORTH)
        whitener = statistics.whitener(shrinkage).astype("float32")
        matrix = tf.matmul(whitener, whitener, transpose_b=True) * (1 - statistics.weight(shrinkage))
        return cls(matrix, statistics.means.mean(axis=0), words.mean(axis=0))

    def call(self, words: tf.Tensor, weight: float, phrases: float) -> tf.Tensor:
        """From `ClassTable.words`, at this `weight`, of which the phrase has the share `phrases`."""
        text, centre = mixed(words, phrases), mixed(self.word_centre[None], phrases)
        part = min(weight / 2, _MOST_ADAPTED)
        adapted = part * tf.matmul(text - centre, self.matrix)
        offset = -tf.reduce_sum(adapted * self.image_centre, axis=1, keepdims=True)
        return tf.concat([(weight - part) * text + adapted, offset], axis=1)


class WordGuesser(keras.Layer):
    """Word vectors for a class that has only a row, by ridge regression from the seen classes' rows."""

    def __init__(self, kernel: ArrayLike, centre: ArrayLike, allowance: float) -> None:
        super().__init__()
        self.kernel = fixed_weight(self, "kernel", kernel)
        self.centre = fixed_weight(self, "centre", centre)
        self.allowance = allowance
        self.built = True

    @classmethod
    def of(cls, rows: np.ndarray, words: np.ndarray, image_means: np.ndarray) -> Self:
        """`rows` are centred, and `image_means` are the mean aligned features of the same classes."""
        centre = words.mean(axis=0)
        targets = (words - centre).reshape(len(words), -1)
        left, sizes, right = np.linalg.svd(rows, full_matrices=False)
        shrunk = sizes / (sizes**2 + _GUESS_RIDGE)
        kernel = right.T * shrunk @ (left.T @ targets)
        # How far each class's name is from what the other classes' rows suggest.
        errors = (targets - rows @ kernel) / (1 - np.square(left) @ (sizes * shrunk))[:, None]
        shortfall = np.sum((image_means - image_means.mean(axis=0)) * errors[:, : words.shape[2]]) / len(
            words
        )
        return cls(kernel, centre, _GUESS_ALLOWANCE * float(shortfall))

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.matmul(rows, self.kernel), (-1, *self.centre.shape)) + self.centre
