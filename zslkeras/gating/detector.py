"""The evidence, apart from class scores, on whether an image shows something new."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models.head import pooled_features, unit
from zslkeras.models.id3m import ID3M
from zslkeras.models.statistics import Whitening
from zslkeras.support.layers import fixed_weight, keep_arguments, replaced


def no_evidence(zeros: Any) -> dict[str, Any]:
    """What stands for a detector's outputs where there is none, given a zero for each image."""
    return {"signals": tf.stack([zeros, zeros], axis=1), "clearance": zeros, "familiarity": zeros}


class Detector(keras.Layer):
    """Gives, for each image:

    - "signals": ID3M's d, and the whitened cosine to the nearest seen class, each less its `centre` and over its
      `spread`. Without an `id3m`, d is 0.
    - "clearance": how far that d is above `threshold`, below which the hard gate calls an image unseen.
    - "familiarity": the plain cosine to the nearest of the `landmarks`, the classes of which there are photos.
      With a `metric`, it falls from 1 with the distance to them under that matrix.
    """

    def __init__(
        self,
        whitening: Whitening,
        id3m: ID3M | None,
        landmarks: ArrayLike,
        centre: ArrayLike = (0, 0),
        spread: ArrayLike = (1, 1),
        threshold: float = 0.0,
        metric: ArrayLike | None = None,
    ) -> None:
        super().__init__()
        self.landmarks = fixed_weight(self, "landmarks", landmarks)
        self.centre = fixed_weight(self, "centre", centre)
        self.spread = fixed_weight(self, "spread", spread)
        self.metric = None if metric is None else fixed_weight(self, "metric", metric)
        keep_arguments(self, locals())
        self.built = True

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(sorted({"pooled", *(self.id3m.reads if self.id3m else ())}))

    def standardised_on(self, held: FeatureRows) -> tuple[Self, np.ndarray]:
        """Take seen images that no part was fitted on as the standard. Also returns their standardised d."""
        signals = held.only(self.reads).gathered(self)["signals"]
        centre, spread = signals.mean(axis=0), np.maximum(signals.std(axis=0), 0.01)
        return replaced(self, centre=centre, spread=spread), ((signals - centre) / spread)[:, 0]

    def call(self, features: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        pooled = pooled_features(features)
        nearness = _nearest(self.whitening(pooled), self.whitening.means)
        d = self.id3m(features) if self.id3m else tf.zeros_like(nearness)
        signals = (tf.stack([d, nearness], axis=1) - self.centre) / self.spread
        return {
            "signals": signals,
            "clearance": signals[:, 0] - self.threshold,
            "familiarity": self._familiarity(unit(pooled)),
        }

    def _familiarity(self, images: tf.Tensor) -> tf.Tensor:
        if self.metric is None:
            return _nearest(images, unit(self.landmarks))
        centre = tf.reduce_mean(self.landmarks, axis=0)
        images, classes = (tf.matmul(each - centre, self.metric) for each in (images, self.landmarks.value))
        nearness = 2 * tf.matmul(images, classes, transpose_b=True) - tf.reduce_sum(classes * classes, axis=1)
        squares = tf.reduce_sum(images * images, axis=1) - tf.reduce_max(nearness, axis=1)
        return 1 / (1 + squares / images.shape[1])


def _nearest(images: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.matmul(images, classes, transpose_b=True), axis=1)
