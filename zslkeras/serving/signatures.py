"""What a SavedModel can be asked, built from the layers that Python predicts with."""

from collections.abc import Sequence

import tensorflow as tf

from zslkeras.data.task import ClassTable
from zslkeras.encoders.close_ups import over_whole_picture
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.readouts import Features
from zslkeras.models.fusion import attending
from zslkeras.models.setnet import SetNet
from zslkeras.network import NOVEL_BRANCH, Network, Outputs
from zslkeras.serving import class_vectors
from zslkeras.serving.graphs import FILES, PIXELS, Graph, finite, image_graphs, traced
from zslkeras.support.errors import InputError, unknown_choice

_TOP = 5
_PRECISIONS = ("float32", "bfloat16")


def build_signatures(network: Network, table: ClassTable, precision: str) -> dict[str, Graph]:
    if precision not in _PRECISIONS:
        raise unknown_choice("precision for a SavedModel", precision, _PRECISIONS)
    if isinstance(network.encoder, ImageEncoder):
        return _image_signatures(network, table, precision)
    if precision != "float32":
        raise InputError(f"A model fitted on ready features has no backbone to run in {precision}.")
    encoder = network.encoder
    source = tf.TensorSpec([None, encoder.width], "float32", "features")
    encode = traced(lambda vectors: encoder(finite(vectors, "features")), source)
    return _Answers(network, table, encode).signatures(source)


def _image_signatures(network: Network, table: ClassTable, precision: str) -> dict[str, Graph]:
    # Not the mixed policy, which would round every weight again for each request.
    encoder = network.encoder if precision == "float32" else network.encoder.copy(precision)
    reads = network.reads
    with_boxes, from_pixels = image_graphs(encoder, [*reads, "box"] if encoder.close_up else reads)
    from_files = traced(lambda images: _only(reads, with_boxes(images)), FILES)
    answers = _Answers(network, table, from_files)

    def from_features(features: Features) -> Outputs:
        return answers.best({kind: finite(values, kind) for kind, values in features.items()})

    signatures = {
        **answers.signatures(FILES),
        "pixels": traced(lambda images: answers.best(_only(reads, from_pixels(images))), PIXELS),
        "features": traced(from_features, answers.features),
        "extract": from_files,
    }
    if setnet := attending(network.scorer):
        signatures["attention"] = traced(lambda images: answers.attention(setnet, with_boxes(images)), FILES)
    return signatures


def _only(kinds: Sequence[str], features: Features) -> Features:
    return {kind: features[kind] for kind in kinds}


class _Answers:
    """The signatures' bodies. `encode` turns a request's images, or ready vectors, into features."""

    def __init__(self, network: Network, table: ClassTable, encode: Graph) -> None:
        self.network = network
        self.encode = encode
        self.table = table
        self.features = {k: tf.TensorSpec(v.shape, name=k) for k, v in encode.structured_outputs.items()}
        self.names = traced(lambda: tf.constant(self.table.names))
        self.classify = traced(lambda features: network.classify(features), self.features)
        self.best = traced(lambda features: self._top(self.classify(features), self.names()), self.features)

    def signatures(self, source: tf.TensorSpec) -> dict[str, Graph]:
        """Those that every model has."""
        names = tf.TensorSpec([None], "string", "class_names")
        width = len(class_vectors.value_names(self.table))
        vectors = tf.TensorSpec([None, width], "float32", "class_vectors")
        signatures = {
            "serving_default": traced(lambda inputs: self.best(self.encode(inputs)), source),
            "scores": traced(self.scores, source),
        }
        if width:
            signatures["new_classes"] = traced(
                lambda inputs, names, values: self.new_classes(inputs, names, values, None),
                source,
                names,
                vectors,
            )
        if self.table.words is not None:
            words = tf.TensorSpec([None, *self.table.words.shape[1:]], "float32", "word_vectors")
            signatures["new_named_classes"] = (
                traced(self.new_classes, source, names, vectors, words)
                if width
                else traced(
                    lambda inputs, names, words: self.new_classes(inputs, names, words[:, 0, :0], words),
                    source,
                    names,
                    words,
                )
            )
        return signatures

    def scores(self, inputs: tf.Tensor) -> Outputs:
        outputs = self.classify(self.encode(inputs))
        return {
            **{name: outputs[name] for name in ("scores", "probabilities", "p_unseen", "unknown")},
            # Repeated for each image: the server's row format wants one first dimension on every output.
            "classes": tf.tile(self.names()[None], [tf.shape(inputs)[0], 1]),
        }

    def new_classes(
        self, inputs: tf.Tensor, names: tf.Tensor, values: tf.Tensor, words: tf.Tensor | None
    ) -> Outputs:
        every_name = tf.concat([self.names(), names], axis=0)
        for name, given in (("word_vectors", words), ("class_vectors", values)):
            if given is not None:
                tf.Assert(
                    tf.size(names) == tf.shape(given)[0], [f"Give one of {name} for each of class_names."]
                )
        tf.Assert(
            tf.size(tf.unique(every_name).y) == tf.size(every_name),
            ["class_names must differ from each other and from the model's classes."],
        )
        vectors = finite(class_vectors.scaled(self.table, values), "class_vectors")
        embeddings = self.network.scorer.embed_described(
            vectors, None if words is None else finite(words, "word_vectors")
        )
        best = self._top(self.network.classify(self.encode(inputs), embeddings), every_name)
        # A batching server joins callers' classes into one list, which no graph can tell from one caller's.
        # It cannot divide a scalar among them, so with this it fails their calls and mixes no answers.
        return {**best, "class_count": tf.size(every_name)}

    def attention(self, setnet: SetNet, features: Features) -> Outputs:
        outputs = self.classify(_only(self.network.reads, features))
        maps = setnet.attention(features)
        if self.network.novel_scorer and (twin := attending(self.network.novel_scorer)):
            novel = twin.attention(features[f"{NOVEL_BRANCH}_map"])
            maps = tf.where(outputs["clearance"][:, None, None] < 0, novel, maps)
        return {**self._top(outputs, self.names()), "attention": over_whole_picture(maps, features)}

    def _top(self, outputs: Outputs, names: tf.Tensor) -> Outputs:
        order = tf.math.top_k(outputs["logits"], tf.minimum(_TOP, tf.shape(names)[0])).indices
        return {
            "classes": tf.gather(names, order),
            "probabilities": tf.gather(outputs["probabilities"], order, batch_dims=1),
            "p_unseen": outputs["p_unseen"],
            "unknown": outputs["unknown"],
        }
