"""The hub correction: an unseen class that lies near a seen one draws many images, so it is marked down."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.models.scorer import Scorer
from zslkeras.support.layers import fixed_weight


def with_last(vectors: tf.Tensor, value: float) -> tf.Tensor:
    return tf.pad(vectors, [[0, 0], [0, 1]], constant_values=value)


class HubCorrected(Scorer):
    """A scorer whose class embeddings end in their correction, and whose image embeddings end in a 1."""

    def __init__(
        self, class_vectors: np.ndarray, hub: float, terms: Sequence[str] = (), **kwargs: Any
    ) -> None:
        super().__init__(class_vectors, terms, **kwargs)
        self.hub = hub
        self.usual_nearness = fixed_weight(self, "usual_nearness", 0)

    def measure_nearness(self, as_if_unseen: tf.Tensor, seen: tf.Tensor) -> None:
        """Learn how near a class usually is to its nearest other, from the seen classes alone."""
        nearness = tf.matmul(as_if_unseen, seen, transpose_b=True).numpy()
        np.fill_diagonal(nearness, -1)
        self.usual_nearness.assign(nearness.max(axis=1).mean())

    def corrected(self, unseen: tf.Tensor, seen: tf.Tensor) -> tf.Tensor:
        nearness = tf.reduce_max(tf.matmul(unseen, seen, transpose_b=True), axis=1, keepdims=True)
        return tf.concat([unseen, self.hub * (self.usual_nearness - nearness)], axis=1)

    def refine_classes(self, embeddings: tf.Tensor, image_means: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
        return super().refine_classes(embeddings, with_last(image_means[:, :-1], 0), photos)
