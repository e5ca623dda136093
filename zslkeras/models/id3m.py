"""ID3M: telling seen from unseen images by how much fold models disagree, with no unseen image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers

from zslkeras.models.head import Head, Inputs, Terms, descend, pooled_features
from zslkeras.support.layers import fixed_weight, keep_arguments, serializable

_MASKED = -1e4


def disagreement(confidences: tf.Tensor) -> tf.Tensor:
    """From `[images, folds]`: the mean of all confidences but the smallest, less the smallest."""
    smallest = tf.reduce_min(confidences, axis=1)
    return (tf.reduce_sum(confidences, axis=1) - smallest) / max(confidences.shape[1] - 1, 1) - smallest


@serializable
class ID3M(Head):
    """Inner-disagreement domain detection. Calling it gives d: large for seen classes, small for others.

    Fold model i classifies the classes outside fold i, and learns to be unsure on those inside it. All fold
    models are linear and train as one product, on batches of (pooled features, labels).

    Args:
        class_folds: for each seen class, the number of its fold.
        feature_width: the length of a pooled feature vector.
        dropout: the rate on the features.
        members: which fold models this holds; by default, all of them.
        own_features: whether fold model i reads "fold{i}_pooled", from a backbone of its own.
    """

    def __init__(
        self,
        class_folds: Sequence[int] | np.ndarray,
        feature_width: int,
        dropout: float = 0.2,
        members: Sequence[int] | None = None,
        own_features: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(("loss", "cross_entropy", "divergence"), **kwargs)
        keep_arguments(self, locals())
        self.class_folds = tuple(int(fold) for fold in class_folds)
        if len(set(self.class_folds)) < 2:
            raise ValueError(f"`class_folds` must name two folds or more. Received: {set(self.class_folds)}.")
        self.members = tuple(sorted(set(self.class_folds)) if members is None else members)
        self.reads = tuple(f"fold{i}_pooled" for i in self.members) if own_features else ("pooled",)

        self._knows = np.float32(np.not_equal.outer(self.members, self.class_folds))
        self.centre = fixed_weight(self, "centre", np.zeros(feature_width))
        self.gain = fixed_weight(self, "gain", np.ones(feature_width))
        self.drop = layers.Dropout(dropout)
        self.kernel = self.add_weight(
            name="kernel", shape=(feature_width, self._knows.size), initializer="zeros"
        )
        self.bias = self.add_weight(name="bias", shape=(self._knows.size,), initializer="zeros")
        self.build()

    def adapt(self, inputs: Inputs) -> None:
        """Standardise the features, from a sample of them."""
        mean, variance = tf.nn.moments(pooled_features(inputs), axes=[0])
        self.centre.assign(mean)
        self.gain.assign(tf.math.rsqrt(variance + 0.01 * tf.reduce_mean(variance) + 1e-12))

    def log_probabilities(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        """`[images, fold models, classes]`, with no probability on the classes of a model's own fold."""
        if self.own_features:
            assert isinstance(inputs, Mapping)
            kernels = zip(self.reads, tf.split(self.kernel, len(self.members), axis=1), strict=True)
            logits = tf.concat([self._prepare(inputs[name], training) @ own for name, own in kernels], axis=1)
        else:
            logits = tf.matmul(self._prepare(inputs, training), self.kernel)
        logits = tf.nn.bias_add(logits, self.bias + _MASKED * (1 - self._knows.ravel()))
        return tf.nn.log_softmax(tf.reshape(logits, (-1, *self._knows.shape)))

    def _prepare(self, inputs: Inputs, training: bool) -> tf.Tensor:
        return self.drop((pooled_features(inputs) - self.centre) * self.gain, training=training)

    def call(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        logs = self.log_probabilities(inputs, training)
        probabilities = tf.exp(logs)
        return disagreement(
            tf.reduce_max(probabilities, axis=2) + tf.reduce_sum(probabilities * logs, axis=2)
        )

    def loss_terms(self, inputs: Inputs, labels: tf.Tensor, training: bool = False) -> Terms:
        logs = self.log_probabilities(inputs, training)
        labels = tf.cast(labels, "int32")
        known = tf.gather(self._knows.T, labels)
        surprise = -tf.reduce_sum(logs * tf.one_hot(labels, len(self.class_folds))[:, None], axis=2)
        from_uniform = tf.reduce_sum(tf.exp(logs) * logs, axis=2) + np.log(self._knows.sum(axis=1))

        def mean_over(values: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(tf.reduce_sum(values * images, 0) / tf.maximum(tf.reduce_sum(images, 0), 1))

        cross_entropy, divergence = mean_over(surprise, known), mean_over(from_uniform, 1 - known)
        return {"loss": cross_entropy + divergence, "cross_entropy": cross_entropy, "divergence": divergence}

    def train_step(self, data: tuple[Inputs, tf.Tensor]) -> Terms:
        with tf.GradientTape() as tape:
            terms = self.loss_terms(*data, training=True)
        descend(tape, terms["loss"], (self.optimizer, self.trainable_variables))
        return self.track(terms)

    @classmethod
    def from_members(cls, members: Sequence[ID3M]) -> ID3M:
        """Join fold models that were trained one at a time, each on a backbone of its own."""
        joined = cls(members[0].class_folds, members[0].feature_width, members[0].dropout, own_features=True)
        joined.kernel.assign(tf.concat([member.kernel for member in members], axis=1))
        joined.bias.assign(tf.concat([member.bias for member in members], axis=0))
        return joined
