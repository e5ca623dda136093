"""SetNet: several attention maps, kept apart by a diversity term, each with a projector of its own."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from zslkeras.models.head import Inputs, Terms, descend, pooled_features, unit
from zslkeras.models.hubs import HubCorrected, with_last
from zslkeras.models.scorer import Chosen, ClassNormaliser
from zslkeras.support.layers import clone, fixed_weight, keep_arguments, serializable


def diversity(attention: tf.Tensor) -> tf.Tensor:
    """The sum of squared Hellinger distances over ordered pairs of maps, given `[images, maps, positions]`."""
    roots = tf.sqrt(attention + 1e-12)
    overlaps = tf.matmul(roots, roots, transpose_b=True)
    return tf.reduce_sum((1 - overlaps) * (1 - tf.eye(attention.shape[1])), axis=(1, 2))


@serializable
class SetNet(HubCorrected):
    """The semantic-diversity transfer network.

    It trains on batches of (features, labels). Features are a map, `[images, positions, width]` or
    `[images, rows, columns, width]`, or a dict with "map" and "pooled".

    Args:
        class_vectors: a row for each seen class, in the order of the labels.
        feature_width: the channels of the feature map.
        maps: K, the number of attention maps. With 0, one projector reads the pooled vector alone.
        diversity_weight: lambda.
        hidden: the channels between the two convolutions that make the attention maps.
        dropout: the rate on the attended features.
        scale: what cosines are multiplied by in the loss.
        cosine: False gives the paper's form: plain dot products with unit class vectors, attended features
            divided by the number of positions, no pooled branch, and diversity summed over pairs. The loss
            undoes that division, and the one by K.
        evenness, power: see `ClassNormaliser`.
        hub: how much an unseen class is marked down for lying near a seen one.
    """

    def __init__(
        self,
        class_vectors: np.ndarray,
        feature_width: int,
        maps: int = 8,
        diversity_weight: float = 0.2,
        hidden: int = 64,
        dropout: float = 0.3,
        scale: float = 8.0,
        cosine: bool = True,
        evenness: float = 0.1,
        hub: float = 0.3,
        power: float = 0.7,
        **kwargs: Any,
    ) -> None:
        super().__init__(class_vectors, hub, ("loss", "cross_entropy", "diversity", "accuracy"), **kwargs)
        keep_arguments(self, locals())
        self.reads = ("pooled", "map") if maps else ("pooled",)
        self._has_pooled_branch = cosine or not maps

        values = np.shape(class_vectors)[1]
        self.normaliser = ClassNormaliser(values, power if cosine else 1.0, name="normaliser")
        if cosine:
            self.normaliser.adapt(class_vectors, evenness)
        self.measure_nearness(*[self.normaliser(self.class_vectors)] * 2)
        # Row 0 is for the map and row 1 for the pooled vector.
        self.centres = fixed_weight(self, "centres", np.zeros((2, feature_width)))
        self.gains = fixed_weight(self, "gains", np.ones(2))
        if maps:
            self.squeeze = layers.Dense(hidden, name="squeeze")
            self.squeeze.build((None, feature_width))
            self.attend = layers.Dense(maps, use_bias=False, name="attend")
            self.attend.build((None, hidden))
        self.drop = layers.Dropout(dropout)
        # The K projectors, side by side: their sum is one product.
        # They start small, or training would leave their random start in the directions it never corrects.
        small = keras.initializers.VarianceScaling(0.01, "fan_avg")
        self.project = layers.Dense(values, use_bias=False, kernel_initializer=small, name="project")
        self.project.build((None, (maps + self._has_pooled_branch) * feature_width))
        self.build()

    def adapt(self, inputs: Inputs) -> None:
        """Centre and scale the features, from a sample of them."""
        pooled = self._pooled(inputs)
        parts = [tf.reshape(self._map(inputs), (-1, self.feature_width)) if self.maps else pooled, pooled]
        means, variances = zip(*(tf.nn.moments(part, axes=[0]) for part in parts), strict=True)
        self.centres.assign(tf.stack(means))
        # The pooled vector weighs as much as all the maps together, or they would drown it.
        weights = tf.constant([1.0, max(self.maps, 1)])
        self.gains.assign(tf.sqrt(weights / (tf.reduce_mean(tf.stack(variances), axis=1) + 1e-12)))

    def _pooled(self, inputs: Inputs) -> tf.Tensor:
        """Of two backbones side by side, only the first has a map."""
        return pooled_features(inputs)[:, : self.feature_width if self.maps else None]

    def _map(self, inputs: Inputs) -> tf.Tensor:
        maps = inputs.get("map") if isinstance(inputs, Mapping) else inputs
        if maps is None or len(maps.shape) < 3:
            raise ValueError("SetNet's attention needs a feature map. For pooled vectors, pass `maps=0`.")
        return tf.reshape(tf.cast(maps, "float32"), (-1, np.prod(maps.shape[1:-1]), self.feature_width))

    def attention(self, inputs: Inputs) -> tf.Tensor:
        """`[images, maps, positions]`; each map sums to 1."""
        maps = self._map(inputs)
        # Standardising the kernel gives the same result as standardising the far larger map.
        kernel = self.squeeze.kernel * self.gains[0]
        bias = self.squeeze.bias - tf.matmul(self.centres[:1], kernel)[0]
        hidden = tf.nn.relu(tf.nn.bias_add(tf.reshape(maps, (-1, self.feature_width)) @ kernel, bias))
        logits = tf.reshape(self.attend(hidden), (-1, maps.shape[1], self.maps))
        return tf.nn.softmax(tf.transpose(logits, (0, 2, 1)))

    def _embed(self, inputs: Inputs, training: bool) -> tuple[tf.Tensor, tf.Tensor | None]:
        parts, attention = [], None
        if self.maps:
            maps = self._map(inputs)
            attention = self.attention(maps)
            attended = (attention @ maps - self.centres[0]) * self.gains[0]
            attended = attended if self.cosine else attended / (maps.shape[1] * self.maps)
            parts.append(tf.reshape(attended, (-1, self.maps * self.feature_width)))
        if self._has_pooled_branch:
            parts.append((self._pooled(inputs) - self.centres[1]) * self.gains[1])
        projected = self.project(self.drop(tf.concat(parts, axis=1), training=training))
        return unit(projected) if self.cosine else projected, attention

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return with_last(self._embed(inputs, training)[0], 1)

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        return self.corrected(self.normaliser(vectors), self.normaliser(self.class_vectors))

    def embed_seen_classes(self) -> tf.Tensor:
        return with_last(self.normaliser(self.class_vectors), 0)

    def choices(self) -> dict[str, tuple[float, ...]]:
        return {"setnet.hub": (0.3, 0.0, 0.15)}

    def with_choices(self, chosen: Chosen) -> Self:
        return self if chosen["setnet.hub"] == self.hub else clone(self, hub=chosen["setnet.hub"])

    def loss_terms(self, inputs: Inputs, labels: tf.Tensor, training: bool = False) -> Terms:
        embeddings, attention = self._embed(inputs, training)
        logits = tf.matmul(embeddings, self.normaliser(self.class_vectors), transpose_b=True)
        logits *= self.scale if self.cosine else self._terms(attention)
        labels = tf.cast(labels, "int32")
        cross_entropy = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        spread = tf.reduce_mean(diversity(attention)) if self.maps > 1 else tf.constant(0.0)
        if self.cosine and self.maps > 1:
            spread /= self.maps * (self.maps - 1)
        return {
            "loss": cross_entropy - self.diversity_weight * spread,
            "cross_entropy": cross_entropy,
            "diversity": spread,
            "accuracy": tf.reduce_mean(keras.metrics.sparse_categorical_accuracy(labels, logits)),
        }

    def _terms(self, attention: tf.Tensor | None) -> int:
        """The paper's score is a mean over maps and positions. Its rate learns only from the sum."""
        return 1 if attention is None else self.maps * attention.shape[2]

    def train_step(self, data: tuple[Inputs, tf.Tensor]) -> Terms:
        with tf.GradientTape() as tape:
            terms = self.loss_terms(*data, training=True)
        descend(tape, terms["loss"], (self.optimizer, self.trainable_variables))
        return self.track(terms)
