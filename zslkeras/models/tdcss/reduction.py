"""Fixed projections that shorten features and class vectors before TDCSS sees them."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.models.head import unit
from zslkeras.models.statistics import ClassStatistics
from zslkeras.support.layers import fixed_weight


def principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """As columns. They are exact when `count` reaches the rank of `rows`."""
    from sklearn.utils.extmath import randomized_svd  # Prediction should not wait for this import.

    return randomized_svd(rows.astype("float32"), count, n_iter=2, random_state=0)[2].T


class Discriminants(keras.Layer):
    """Features whitened within classes, along the axes on which the class means differ, at unit variance."""

    def __init__(self, width: int, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centre = fixed_weight(self, "centre", np.zeros(width))
        self.matrix = fixed_weight(self, "matrix", np.eye(width, count))
        self.built = True

    def adapt(self, statistics: ClassStatistics, shrinkage: float) -> None:
        centre, whitener = statistics.means.mean(axis=0), statistics.whitener(shrinkage)
        means = statistics.means - centre
        matrix = whitener @ principal_axes(means @ whitener, self.matrix.shape[1])
        between = statistics.counts @ np.mean((means @ matrix) ** 2, axis=1)
        within = np.sum(matrix * (statistics.scatter @ matrix), axis=0).mean()
        self.centre.assign(centre)
        self.matrix.assign(matrix / np.sqrt(max((between + within) / statistics.counts.sum(), 1e-12)))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.matmul(unit(features) - self.centre, self.matrix)
