"""Readouts: from a backbone's last blocks to a pooled vector and a map.

Called, a readout takes the backbone's own output. That output is shaped to set classes far apart, which hides
what they share, and shared traits are what carries over to unseen classes. So a readout can instead `pool` what each
of the last few blocks computes.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.encoders.blocks import Product, ResidualBlock, Shape, TransformerBlock, standardise
from zslkeras.support.layers import FlatConfig, serializable

Features = dict[str, tf.Tensor]

# Keep the roots' gradients finite at zero.
_ROOT_EPSILON = 1e-4
_CUBE_ROOT_EPSILON = 1e-9


def _positions(maps: tf.Tensor, grid: int) -> tf.Tensor:
    """Average `[images, side, side, width]` down to at most `grid` cells a side, and flatten the cells."""
    window = math.ceil(maps.shape[1] / grid)
    if window > 1:
        maps = tf.nn.avg_pool2d(maps, window, window, "SAME")
    return tf.reshape(maps, (-1, maps.shape[1] * maps.shape[2], maps.shape[3]))


@serializable
class TokenReadout(FlatConfig, keras.Layer):
    """A transformer's class token as the pooled vector, and its patch tokens as the map."""

    root = False

    def __init__(self, grid: int, normalise: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid
        self.normalise = normalise

    def build(self, input_shape: Shape) -> None:
        if self.normalise:
            self.scale = self.add_weight(name="scale", shape=input_shape[-1:], initializer="ones")
            self.offset = self.add_weight(name="offset", shape=input_shape[-1:], initializer="zeros")

    def call(self, tokens: tf.Tensor) -> Features:
        if self.normalise:
            tokens = standardise(tokens) * self.scale + self.offset
        has_class_token = tokens.shape[1] > math.isqrt(tokens.shape[1]) ** 2
        pooled = tokens[:, 0] if has_class_token else tf.reduce_mean(tokens, axis=1)
        return {"pooled": pooled, "map": self._map(tokens)}

    def pool(self, tokens: tf.Tensor, blocks: Sequence[TransformerBlock]) -> Features:
        """Sum what the class token gathers by attention, leaving out what the perceptrons add to it.

        The map is the last block's input, so that block has only one token to attend for.
        """
        gathered, incoming = [], tokens[:, 0]
        for block in blocks[:-1]:
            added, _ = block.attention(tokens)
            gathered.append(added[:, 0])
            tokens += added
            tokens += block.perceptron(tokens)
        gathered.append(blocks[-1].attention(tokens, class_token_only=True)[0][:, 0])
        gathered[0] += incoming
        return {"pooled": sum(map(standardise, gathered)), "map": self._map(standardise(tokens))}

    def _map(self, tokens: tf.Tensor) -> tf.Tensor:
        side = math.isqrt(tokens.shape[1])
        return _positions(tf.reshape(tokens[:, -side * side :], (-1, side, side, tokens.shape[2])), self.grid)


@serializable
class ProbeReadout(FlatConfig, keras.Layer):
    """Attention pooling: a learnt probe gathers from the tokens. The result is also "aligned" with text."""

    root = False

    def __init__(self, grid: int, heads: int, hidden: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid
        self.heads = heads
        self.hidden = hidden

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1]
        self.scale = self.add_weight(name="scale", shape=(width,), initializer="ones")
        self.offset = self.add_weight(name="offset", shape=(width,), initializer="zeros")
        # The probe is a constant, so its query and the keys' product are one column for each head.
        self.probe = self.add_weight(name="probe", shape=(width, self.heads), initializer="zeros")
        self.value = Product("value", width, width)
        self.merge = Product("merge", width, width)
        self.expand = Product("expand", width, self.hidden)
        self.contract = Product("contract", self.hidden, width)

    def call(self, tokens: tf.Tensor) -> Features:
        _, length, width = tokens.shape
        tokens = standardise(tokens)
        weights = tf.nn.softmax(tf.transpose(tf.matmul(tokens, self.probe), (0, 2, 1)))
        # Averaging first leaves one row a head to multiply, of which each head keeps its own columns.
        values = self.value(tf.reshape(weights @ tokens, (-1, width)))
        own = np.eye(self.heads, dtype="float32").repeat(width // self.heads, axis=1)
        pooled = self.merge(tf.reduce_sum(tf.reshape(values, (-1, self.heads, width)) * own, axis=1))
        pooled += self.contract(tf.nn.gelu(self.expand(standardise(pooled)), approximate=True))
        side = math.isqrt(length)
        cells = _positions(tf.reshape(tokens, (-1, side, side, width)), self.grid)
        return {"pooled": pooled, "aligned": tf.identity(pooled), "map": cells * self.scale + self.offset}


@serializable
class MapReadout(FlatConfig, keras.Layer):
    """A convolutional network's last map and its mean. A square `root` tames the long tail of ReLU outputs."""

    def __init__(self, grid: int, root: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid
        self.root = root

    def call(self, maps: tf.Tensor) -> Features:
        return self._features(tf.reduce_mean(maps, axis=(1, 2)), maps)

    def pool(self, maps: tf.Tensor, blocks: Sequence[ResidualBlock]) -> Features:
        """Average over the blocks. The cubic mean over positions lets a small part of the picture count."""
        each = []
        for block in blocks:
            maps = tf.cast(block(maps), "float32")
            cubic_mean = (tf.reduce_mean(maps * maps * maps, axis=(1, 2)) + _CUBE_ROOT_EPSILON) ** (1 / 3)
            each.append(self._features(cubic_mean, maps))
        return {kind: sum(features[kind] for features in each) / len(each) for kind in each[0]}

    def _features(self, pooled: tf.Tensor, maps: tf.Tensor) -> Features:
        features = {"pooled": pooled, "map": _positions(maps, self.grid)}
        if not self.root:
            return features
        return {kind: tf.sqrt(tf.nn.relu(values) + _ROOT_EPSILON) for kind, values in features.items()}
