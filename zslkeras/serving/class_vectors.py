"""Class vectors that come with a request: in the table's own units, so that a caller needs no zslkeras."""

import numpy as np
import tensorflow as tf

from zslkeras.data.tables.encoding import SCALED_RANGE, stored_encoding
from zslkeras.data.task import ClassTable
from zslkeras.models.head import unit


def value_names(table: ClassTable) -> list[str]:
    """What each value of a request's class vector stands for."""
    if not table.encoding:
        return list(table.columns) or [""] * table.vectors.shape[1]
    return [
        label or f"{column.name}[{index}]"
        for column in stored_encoding(table.encoding).columns
        for index, label in enumerate(column.labels)
    ]


def scaled(table: ClassTable, values: tf.Tensor) -> tf.Tensor:
    """`Encoding.vectors` in graph ops. NaN stands for an empty cell."""
    if not (table.encoding and table.vectors.size):
        return values
    encoding = stored_encoding(table.encoding)
    sizes = [column.size for column in encoding.columns]
    settings = [(c.offset, c.scale, c.kind in ("number", "yes/no")) for c in encoding.columns]
    offset, scale, is_bounded = np.repeat(settings, sizes, axis=0).T
    mean = np.concatenate([column.mean for column in encoding.columns])
    values = tf.cast(values, "float64")
    vectors = (tf.where(tf.math.is_nan(values), mean, values) - offset) / scale
    vectors = tf.cast(tf.where(is_bounded > 0, tf.clip_by_value(vectors, *SCALED_RANGE), vectors), "float32")
    if encoding.anchor:
        vectors = tf.pad(vectors, [[0, 0], [0, 1]], constant_values=encoding.anchor)
    return unit(vectors) if encoding.unit_length else vectors
