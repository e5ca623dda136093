"""Two scorers as one."""

from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.models.head import Inputs
from zslkeras.models.scorer import Chosen, Scorer
from zslkeras.support.layers import keep_arguments, serializable


@serializable
class Ensemble(Scorer):
    """Scores with `weight` times the `trained` scorer plus `1 - weight` times the `closed_form` one."""

    def __init__(self, trained: Scorer, closed_form: Scorer, weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(np.zeros((0, 0)), **kwargs)
        keep_arguments(self, locals())
        self.reads = tuple(sorted({*trained.reads, *closed_form.reads}))
        self.cosine = trained.cosine and closed_form.cosine
        self.learns_from_class_vectors = trained.learns_from_class_vectors
        self.build()

    def _join(self, trained: tf.Tensor, closed_form: tf.Tensor) -> tf.Tensor:
        return tf.concat([self.weight * trained, (1 - self.weight) * closed_form], axis=1)

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return tf.concat([self.trained.embed_images(inputs), self.closed_form.embed_images(inputs)], axis=1)

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        return self._join(self.trained.embed_classes(vectors), self.closed_form.embed_classes(vectors))

    def embed_seen_classes(self) -> tf.Tensor:
        return self._join(self.trained.embed_seen_classes(), self.closed_form.embed_seen_classes())

    def refine_classes(self, embeddings: tf.Tensor, image_means: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
        edge = self.trained.embed_seen_classes().shape[1]
        parts = ((self.trained, slice(edge)), (self.closed_form, slice(edge, None)))
        return tf.concat(
            [m.refine_classes(embeddings[:, at], image_means[:, at], photos) for m, at in parts], 1
        )

    def choices(self) -> dict[str, tuple[float, ...]]:
        own = {"ensemble.weight": (0.3, 0.1, 0.55, 0.8)}
        return {**own, **self.trained.choices(), **self.closed_form.choices()}

    def with_choices(self, chosen: Chosen) -> Ensemble:
        parts = (self.trained.with_choices(chosen), self.closed_form.with_choices(chosen))
        return Ensemble(*parts, chosen["ensemble.weight"])
