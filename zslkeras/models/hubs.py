"""The hub correction: an unseen class that lies near a seen one draws many images, so it is marked down."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.data.limits import MANY_CLASSES
from zslkeras.models.scorer import Scorer
from zslkeras.support.layers import fixed_weight
from zslkeras.support.sampling import evenly_spaced

_BLOCK = 1024


def with_last(vectors: tf.Tensor, value: float) -> tf.Tensor:
    return tf.pad(vectors, [[0, 0], [0, 1]], constant_values=value)


def in_blocks(function: Callable[[tf.Tensor], tf.Tensor], rows: tf.Tensor) -> tf.Tensor:
    """`function(rows)`, where that sets each row against every seen class, without holding all of those pairs."""
    if (count := np.shape(rows)[0]) is None or count <= _BLOCK:
        return function(rows)
    return tf.concat([function(rows[start : start + _BLOCK]) for start in range(0, count, _BLOCK)], axis=0)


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
        classes = np.arange(seen.shape[0])
        some = classes if len(classes) <= MANY_CLASSES else evenly_spaced(classes, _BLOCK)
        nearness = tf.matmul(tf.gather(as_if_unseen, some), seen, transpose_b=True).numpy()
        nearness[np.arange(len(some)), some] = -1
        self.usual_nearness.assign(nearness.max(axis=1).mean())

    def corrected(self, unseen: tf.Tensor, seen: tf.Tensor) -> tf.Tensor:
        nearness = in_blocks(
            lambda part: tf.reduce_max(tf.matmul(part, seen, transpose_b=True), 1, True), unseen
        )
        return tf.concat([unseen, self.hub * (self.usual_nearness - nearness)], axis=1)

    def refine_classes(self, embeddings: tf.Tensor, image_means: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
        return super().refine_classes(embeddings, with_last(image_means[:, :-1], 0), photos)
