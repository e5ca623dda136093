"""Which rows of a batch are sources, and into which class each is converted."""

from typing import Literal, NamedTuple

import keras
import tensorflow as tf


class Roles(NamedTuple):
    """A value for each row. Masks, not subsets, keep every shape fixed, as XLA needs."""

    is_source: tf.Tensor
    is_target: tf.Tensor
    """Whether the row is a real image of a target class."""
    targets: tf.Tensor
    """The class that the row is converted into."""


def draw_roles(labels: tf.Tensor, count: int | Literal["all"], seeds: keras.random.SeedGenerator) -> Roles:
    """Make `count` of the batch's classes targets, or as many as leave one source.

    With "all", every row is both a source and a real example, and is converted into another row's class.
    """
    rows = tf.shape(labels)[0]
    same_class = labels[:, None] == labels
    if count == "all":
        is_source = is_target = tf.ones(rows, bool)
    else:
        # Each class draws a lot, which its first row holds.
        first_row = tf.argmax(same_class, axis=1, output_type="int32")
        is_first = first_row == tf.range(rows)
        order = tf.argsort(tf.where(is_first, keras.random.uniform((rows,), seed=seeds), 2.0))
        wanted = tf.minimum(count, tf.reduce_sum(tf.cast(is_first, "int32")) - 1)
        is_target = tf.gather(tf.argsort(order), first_row) < wanted
        is_source = ~is_target
    # A row with no other class to go to keeps its own.
    lots = tf.where(is_target & ~same_class, keras.random.uniform((rows, rows), seed=seeds), tf.eye(rows) - 2)
    return Roles(is_source, is_target, tf.gather(labels, tf.argmax(lots, axis=1)))
