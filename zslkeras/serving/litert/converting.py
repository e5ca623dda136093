"""Converting a network, whatever layers it holds."""

import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

from zslkeras.data.task import ClassTable
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.extraction.backbones import backbones_of, joined_features, reader_of, store_of
from zslkeras.extraction.litert import Graph, cached_path
from zslkeras.extraction.runtimes import conversion_name, convert, converted_backbone
from zslkeras.network import Network, Outputs
from zslkeras.predictor import ANSWERS
from zslkeras.serving.litert.converted import CachedBackbone, Converted, Description, Index
from zslkeras.support.errors import InputError, unknown_choice

PRECISIONS = ("int8", "float32")


class NotConvertibleError(InputError):
    pass


def answers(network: Network, features: Outputs) -> Outputs:
    """From the features of its backbones."""
    features = joined_features(network.encoder, features)
    outputs = network.classify(features) | {"pooled": features["pooled"]}
    return {name: outputs[name] for name in ANSWERS}


def backbones_are_converted(encoder: ImageEncoder, precision: str) -> bool:
    return all(
        cached_path(conversion_name(own, precision)).exists() for own in backbones_of(encoder).values()
    )


def convert_network(network: Network, table: ClassTable, precision: str) -> Converted:
    if precision not in PRECISIONS:
        raise unknown_choice("precision for LiteRT", precision, PRECISIONS)
    encoder = network.encoder
    if precision != "float32" and not isinstance(encoder, ImageEncoder):
        raise InputError(f"A model fitted on ready features has no backbone to run in {precision}.")
    backbones = backbones_of(encoder) if isinstance(encoder, ImageEncoder) else {}
    try:
        head = convert(_traced_head(network), "float32")
        graphs = {prefix: converted_backbone(own, precision) for prefix, own in backbones.items()}
        # An op that has no kernel for its types shows only now.
        Graph(head)
    except (ConverterError, RuntimeError) as error:
        raise NotConvertibleError(
            "This model uses operations that LiteRT lacks. Export it as a SavedModel."
        ) from error
    stores = {prefix: store_of(own, precision) for prefix, own in backbones.items()}
    index = Index(
        description=Description(
            classes=table.names,
            seen=network.seen.tolist(),
            precision=precision,
            inputs=dict(reader_of(backbones, precision).framings),
        ),
        backbones={
            prefix: CachedBackbone(
                conversion=conversion_name(backbones[prefix], precision), recipe=own.recipe, layout=own.layout
            )
            for prefix, own in stores.items()
        },
    )
    return Converted(index, graphs, head)


def _traced_head(network: Network) -> tf.types.experimental.ConcreteFunction:
    encoder = network.encoder
    if isinstance(encoder, ImageEncoder):
        shapes = {
            prefix + kind: shape
            for prefix, own in backbones_of(encoder).items()
            for kind, shape in own.output_shapes().items()
            if kind == "pooled" or prefix + kind in network.reads
        }
    else:
        shapes = {"features": (encoder.width,)}

    def head(**inputs: tf.Tensor) -> Outputs:
        return answers(network, encoder(inputs["features"]) if "features" in inputs else inputs)

    specs = {name: tf.TensorSpec((1, *shape), "float32", name) for name, shape in shapes.items()}
    return tf.function(head, autograph=False).get_concrete_function(**specs)
