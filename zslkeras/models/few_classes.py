"""What photos add when there are too few seen classes to learn from how they differ."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zslkeras.models.head import Inputs, unit
from zslkeras.models.hubs import with_last
from zslkeras.models.scorer import Scorer
from zslkeras.support.layers import fixed_weight

# Two SigLIP pictures of one class are usually nearer than this, and two of different classes farther.
_USUAL_COSINE = 0.87


class FewClasses(Scorer):
    """Scores an image by how near it is to the `means` of a class's photos. A class with none scores 0."""

    reads = ("aligned",)

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(np.zeros((0, 0)))
        self.means = fixed_weight(self, "means", means)
        self.build()

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return with_last(unit(tf.cast(inputs["aligned"], "float32")), 1)

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.zeros((tf.shape(vectors)[0], self.means.shape[1] + 1))

    def embed_seen_classes(self) -> tf.Tensor:
        return with_last(unit(self.means), -_USUAL_COSINE)

    def refine_classes(self, embeddings: tf.Tensor, image_means: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
        return with_last(unit(image_means[:, :-1]), -_USUAL_COSINE)
