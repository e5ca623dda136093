"""The graphs that signatures share."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.file_ops import unless_huge
from zslkeras.encoders.readouts import Features
from zslkeras.serving.sent_files import decode_sent

type Graph = tf.types.experimental.ConcreteFunction
type _Parts = dict[str, tf.TensorArray]

FILES = tf.TensorSpec([None], "string", "image_bytes")
PIXELS = tf.TensorSpec([None, None, None, 3], "uint8", "pixels")

_CHUNK = 16
# The graph optimiser does not fuse a node that has this attribute into the next one. It costs no op.
_UNFUSED = "_grappler_do_not_remove"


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

    squares = tf.TensorSpec([None, encoder.pixel_side, encoder.pixel_side, 3], "uint8")
    backbone = _servable(traced(run, squares))
    in_chunks = traced(lambda squares: _in_chunks(backbone, squares), squares)

    def decode(file: tf.Tensor) -> tf.Tensor:
        return decode_sent(file, encoder.pixel_side, encoder.interpolation, encoder.crop)

    def from_files(files: tf.Tensor) -> Features:
        return in_chunks(tf.map_fn(decode, files, parallel_iterations=_CHUNK, fn_output_signature="uint8"))

    def from_pixels(pixels: tf.Tensor) -> Features:
        return in_chunks(encoder.resize(unless_huge(pixels, tf.shape(pixels)[1:3])))

    return traced(from_files, FILES), traced(from_pixels, PIXELS)


def _in_chunks(backbone: Graph, squares: tf.Tensor) -> Features:
    """The backbone's activations take megabytes an image, so a large request goes through in parts."""
    count = (tf.shape(squares)[0] + _CHUNK - 1) // _CHUNK
    parts = {
        kind: tf.TensorArray("float32", count, infer_shape=False, element_shape=values.shape)
        for kind, values in backbone.structured_outputs.items()
    }

    def step(index: tf.Tensor, parts: _Parts) -> tuple[tf.Tensor, _Parts]:
        features = backbone(squares[index * _CHUNK : (index + 1) * _CHUNK])
        return index + 1, {kind: parts[kind].write(index, values) for kind, values in features.items()}

    _, parts = tf.while_loop(lambda index, _: index < count, step, (0, parts), parallel_iterations=1)
    return {kind: part.concat() for kind, part in parts.items()}


def _servable(backbone: Graph) -> Graph:
    """A copy of the graph, on the same variables, that any server can run for many callers at once."""
    definition = backbone.graph.as_graph_def()
    _unfuse_residual_sums(definition)
    _drop_xla(definition)

    def run(squares: tf.Tensor) -> Features:
        for variable in backbone.variables:
            tf.compat.v1.get_default_graph().watch_variable(variable)
        values = map(tf.convert_to_tensor, [squares, *backbone.captured_inputs])
        inputs = {source.name: value for source, value in zip(backbone.inputs, values, strict=True)}
        outputs = tf.import_graph_def(definition, inputs, [output.name for output in backbone.outputs])
        return tf.nest.pack_sequence_as(backbone.structured_outputs, outputs)

    return traced(run, *backbone.structured_input_signature[0])


def _unfuse_residual_sums(graph: tf.compat.v1.GraphDef) -> None:
    """oneDNN's kernel for convolution + bias + sum keeps its buffers' addresses in fields that all calls share,
    so concurrent requests crash it or get wrong answers. Only a ReLU may be fused after a bias."""
    convolutions = {node.name for node in graph.node if "Conv" in node.op}
    not_for_relu = {source for node in graph.node if node.op != "Relu" for source in node.input}
    for node in graph.node:
        if node.name in not_for_relu and convolutions.intersection(node.input):
            node.attr[_UNFUSED].b = True


def _drop_xla(graph: tf.compat.v1.GraphDef) -> None:
    """Keras wraps a grouped convolution in a function that needs XLA, which TF Serving lacks by default."""
    functions = {function.signature.name: function for function in graph.library.function}
    for call in graph.node:
        if "_XlaMustCompile" in call.attr:
            del call.attr["_XlaMustCompile"]
            function = functions[call.attr["f"].func.name]
            function.attr.clear()
            # The old name would still find the old function.
            function.signature.name = call.attr["f"].func.name = f"{call.attr['f'].func.name}_plain"
            # Without oneDNN, the kernel for convolution + bias refuses groups.
            for node in function.node_def:
                node.attr[_UNFUSED].b = True
