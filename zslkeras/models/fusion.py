"""Fusion: what a text encoder makes of the classes, added to what a scorer learnt from photos."""

from typing import Self

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zslkeras.models.ensemble import Ensemble
from zslkeras.models.head import Inputs, unit
from zslkeras.models.hubs import with_last
from zslkeras.models.scorer import Chosen, Scorer
from zslkeras.models.setnet import SetNet
from zslkeras.models.word_layers import Joiner, NameAdapter, WordGuesser
from zslkeras.support.layers import fixed_weight, keep_arguments, replaced


class Fusion(Scorer):
    """Scores with the sum of what a scorer `learnt` from photos and the image's cosine to each class's words.

    Args:
        class_words: the seen classes' `ClassTable.words`.
        learnt: a scorer whose class vectors are those of `joiner`.
        scale: the size of its scores, by which they are divided.
        names: the weight of the cosine to the words.
        phrases: the share of that which goes to the row in words, and not to the name.
        transfer: the weight of `learnt` for a class of which it has no photo.
    """

    def __init__(
        self,
        class_words: ArrayLike,
        learnt: Scorer,
        joiner: Joiner,
        adapter: NameAdapter,
        guesser: WordGuesser,
        scale: float,
        names: float,
        phrases: float,
        transfer: float,
    ) -> None:
        super().__init__(np.zeros((0, 0)))
        self.class_words = fixed_weight(self, "class_words", class_words)
        keep_arguments(self, locals())
        self.reads = tuple(sorted({*learnt.reads, "aligned"}))
        self.learns_from_class_vectors = learnt.learns_from_class_vectors
        self.build()

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        aligned = with_last(unit(tf.cast(inputs["aligned"], "float32")), 1)
        return tf.concat([self.learnt.embed_images(inputs) / self.scale, aligned], axis=1)

    def embed_words(self, words: tf.Tensor) -> tf.Tensor:
        return self.adapter(words, weight=self.names, phrases=self.phrases)

    def embed_seen_classes(self) -> tf.Tensor:
        return tf.concat([self.learnt.embed_seen_classes(), self.embed_words(self.class_words.value)], axis=1)

    def embed_described(self, vectors: tf.Tensor, words: tf.Tensor | None) -> tf.Tensor:
        if words is None:
            return self.embed_classes(vectors)
        learnt = self.learnt.embed_classes(self.joiner(vectors, words))
        return tf.concat([self.transfer * learnt, self.embed_words(words)], axis=1)

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        """With no words of their own, classes get those that their rows suggest."""
        embeddings = self.embed_described(vectors, self.guesser(self.joiner.rows(vectors)))
        offsets = embeddings[:, -1:] + self.names * self.guesser.allowance
        return tf.concat([embeddings[:, :-1], offsets], axis=1)

    def refine_classes(self, embeddings: tf.Tensor, image_means: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
        edge = -1 - self.class_words.shape[2]
        refined = self.learnt.refine_classes(embeddings[:, :edge], image_means[:, :edge] * self.scale, photos)
        return tf.concat([refined, embeddings[:, edge:]], axis=1)

    def choices(self) -> dict[str, tuple[float, ...]]:
        own = {
            "fusion.names": (self.names, self.names / 2, self.names * 2),
            "fusion.phrases": (self.phrases, self.phrases / 3, (1 + self.phrases) / 2),
            "fusion.transfer": (self.transfer, self.transfer / 2, 1.0),
        }
        return own | self.learnt.choices()

    def with_choices(self, chosen: Chosen) -> Self:
        own = {name: chosen[f"fusion.{name}"] for name in ("names", "phrases", "transfer")}
        return replaced(self, learnt=self.learnt.with_choices(chosen), **own)


def attending(scorer: Scorer) -> SetNet | None:
    """The part of a scorer that has attention maps, if any has."""
    part = scorer.learnt if isinstance(scorer, Fusion) else scorer
    part = part.trained if isinstance(part, Ensemble) else part
    return part if isinstance(part, SetNet) and part.maps else None
