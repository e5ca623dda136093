"""The evidence, apart from class scores, on whether an image shows something new."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.models.head import pooled_features, unit
from zslkeras.models.id3m import ID3M
from zslkeras.models.statistics import Whitening
from zslkeras.support.layers import FlatConfig, fixed_weight, serializable


@serializable
class Detector(FlatConfig, keras.Layer):
    """Gives, for each image:

    - "signals": ID3M's d, and the whitened cosine to the nearest seen class, each standardised on seen images
      that neither was fitted on. Without an `id3m`, d is 0.
    - "familiarity": the plain cosine to the nearest of the `landmarks`, the classes of which there are photos.
    """

    def __init__(self, whitening: Whitening, id3m: ID3M | None, landmarks: np.ndarray, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.whitening = whitening
        self.id3m = id3m
        self.landmarks = fixed_weight(self, landmarks)
        self.centre = fixed_weight(self, np.zeros(2))
        self.spread = fixed_weight(self, np.ones(2))
        self.built = True

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(sorted({"pooled", *(self.id3m.reads if self.id3m else ())}))

    def standardise(self, signals: np.ndarray) -> np.ndarray:
        """Take the signals of held-out seen images as the standard, and return them standardised."""
        self.centre.assign(signals.mean(axis=0))
        self.spread.assign(np.maximum(signals.std(axis=0), 0.01))
        return (signals - self.centre.numpy()) / self.spread.numpy()

    def with_landmarks(self, pooled_means: np.ndarray) -> Detector:
        extended = Detector(self.whitening, self.id3m, np.concatenate([self.landmarks.numpy(), pooled_means]))
        extended.centre.assign(self.centre)
        extended.spread.assign(self.spread)
        return extended

    def call(self, features: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        pooled = pooled_features(features)

        def nearest(images: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
            return tf.reduce_max(tf.matmul(images, classes, transpose_b=True), axis=1)

        nearness = nearest(self.whitening(pooled), self.whitening.means)
        d = self.id3m(features) if self.id3m else tf.zeros_like(nearness)
        return {
            "signals": (tf.stack([d, nearness], axis=1) - self.centre) / self.spread,
            "familiarity": nearest(unit(pooled), unit(self.landmarks)),
        }
