"""The graphs that signatures share."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from zslkeras.features.encoder import Features, ImageEncoder

Graph = tf.types.experimental.ConcreteFunction


def traced(function: Callable[..., Any], *specs: Any) -> Graph:
    """A graph that is built and stored once, however many others call it."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def finite(values: tf.Tensor, name: str) -> tf.Tensor:
    """Fail the request rather than answer with NaN, which strict JSON parsers refuse."""
    return tf.debugging.check_numerics(values, f"{name} must be finite")


def image_graphs(encoder: ImageEncoder, kinds: Sequence[str]) -> tuple[Graph, Graph]:
    """To these `kinds` of features: from encoded files, and from pixels at the backbone's size."""

    def from_squares(pixels: tf.Tensor) -> Features:
        features = encoder(pixels)
        return {kind: features[kind] for kind in kinds}

    backbone = traced(from_squares, tf.TensorSpec([None, encoder.size, encoder.size, 3], "uint8"))

    def from_files(files: tf.Tensor) -> Features:
        return backbone(tf.map_fn(encoder.decode, files, fn_output_signature="uint8", parallel_iterations=16))

    return traced(from_files, tf.TensorSpec([None], "string")), backbone
