"""Encoders: whatever turns a model's input into the features its heads read.

Features are a dict: "pooled" `[images, width]` and, from images, "map" `[images, positions, width]`. If they
were read from close-ups, "box" says where each was.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.config.backbones import Backbone
from zslkeras.encoders import close_ups, decoding
from zslkeras.encoders.blocks import Shape, TransformerBlock
from zslkeras.encoders.readouts import Features
from zslkeras.support.layers import FlatConfig, keep_arguments, serializable

PARTNER = "partner"
"""The branch of a second backbone, whose pooled vector joins the first one's."""


def paired(first: tf.Tensor, second: tf.Tensor, weight: float) -> tf.Tensor:
    """Side by side, the first at unit length and the second at `weight`."""
    first, second = (tf.math.l2_normalize(tf.cast(each, "float32"), axis=1) for each in (first, second))
    return tf.concat([first, weight * second], axis=1)


@serializable
class ReadyFeatures(FlatConfig, keras.Layer):
    """The encoder of a model fitted on vectors made elsewhere."""

    def __init__(self, width: int, root: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.root = root

    def call(self, vectors: tf.Tensor) -> Features:
        return {"pooled": tf.sqrt(tf.nn.relu(vectors)) if self.root else vectors}


@serializable
class ImageEncoder(FlatConfig, keras.Model):
    """A backbone with its preprocessing: pixels from 0 to 255 in, features out.

    `depth` is how many of the last blocks the readout pools; at 0 it takes the backbone's own output.
    `branches` are separately tuned twins. Each adds its features under its own name, as "name_pooled".
    With `close_up`, the blocks read only the part of each picture in which a first glance finds the subject.
    """

    def __init__(
        self,
        backbone: str,
        blocks: list[keras.Layer],
        readout: keras.Layer,
        depth: int,
        size: int,
        interpolation: str,
        mean: Sequence[float],
        deviation: Sequence[float],
        crop: float = 1.0,
        branches: Mapping[str, ImageEncoder] | None = None,
        close_up: bool = False,
        partner_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        keep_arguments(self, locals())
        self.branches = dict(branches or {})
        self._shapes: list[Shape] = [(None, size, size, 3)]
        for layer in (*self.blocks, readout):
            if not layer.built:
                layer.build(self._shapes[-1])
            if layer is not readout:
                self._shapes.append(layer.compute_output_shape(self._shapes[-1]))
        self.built = True

    @property
    def pixel_side(self) -> int:
        """The side of the pixels that `call` takes. A close-up is cut from more detail than the blocks read."""
        return 2 * self.size if self.takes_close_ups else self.size

    @property
    def takes_close_ups(self) -> bool:
        """Whether it or its partner does."""
        return any(each.close_up for each in (self, *self.branches.values()))

    @property
    def glance_side(self) -> int:
        return close_ups.glance_side(self.size, self.blocks[0].patch)

    def output_shapes(self, stop: int | None = None) -> dict[str, Shape]:
        """The shape of each kind of feature of one image or, given `stop`, of the "input" of that block."""
        if stop is not None:
            return {"input": tuple(self._shapes[stop][1:])}
        features = self.readout(tf.zeros((1, *self._shapes[-1][1:])))
        prefixes = ["", *(f"{name}_" for name in self.branches if name != PARTNER)]
        shapes = {prefix + kind: tuple(x.shape[1:]) for prefix in prefixes for kind, x in features.items()}
        if partner := self.branches.get(PARTNER):
            shapes["pooled"] = (shapes["pooled"][0] + partner.output_shapes()["pooled"][0],)
        return {**shapes, "box": (2, 2)} if self.close_up else shapes

    def decode(self, contents: tf.Tensor) -> tf.Tensor:
        """One encoded file to the uint8 pixels that `call` takes."""
        return decoding.decode(contents, self.pixel_side, self.interpolation, self.crop)

    def resize(self, pixels: tf.Tensor) -> tf.Tensor:
        return decoding.resize(pixels, self.pixel_side, self.interpolation, self.crop)

    def call(self, pixels: tf.Tensor, training: bool = False) -> Features:
        features = self._own_features(tf.cast(pixels, "float32"), training)
        if partner := self.branches.get(PARTNER):
            features["pooled"] = paired(features["pooled"], partner(pixels)["pooled"], self.partner_weight)
        return features

    def _own_features(self, pixels: tf.Tensor, training: bool) -> Features:
        if not self.takes_close_ups:
            return self.run_from(0, pixels, training)
        if not self.close_up:
            return self.run_from(0, close_ups.resample(pixels, close_ups.WHOLE, self.size), training)
        boxes = self.find_subject(close_ups.resample(pixels, close_ups.WHOLE, self.glance_side))
        return {**self.run_from(0, close_ups.resample(pixels, boxes, self.size), training), "box": boxes}

    def find_subject(self, pixels: tf.Tensor) -> tf.Tensor:
        """A box for each picture, given at `glance_side`."""
        return close_ups.find_subject(self.blocks, self.run_until(0, pixels))

    def run_until(self, stop: int, pixels: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The input of block `stop`."""
        return self._run(0, stop, pixels, training)

    def run_from(self, start: int, inputs: tf.Tensor, training: bool = False) -> Features:
        """Features from the input of block `start`; block 0 takes pixels. A partner has no part in them."""
        stop = len(self.blocks) - self.depth
        values = self._run(start, stop, inputs, training)
        features = self.readout.pool(values, self.blocks[stop:]) if self.depth else self.readout(values)
        for name, branch in self.branches.items():
            if name != PARTNER:
                own = branch.run_from(start, inputs, training)
                features |= {f"{name}_{kind}": values for kind, values in own.items()}
        return features

    def _run(self, start: int, stop: int, values: tf.Tensor, training: bool) -> tf.Tensor:
        values = tf.cast(values, "float32")
        if start == 0:
            values = (values - 255 * tf.constant(self.mean)) * (1 / (255 * tf.constant(self.deviation)))
        for index in range(start, stop):
            values = self.blocks[index](values, training=training)
        return tf.cast(values, "float32")

    def unused_layers(self) -> list[keras.Layer]:
        """The end of a transformer, which a readout that pools its last blocks does not run."""
        last = self.blocks[-1]
        skips_end = self.depth and isinstance(last, TransformerBlock)
        return [last.expand, last.contract, self.readout] if skips_end else []

    def copy(self, policy: str = "float32") -> ImageEncoder:
        """A twin with weights of its own, whose blocks compute under a Keras dtype policy."""
        config = self.get_config()
        for block in config["blocks"]:
            block["config"]["dtype"] = policy
        twin = ImageEncoder.from_config(config)
        twin.set_weights(self.get_weights())
        return twin

    def identity(self, stop: int | None = None) -> dict[str, Any]:
        """Everything about this encoder that changes its features, or the input of block `stop`."""
        weights, readout = hashlib.sha256(), self.readout
        for layer in [self] if stop is None else self.blocks[:stop]:
            for weight in layer.weights:
                # Unlike `get_weights`, this copies nothing on a CPU.
                weights.update(np.ascontiguousarray(tf.convert_to_tensor(weight)).data)
        preprocessing = ("backbone", "size", "interpolation", "mean", "deviation", "crop", "close_up")
        partner = self.branches.get(PARTNER)
        return {
            **{name: getattr(self, name) for name in preprocessing},
            **({PARTNER: [self.partner_weight, partner.close_up]} if partner else {}),
            "weights": weights.hexdigest(),
            "decoder": decoding.VERSION,
            "layer": [readout.grid, readout.root, self.depth] if stop is None else stop,
        }


def plain_encoder(backbone: Backbone, blocks: list[keras.Layer], readout: keras.Layer) -> ImageEncoder:
    """An encoder that gives the backbone's own output for whole pictures."""
    preprocessing = (backbone.size, backbone.interpolation, backbone.mean, backbone.deviation)
    return ImageEncoder(backbone.name, blocks, readout, 0, *preprocessing)


Encoder = ImageEncoder | ReadyFeatures
