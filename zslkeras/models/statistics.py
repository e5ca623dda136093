"""Class means and within-class covariance in one pass, and the whitening they give."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.models.head import unit
from zslkeras.support.layers import FlatConfig, fixed_weight, serializable

# A class's error counts for up to half an image. Among few classes it is mostly what sets them apart.
_ERROR_WORTH = 0.5
_CLASSES_FOR_FULL_WORTH = 150
# As a share of the mean variance.
_LEAST_VARIANCE = 0.03


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """Of feature vectors scaled to unit length."""

    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    """The sum over images of the outer product of their distance from their class's mean."""
    further_samples: float = 0.0
    """How many images the `scatter` counts besides: see `with_errors`."""

    @classmethod
    def gather(cls, batches: Iterable[tuple[np.ndarray, np.ndarray]], classes: int) -> ClassStatistics:
        counts, origin = np.zeros(classes), None
        sums: Any = 0.0
        products: Any = 0.0
        for vectors, labels in batches:
            vectors = unit(tf.cast(vectors, "float32"))
            # Sums of squares lose their precision unless the vectors are roughly centred.
            origin = tf.reduce_mean(vectors, axis=0) if origin is None else origin
            vectors -= origin
            counts += np.bincount(labels, minlength=classes)
            sums += tf.math.unsorted_segment_sum(vectors, labels, classes).numpy().astype("float64")
            products += tf.matmul(vectors, vectors, transpose_a=True).numpy().astype("float64")
        means = sums / np.maximum(counts, 1)[:, None]
        return cls(
            counts, means + np.asarray(origin), products - tf.matmul(sums, means, transpose_a=True).numpy()
        )

    def standardiser(self) -> np.ndarray:
        """The matrix under which all the images, whatever their class, vary by about 1 in every direction."""
        offsets = self.means - self.counts @ self.means / self.counts.sum()
        covariance = (self.scatter + offsets.T * self.counts @ offsets) / self.counts.sum()
        floor = _LEAST_VARIANCE * np.trace(covariance) / len(covariance) + 1e-9
        return np.linalg.cholesky(np.linalg.inv(covariance + floor * np.eye(len(covariance))))

    @property
    def freedom(self) -> float:
        return float(self.counts.sum() - len(self.counts) + self.further_samples)

    def with_errors(self, errors: tf.Tensor, worth: float) -> ClassStatistics:
        """The part of each class's mean that its description does not explain is noise too, worth that many images."""
        scatter = self.scatter + worth * tf.matmul(errors, errors, transpose_a=True).numpy()
        return replace(self, scatter=scatter, further_samples=self.further_samples + worth * len(errors))

    def weight(self, shrinkage: float) -> float:
        """The share of the covariance that comes from the images, and not from a sphere."""
        return (1 - shrinkage) * self.freedom / (self.freedom + len(self.scatter) / 4)

    def whitener(self, shrinkage: float) -> np.ndarray:
        """The matrix that whitens the covariance, shrunk toward a sphere, and the more so on few images."""
        width = len(self.scatter)
        variance = np.trace(self.scatter) / width
        if self.freedom < 1 or variance < 1e-6 * self.freedom / width:
            return np.eye(width)
        weight = self.weight(shrinkage)
        covariance = weight * self.scatter / variance + (1 - weight) * np.eye(width)
        # In TensorFlow, because NumPy's threads would spin against its own.
        lower = tf.linalg.cholesky(covariance.astype("float32"))
        return tf.linalg.triangular_solve(lower, tf.eye(width)).numpy().T


@serializable
class Whitening(FlatConfig, keras.Layer):
    """Feature vectors to unit vectors in a space where classes are round. It also keeps the class means."""

    def __init__(self, width: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.classes = classes
        self.centre = fixed_weight(self, "centre", np.zeros(width))
        self.matrix = fixed_weight(self, "matrix", np.zeros((width, width)))
        self.means = fixed_weight(self, "means", np.zeros((classes, width)))

    def adapt(self, statistics: ClassStatistics, shrinkage: float, errors: tf.Tensor | None = None) -> None:
        self.centre.assign(statistics.means.mean(axis=0))
        if errors is not None:
            statistics = statistics.with_errors(
                errors, _ERROR_WORTH * min(len(errors) / _CLASSES_FOR_FULL_WORTH, 1)
            )
        self.matrix.assign(statistics.whitener(shrinkage))
        self.means.assign(self._whiten(statistics.means.astype("float32")))

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        return self._whiten(unit(vectors))

    def _whiten(self, vectors: tf.Tensor) -> tf.Tensor:
        return unit(tf.matmul(tf.subtract(vectors, self.centre), self.matrix))
