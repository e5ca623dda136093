"""The fitted model as one Keras graph, which validation, Python and serving all run."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zslkeras.encoders.encoder import Encoder, ImageEncoder
from zslkeras.gating.detector import Detector, no_evidence
from zslkeras.gating.gate import Gate
from zslkeras.gating.guard import Guard
from zslkeras.models.scorer import Scorer
from zslkeras.models.shift import Shift
from zslkeras.support.errors import InputError
from zslkeras.support.layers import fixed_weight, keep_arguments

type Outputs = dict[str, tf.Tensor]

NOVEL_BRANCH = "novel"


class Network(keras.Model):
    """From pixels, or ready features, to calibrated class probabilities.

    Args:
        novel_scorer: the SetNet paper's second network, which embeds the images that the hard gate calls unseen.
            It reads the encoder's branch `NOVEL_BRANCH`.
        scale: the size of the scorer's scores; embeddings are divided by it.
        detector: None for a model with too few seen classes to know what is usual of them.
        seen: for each class, whether it had training images.
    """

    def __init__(
        self,
        encoder: Encoder,
        scorer: Scorer,
        novel_scorer: Scorer | None,
        scale: float,
        detector: Detector | None,
        gate: Gate,
        seen: ArrayLike,
        class_embeddings: ArrayLike,
        guard: Guard | None = None,
        shift: Shift | None = None,
    ) -> None:
        super().__init__(name="zslkeras")
        self.seen = np.array(seen, bool)
        self.class_embeddings = fixed_weight(self, "class_embeddings", class_embeddings)
        keep_arguments(self, locals())
        self.built = True

    @property
    def reads(self) -> tuple[str, ...]:
        """The kinds of feature that `classify` needs."""
        novel = [f"{NOVEL_BRANCH}_{kind}" for kind in self.novel_scorer.reads] if self.novel_scorer else []
        return tuple(sorted({*self.scorer.reads, *(self.detector.reads if self.detector else ()), *novel}))

    @property
    def image_encoder(self) -> ImageEncoder:
        if not isinstance(self.encoder, ImageEncoder):
            raise InputError(
                "This model was fitted on ready features, so it cannot read images. Score features with "
                "`zslkeras evaluate MODEL --features FILE`, or `predict_features` in Python."
            )
        return self.encoder

    def call(self, inputs: tf.Tensor, training: bool = False) -> Outputs:
        return self.classify(self.encoder(inputs))

    def observe(self, features: Mapping[str, Any]) -> Outputs:
        """What does not depend on the classes: each image's "embedding", and the detector's evidence."""
        features = {kind: tf.cast(features[kind], "float32") for kind in self.reads}
        embedding = self.scorer.embed_images(features)
        observed = self.detector(features) if self.detector else no_evidence(tf.zeros_like(embedding[:, 0]))
        if self.novel_scorer:
            own = {kind: features[f"{NOVEL_BRANCH}_{kind}"] for kind in self.novel_scorer.reads}
            embedding = tf.where(
                observed["clearance"][:, None] < 0, self.novel_scorer.embed_images(own), embedding
            )
        if self.shift:
            observed["aligned"] = features["aligned"]
        return {**observed, "embedding": embedding / self.scale}

    def classify(self, features: Mapping[str, Any], new_embeddings: tf.Tensor | None = None) -> Outputs:
        """Score the classes, followed by any new unseen ones: `observe`, the "scores" and `Gate.decide`."""
        return self.decide(self.observe(features), new_embeddings)

    def decide(self, observed: Mapping[str, Any], new_embeddings: tf.Tensor | None = None) -> Outputs:
        """`classify`, from what `observe` gave."""
        embeddings, seen = tf.convert_to_tensor(self.class_embeddings), tf.constant(self.seen)
        if new_embeddings is not None:
            embeddings = tf.concat([embeddings, new_embeddings], axis=0)
            seen = tf.concat([seen, tf.zeros(tf.shape(new_embeddings)[:1], "bool")], axis=0)
        scores = tf.matmul(observed["embedding"], embeddings, transpose_b=True)
        if self.guard:
            added = [] if new_embeddings is None else [self.guard(new_embeddings)]
            scores -= tf.concat([self.guard.markdowns, *added], axis=0)
        # Its threshold was set on scores with no shift.
        unknown = self.gate.unknown(scores, seen, observed)
        if self.shift:
            scores += self.shift(observed["aligned"], classes=tf.size(seen))
        return {**observed, "scores": scores, "unknown": unknown, **self.gate.decide(scores, seen, observed)}
