"""Everything that one stage of training fits on features."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.gating.detector import Detector
from zslkeras.models.scorer import Scorer
from zslkeras.support.layers import FlatConfig, serializable

NOVEL_BRANCH = "novel"


@serializable
class Heads(FlatConfig, keras.Layer):
    """A scorer and a detector. Calling it gives each image's "embedding" and the detector's evidence.

    Args:
        scale: the size of the scorer's scores; embeddings are divided by it.
        threshold: theta, the standardised d below which the hard gate calls an image unseen.
        novel_scorer: the SetNet paper's second network, which embeds the images below `threshold`.
    """

    def __init__(
        self,
        scorer: Scorer,
        detector: Detector,
        scale: float = 1.0,
        threshold: float = 0.0,
        novel_scorer: Scorer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scorer = scorer
        self.detector = detector
        self.scale = scale
        self.threshold = threshold
        self.novel_scorer = novel_scorer
        self.built = True

    @property
    def reads(self) -> tuple[str, ...]:
        novel = [f"{NOVEL_BRANCH}_{kind}" for kind in self.novel_scorer.reads] if self.novel_scorer else []
        return tuple(sorted({*self.scorer.reads, *self.detector.reads, *novel}))

    def call(self, features: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        observed = dict(self.detector(features))
        observed["clearance"] = observed["signals"][:, 0] - self.threshold
        embedding = self.scorer.embed_images(features)
        if self.novel_scorer:
            own = {kind: features[f"{NOVEL_BRANCH}_{kind}"] for kind in self.novel_scorer.reads}
            embedding = tf.where(
                observed["clearance"][:, None] < 0, self.novel_scorer.embed_images(own), embedding
            )
        return {**observed, "embedding": embedding / self.scale}

    def embed_table(self, vectors: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Embed a class table whose `seen` rows are the scorer's own classes, in its order."""
        known = self.scorer.embed_seen_classes().numpy()
        embeddings = np.empty((len(vectors), known.shape[1]), "float32")
        embeddings[seen] = known
        embeddings[~seen] = self.scorer.embed_classes(tf.constant(vectors[~seen])).numpy()
        return embeddings
