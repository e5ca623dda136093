"""Training a head together with the last blocks of its backbone."""

from typing import Any

import keras
import tensorflow as tf

from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.models.head import Head, Terms, descend
from zslkeras.support.layers import keep_arguments


class EndToEnd(Head):
    """Trains `head` and the blocks of `encoder` from `start` on, given batches of that block's input.

    At `start` 0 the inputs are pixels, and each is cropped at random to between `zoom[0]` and `zoom[1]` of its
    side and, if `mirror`, flipped at random.
    """

    reads = ("input",)

    def __init__(
        self,
        encoder: ImageEncoder,
        head: Head,
        start: int,
        zoom: tuple[float, float],
        mirror: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__([tracker.name for tracker in head.trackers], **kwargs)
        keep_arguments(self, locals())
        for layer in (*encoder.blocks[:start], *encoder.unused_layers()):
            layer.trainable = False
        self.seeds = keras.random.SeedGenerator()
        self.build()

    def compile(self, optimizer: Any = "auto", backbone_optimizer: Any = None, **kwargs: Any) -> None:
        super().compile(optimizer, **kwargs)
        self.backbone_optimizer = backbone_optimizer or keras.optimizers.AdamW(1e-5)
        self.backbone_optimizer.build(self.encoder.trainable_variables)

    def optimized_variables(self) -> list[keras.Variable]:
        return self.head.trainable_variables

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return [self.optimizer, self.backbone_optimizer]

    def augment(self, pixels: tf.Tensor) -> tf.Tensor:
        count = tf.shape(pixels)[0]
        side, top, left, coin = tf.unstack(keras.random.uniform((4, count), seed=self.seeds))
        side = self.zoom[0] + side * (self.zoom[1] - self.zoom[0])
        top, left = top * (1 - side), left * (1 - side)
        flipped = tf.cast(coin < 0.5, "float32") * side * float(self.mirror)
        # A box whose right edge lies left of its left edge is read mirrored.
        boxes = tf.stack([top, left + flipped, top + side, left + side - flipped], axis=1)
        return tf.image.crop_and_resize(pixels, boxes, tf.range(count), (self.encoder.size,) * 2)

    def call(self, inputs: dict[str, tf.Tensor], training: bool = False) -> tf.Tensor:
        return self.head(self.encoder.run_from(self.start, inputs["input"], training), training=training)

    def train_step(self, data: tuple[dict[str, tf.Tensor], tf.Tensor]) -> Terms:
        inputs, labels = data[0]["input"], data[1]
        if self.start == 0:
            inputs = self.augment(inputs)
        with tf.GradientTape() as tape:
            features = self.encoder.run_from(self.start, inputs, training=True)
            terms = self.head.loss_terms(features, labels, training=True)
        descend(
            tape,
            terms["loss"],
            (self.optimizer, self.head.trainable_variables),
            (self.backbone_optimizer, self.encoder.trainable_variables),
        )
        return self.track(terms)
