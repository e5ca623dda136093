"""Close-ups: a glance at a low resolution finds a picture's subject, so that the backbone can read just that.

A box is `[[top, left], [bottom, right]]`, in shares of the picture's sides. A stored model does not record the
constants below, so changing one changes its answers.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.encoders.blocks import standardise

WHOLE = np.array([[[0, 0], [1, 1]]], "float32")

_GLANCE_PATCHES = 8
_ATTENDING_BLOCKS = 2
_LONGEST_TOKEN = 1.5
# A box reaches this many deviations each way, where an evenly filled one would end at 1.7.
_REACH = 1.8
_SHORTEST_SIDE = 0.3


def resample(pictures: tf.Tensor, boxes: tf.Tensor, side: int) -> tf.Tensor:
    """Each square picture's box at `side` x `side`. As two products, for the int8 runtime has no cropping op."""
    _, length, _, channels = pictures.shape
    start = boxes[:, 0, :, None, None] * length
    step = (boxes[:, 1] - boxes[:, 0])[..., None, None] * (length / side)
    offsets = start + step * _centres(side)[:, None] - _centres(length)
    weights = _cubic(tf.abs(offsets) / tf.maximum(step, 1.0))
    weights /= tf.reduce_sum(weights, axis=-1, keepdims=True)
    for axis, across in enumerate((length, side)):
        lines = tf.matmul(weights[:, axis], tf.reshape(pictures, (-1, length, across * channels)))
        pictures = tf.transpose(tf.reshape(lines, (-1, side, across, channels)), (0, 2, 1, 3))
    return pictures


def _centres(count: int) -> np.ndarray:
    return np.arange(count, dtype="float32") + 0.5


def _cubic(distances: tf.Tensor) -> tf.Tensor:
    """Keys's kernel, that of bicubic resizing."""
    inner, outer = tf.nn.relu(1 - distances), tf.nn.relu(2 - distances)
    return 0.5 * outer * outer * (outer - 1) - inner * inner * (2 * inner - 1)


def over_whole_picture(maps: tf.Tensor, features: Mapping[str, Any]) -> tf.Tensor:
    """`[pictures, maps, positions]` as square grids. A close-up's are laid where its box was, on a finer grid."""
    side = math.isqrt(maps.shape[2])
    grids = tf.reshape(maps, (-1, maps.shape[1], side, side))
    if "box" not in features:
        return grids
    boxes = tf.cast(features["box"], "float32")[:, :, :, None, None, None]
    start, step = boxes[:, 0], (boxes[:, 1] - boxes[:, 0]) / side
    edges = np.linspace(0, 1, 2 * side + 1, dtype="float32")[:, None]
    # How much of each of the box's cells lies before each edge, and so between two edges.
    before = tf.clip_by_value((edges - start) / step - np.arange(side, dtype="float32"), 0.0, 1.0)
    rows, columns = tf.unstack(before[..., 1:, :] - before[..., :-1, :], axis=1)
    return tf.matmul(rows @ grids, columns, transpose_b=True)


def glance_side(size: int, patch: int) -> int:
    return min(size, _GLANCE_PATCHES * patch)


def find_subject(blocks: Sequence[keras.Layer], pictures: tf.Tensor) -> tf.Tensor:
    """A box for each of the small, normalised `pictures`. `blocks` are a transformer's, from its embedding on."""
    embedding, *stack = blocks
    tokens = embedding(pictures, _positions(embedding, pictures.shape[1] // embedding.patch))
    attention = tf.zeros_like(tokens[..., 0])
    for remaining, block in zip(range(len(stack), 0, -1), stack, strict=True):
        added, weights = block.attention(tokens, class_token_only=remaining == 1)
        if remaining <= _ATTENDING_BLOCKS:
            attention += tf.reduce_mean(tf.cast(weights[:, :, 0], "float32"), axis=1)
        if remaining > 1:
            tokens += added
            tokens += block.perceptron(tokens)
    return tf.stop_gradient(_box_around(_likeness(tokens[:, 1:], attention[:, 1:])))


def _positions(embedding: keras.Layer, side: int) -> tf.Tensor:
    """The position vectors for `side` x `side` patches."""
    positions = tf.cast(embedding.positions, "float32")
    own_side, width = math.isqrt(positions.shape[0]), positions.shape[1]
    grid = resample(tf.reshape(positions[1:], (1, own_side, own_side, width)), WHOLE, side)
    return tf.concat([positions[:1], tf.reshape(grid, (-1, width))], axis=0)


def _likeness(patches: tf.Tensor, attention: tf.Tensor) -> tf.Tensor:
    """How like the attended patches each one is. Attention alone falls on a few parts, such as the head."""
    patches -= tf.reduce_mean(patches, axis=-1, keepdims=True)
    lengths = tf.sqrt(tf.reduce_sum(patches * patches, axis=-1, keepdims=True))
    # DINOv2 keeps notes on the whole picture in a few background patches. They are long, and draw attention.
    ordinary = tf.cast(lengths < _LONGEST_TOKEN * tf.reduce_mean(lengths, axis=1, keepdims=True), "float32")
    patches = standardise(patches)
    patches = standardise(patches - tf.reduce_mean(patches, axis=1, keepdims=True)) * ordinary
    attended = tf.reduce_sum(attention[..., None] * patches, axis=1, keepdims=True)
    return tf.reduce_mean(attended * patches, axis=-1)


def _box_around(likeness: tf.Tensor) -> tf.Tensor:
    """From the mean and deviation of the patches' places, which move smoothly, so that runtimes nearly agree."""
    side = math.isqrt(likeness.shape[1])
    weights = tf.nn.relu(likeness - tf.reduce_mean(likeness, axis=1, keepdims=True))
    weights = tf.reshape(weights * weights + 1e-9, (-1, side, side))
    profiles = tf.stack([tf.reduce_sum(weights, axis=2), tf.reduce_sum(weights, axis=1)], axis=1)
    profiles /= tf.reduce_sum(profiles, axis=-1, keepdims=True)
    places = _centres(side) / side
    centre = tf.reduce_sum(profiles * places, axis=-1)
    offsets = places - centre[..., None]
    # A patch's own width adds a twelfth of its square.
    variance = tf.reduce_sum(profiles * offsets * offsets, axis=-1) + 1 / (12 * side * side)
    # One reach for both axes, so that a long subject stays long.
    reach = _REACH * tf.sqrt(tf.reduce_max(variance, axis=1, keepdims=True))
    reach = tf.clip_by_value(reach, _SHORTEST_SIDE / 2, 0.5)
    centre = tf.clip_by_value(centre, reach, 1 - reach)
    return tf.stack([centre - reach, centre + reach], axis=1)
