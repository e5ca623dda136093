"""The graphs that signatures share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.readouts import Features

type Graph = tf.types.experimental.ConcreteFunction

FILES = tf.TensorSpec([None], "string", "image_bytes")
PIXELS = tf.TensorSpec([None, None, None, 3], "uint8", "pixels")

_CHUNK = 16


def traced(function: Callable[..., Any], *specs: Any) -> Graph:
    """A graph that is built and stored once, however many others call it."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def finite(values: tf.Tensor, name: str) -> tf.Tensor:
    """Fail the request rather than answer with NaN, which strict JSON parsers refuse."""
    return tf.debugging.check_numerics(values, f"{name} must be finite")


def image_graphs(encoder: ImageEncoder, kinds: Sequence[str]) -> tuple[Graph, Graph]:
    """Graphs to these `kinds` of features: one from encoded files, and one from pixels of any size."""

    def run(squares: tf.Tensor) -> Features:
        features = encoder(squares)
        return {kind: features[kind] for kind in kinds}

    with _portable_grouped_convolutions(encoder):
        backbone = traced(run, tf.TensorSpec([None, encoder.pixel_side, encoder.pixel_side, 3], "uint8"))
    in_chunks = traced(lambda squares: _in_chunks(backbone, squares), *backbone.structured_input_signature[0])

    def from_files(files: tf.Tensor) -> Features:
        return in_chunks(
            tf.map_fn(encoder.decode, files, parallel_iterations=_CHUNK, fn_output_signature="uint8")
        )

    return (
        traced(from_files, FILES),
        traced(lambda pixels: in_chunks(encoder.resize(pixels)), PIXELS),
    )


def _in_chunks(backbone: Graph, squares: tf.Tensor) -> Features:
    """The backbone's activations take megabytes an image, so a large request goes through in parts."""
    count = (tf.shape(squares)[0] + _CHUNK - 1) // _CHUNK
    parts = {
        kind: tf.TensorArray("float32", count, infer_shape=False, element_shape=values.shape)
        for kind, values in backbone.structured_outputs.items()
    }

    def step(
        index: tf.Tensor, parts: dict[str, tf.TensorArray]
    ) -> tuple[tf.Tensor, dict[str, tf.TensorArray]]:
        features = backbone(squares[index * _CHUNK : (index + 1) * _CHUNK])
        return index + 1, {kind: parts[kind].write(index, values) for kind, values in features.items()}

    _, parts = tf.while_loop(lambda index, _: index < count, step, (0, parts), parallel_iterations=1)
    return {kind: part.concat() for kind, part in parts.items()}


@contextmanager
def _portable_grouped_convolutions(encoder: ImageEncoder) -> Iterator[None]:
    """Keras wraps them in a function that needs XLA, which TF Serving lacks by default, so that is inlined.

    Without oneDNN the runtime would then fuse each with its bias, into a kernel that refuses groups. An op
    between the two prevents that.
    """

    def unfusable(convolve: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        return lambda *arguments: finite(convolve(*arguments), "The backbone's values")

    layers = encoder._flatten_layers()
    grouped = [layer for layer in layers if isinstance(layer, keras.layers.Conv2D) and layer.groups > 1]
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    for layer in grouped:
        layer.convolution_op = unfusable(layer.convolution_op)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)
        for layer in grouped:
            del layer.convolution_op
