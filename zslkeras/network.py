"""The fitted model as one Keras graph. This is what model.keras holds, and what Python and serving both run."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.data.task import ClassTable
from zslkeras.encoders.encoder import Encoder
from zslkeras.evaluation.evidence import ABSENT
from zslkeras.gating.calibration import Calibration
from zslkeras.models.heads import Heads
from zslkeras.storage.manifest import FORMAT_VERSION
from zslkeras.support.layers import FlatConfig, fixed_weight, serializable

Outputs = dict[str, tf.Tensor]

# Odds beyond this are certainty in float32, and larger ones would swamp the order within a side.
_MOST_LOG_ODDS = 50.0


@serializable
class ZeroShotNetwork(FlatConfig, keras.Model):
    """From pixels (or ready features) to calibrated class probabilities. Build one with `assemble`."""

    def __init__(
        self,
        encoder: Encoder,
        heads: Heads,
        class_vectors: np.ndarray,
        class_embeddings: np.ndarray,
        description: str,
        format_version: int = FORMAT_VERSION,
        **kwargs: Any,
    ) -> None:
        """`description` is JSON text, so that Keras never takes users' words for objects of its own."""
        super().__init__(**kwargs)
        self.encoder = encoder
        self.heads = heads
        self.class_vectors = fixed_weight(self, class_vectors)
        self.class_embeddings = fixed_weight(self, class_embeddings)
        self.description = description
        self.format_version = format_version
        described = json.loads(description)
        self.seen = np.array(described["seen"], bool)
        self.calibration = Calibration(**described["calibration"])
        self.built = True

    @classmethod
    def assemble(
        cls,
        encoder: Encoder,
        heads: Heads,
        classes: ClassTable,
        seen: np.ndarray,
        class_embeddings: np.ndarray,
        calibration: Calibration,
        provenance: Mapping[str, Any],
    ) -> ZeroShotNetwork:
        described = {
            "names": classes.names,
            "columns": classes.columns,
            "encoding": classes.encoding,
            "seen": seen.tolist(),
            "calibration": asdict(calibration),
            "provenance": provenance,
        }
        return cls(encoder, heads, classes.vectors, class_embeddings, json.dumps(described), name="zslkeras")

    def class_table(self) -> ClassTable:
        described = json.loads(self.description)
        vectors = self.class_vectors.numpy()
        return ClassTable(
            tuple(described["names"]), vectors, tuple(described["columns"]), described["encoding"]
        )

    def provenance(self) -> dict[str, Any]:
        """How the model was fitted."""
        return json.loads(self.description)["provenance"]

    def call(self, inputs: tf.Tensor, training: bool = False) -> Outputs:
        return self.classify(self.encoder(inputs))

    def classify(self, features: Mapping[str, tf.Tensor], new_embeddings: tf.Tensor | None = None) -> Outputs:
        """Score and gate the table's classes, followed by any new unseen ones.

        The result has "scores" (before the gate), "logits", "probabilities", "p_unseen" and "unknown", beside
        all that `Heads` gives.
        """
        observed = self.heads(features)
        embeddings, seen = tf.convert_to_tensor(self.class_embeddings), tf.constant(self.seen)
        if new_embeddings is not None:
            embeddings = tf.concat([embeddings, new_embeddings], axis=0)
            seen = tf.concat([seen, tf.zeros(tf.shape(new_embeddings)[:1], "bool")], axis=0)
        scores = tf.matmul(observed["embedding"], embeddings, transpose_b=True)

        best_seen, best_unseen = (
            tf.reduce_max(tf.where(side, scores, ABSENT), 1, True) for side in (seen, ~seen)
        )
        crowding = tf.reduce_sum(tf.cast(~seen, "float32")) / int(self.seen.sum())
        margin = self.calibration.crowded(crowding, keras.ops).margin(
            (best_seen - best_unseen)[:, 0], observed["signals"], observed["clearance"]
        )
        among_seen, among_unseen, between = self.calibration.temperatures
        odds = tf.clip_by_value(margin / between, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)[:, None]
        logits = tf.where(
            seen,
            (scores - best_seen) / among_seen + tf.minimum(odds, 0),
            (scores - best_unseen) / among_unseen - tf.maximum(odds, 0),
        )
        probabilities = tf.nn.softmax(logits)
        return {
            **observed,
            "scores": scores,
            "logits": logits,
            "probabilities": probabilities,
            "p_unseen": tf.minimum(tf.reduce_sum(tf.where(seen, 0.0, probabilities), axis=1), 1.0),
            "unknown": observed["familiarity"] < self.calibration.unknown_below,
        }
