"""Which rows of a batch are sources, and into which class each is converted."""

from typing import Literal, NamedTuple

import keras
import tensorflow as tf


class Roles(NamedTuple):
    """A value for each row. Masks, not subsets, keep every shape fixed, as XLA needs."""

    is_source: tf.Tensor | bool
    is_target: tf.Tensor | bool
    """Whether the row is a real image of a target class."""
    targets: tf.Tensor
    """The class that the row is converted into."""


def neighbours(rows: tf.Tensor) -> tf.Tensor:
    """The next row for each row: in a shuffled batch, an independent draw."""
    return tf.concat([rows[1:], rows[:1]], axis=0)


def draw_roles(labels: tf.Tensor, count: int | Literal["all"], seeds: keras.random.SeedGenerator) -> Roles:
    """Make `count` of the batch's classes targets, or as many as leave one source.

    With "all", every row is both a source and a real example, and is converted into its neighbour's class.
    """
    if count == "all":
        return Roles(True, True, neighbours(labels))
    rows = tf.shape(labels)[0]
    same_class = labels[:, None] == labels
    # Each class draws a lot, which its first row holds.
    first_row = _best_column(tf.cast(same_class, "float32"))
    is_first = first_row == tf.range(rows)
    lots = tf.where(is_first, keras.random.uniform((rows,), seed=seeds), 2.0)
    places = tf.reduce_sum(tf.cast(lots < lots[:, None], "int32"), axis=1)
    wanted = tf.minimum(count, tf.reduce_sum(tf.cast(is_first, "int32")) - 1)
    is_target = tf.gather(places, first_row) < wanted
    # A row with no other class to go to keeps its own.
    bids = tf.where(
        is_target & ~same_class, keras.random.uniform((rows, rows), 2, 3, seed=seeds), tf.eye(rows)
    )
    return Roles(~is_target, is_target, tf.gather(labels, _best_column(bids)))


def _best_column(values: tf.Tensor) -> tf.Tensor:
    """The padding is for a replica whose share of the last batch is empty."""
    return tf.argmax(tf.pad(values, [[0, 0], [0, 1]]), axis=1, output_type="int32")
