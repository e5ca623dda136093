"""The small networks that TDCSS is made of."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import tensorflow as tf

from zslkeras.models.head import unit
from zslkeras.models.tdcss.losses import donsker_varadhan
from zslkeras.models.tdcss.roles import neighbours


class Perceptron(keras.Layer):
    """Dense layers from `widths[0]` to `widths[-1]` values, with `activation` between them."""

    def __init__(self, *widths: int, activation: str = "relu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widths = widths
        self.stack = []
        for index, (before, after) in enumerate(pairwise(widths)):
            is_last = index == len(widths) - 2
            self.stack.append(
                keras.layers.Dense(after, None if is_last else activation, name=f"stack.{index}")
            )
            self.stack[-1].build((None, before))
        self.built = True

    def call(self, values: tf.Tensor) -> tf.Tensor:
        for layer in self.stack:
            values = layer(values)
        return values


class Judge(Perceptron):
    """A perceptron that is blind to the length of its inputs.

    Factors grow long to give confident dot products, and an adversary that saw their length would diverge.
    """

    def call(self, *factors: tf.Tensor) -> tf.Tensor:
        return super().call(tf.concat([unit(factor) * factor.shape[1] ** 0.5 for factor in factors], axis=1))


class Critic(keras.Layer):
    """MINE. Calling it gives a bound on the mutual information of two factors, which training it tightens."""

    def __init__(self, joint_width: int, hidden: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.judge = Judge(joint_width, *hidden, 1, name="judge")
        self.built = True

    def call(self, first: tf.Tensor, second: tf.Tensor, rows: tf.Tensor | bool = True) -> tf.Tensor:
        joint, apart = (self.judge(first, other)[:, 0] for other in (second, neighbours(second)))
        return donsker_varadhan(joint, apart, rows)
