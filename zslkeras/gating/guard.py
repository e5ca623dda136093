"""Keeping an unseen class from taking the photos of a seen one."""

from typing import Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zslkeras.support.layers import fixed_weight, replaced


class Guard(keras.Layer):
    """Marks an unseen class down until its score for each seen class's mean photo is within that class's limit.

    One bias serves all classes, and cannot know that a description lies close to one that has photos. A markdown
    depends on the seen classes alone, so a class that is added later is treated as if it had been at the fit.

    Args:
        anchors: the mean embedding of each seen class's photos.
        markdowns: one for each class of the table; 0 for the seen ones.
    """

    def __init__(self, anchors: ArrayLike, limits: ArrayLike, markdowns: ArrayLike) -> None:
        super().__init__()
        self.anchors = fixed_weight(self, "anchors", anchors)
        self.limits = fixed_weight(self, "limits", limits)
        self.markdowns = fixed_weight(self, "markdowns", markdowns)
        self.built = True

    def excess(self, embeddings: tf.Tensor) -> tf.Tensor:
        """`[classes, seen classes]`: how far each of these classes passes each limit."""
        return tf.matmul(embeddings, self.anchors, transpose_b=True) - self.limits

    def call(self, embeddings: tf.Tensor) -> tf.Tensor:
        """The markdowns of unseen classes."""
        return tf.nn.relu(tf.reduce_max(self.excess(embeddings), axis=1))

    def with_classes(self, embeddings: np.ndarray, seen: np.ndarray) -> Self:
        """The guard of a table that these classes have joined."""
        markdowns = np.zeros(len(seen), "float32")
        for part in np.array_split(np.flatnonzero(~seen), len(seen) // 1024 + 1):
            markdowns[part] = self(embeddings[part])
        return replaced(self, markdowns=np.concatenate([self.markdowns.numpy(), markdowns]))
