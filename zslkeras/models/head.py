"""What the trainable models share: named loss terms, and `fit` that needs no `compile`."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from zslkeras.models.optimizer import FusedAdamW
from zslkeras.support.layers import FlatConfig

type Inputs = Mapping[str, tf.Tensor] | tf.Tensor
Terms = dict[str, tf.Tensor]


def unit(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, axis=-1)


def pooled_features(inputs: Inputs) -> tf.Tensor:
    """Accept a dict of features, pooled vectors, or a map, which is averaged."""
    if isinstance(inputs, Mapping):
        inputs = inputs["pooled"] if "pooled" in inputs else inputs["map"]
    inputs = tf.cast(inputs, "float32")
    return tf.reduce_mean(inputs, range(1, len(inputs.shape) - 1)) if len(inputs.shape) > 2 else inputs


def descend(
    tape: tf.GradientTape, loss: tf.Tensor, *players: tuple[keras.Optimizer, Sequence[keras.Variable]]
) -> None:
    """Step each (optimizer, variables) down the gradient of `loss`, a mean over this replica's batch."""
    # Optimizers sum gradients over replicas.
    share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
    gradients = tape.gradient(loss, [list(variables) for _, variables in players], output_gradients=share)
    for (optimizer, variables), own in zip(players, gradients, strict=True):
        optimizer.apply(own, variables)


class Head(FlatConfig, keras.Model):
    """A model on features. It creates its weights in its constructor, and trains on (features, labels)."""

    reads: tuple[str, ...] = ("pooled",)
    """The kinds of feature it needs."""

    def __init__(self, terms: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.trackers = [keras.metrics.Mean(name=term) for term in terms]

    def build(self, input_shape: Any = None) -> None:
        """The constructor has created the weights; subclasses end theirs by calling this."""

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.trackers)

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        """Every optimizer whose state a checkpoint must hold."""
        return [self.optimizer]

    def loss_terms(self, inputs: Inputs, labels: tf.Tensor, training: bool = False) -> Terms:
        """A scalar for each tracker; "loss" is the one to minimise."""
        raise NotImplementedError(f"{type(self).__name__} has no loss: it is not fitted by gradient steps.")

    def track(self, terms: Terms) -> Terms:
        for tracker in self.trackers:
            tracker.update_state(terms[tracker.name])
        return {tracker.name: tracker.result() for tracker in self.trackers}

    def test_step(self, data: tuple[Inputs, tf.Tensor]) -> Terms:
        return self.track(self.loss_terms(*data))

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        if optimizer == "auto":
            optimizer = FusedAdamW(3e-3, weight_decay=0.1)
        super().compile(optimizer=optimizer, **kwargs)
        if not self.optimizer.built:
            self.optimizer.build(self.optimized_variables())

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def optimized_variables(self) -> list[keras.Variable]:
        """What `self.optimizer` moves."""
        return self.trainable_variables

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if not self.compiled:
            self.compile()
        return super().fit(*args, **kwargs)
