"""The one interface behind which every method sits."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.data.task import ClassTable
from zslkeras.models.head import Head, Inputs, unit
from zslkeras.support.layers import FlatConfig, fixed_weight, serializable

type Chosen = Mapping[str, float]

# A description counts for as much as this many photos when a few photos refine a class.
_DESCRIPTION_WORTH = 5.0


class Scorer(Head):
    """Embeds images and classes so that a class's score for an image is the dot product of the two.

    Whatever normalises is frozen at fit, so that adding a class changes no other class's score.
    """

    cosine: bool = True
    """Whether scores keep their scale from one fit to the next. If not, each fit measures it."""
    learns_from_class_vectors: bool = False
    """Whether training reads the unseen classes' vectors, so that a class added later is at a loss."""

    def __init__(self, class_vectors: np.ndarray, terms: Sequence[str] = (), **kwargs: Any) -> None:
        """`class_vectors` has a row for each seen class, in the order of the labels."""
        super().__init__(terms, **kwargs)
        if np.ndim(class_vectors) != 2:
            raise ValueError(
                f"`class_vectors` must be [classes, values]. Received: shape {np.shape(class_vectors)}."
            )
        self.class_vectors = fixed_weight(self, "class_vectors", class_vectors)

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        raise NotImplementedError

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        """Embed classes from their vectors alone."""
        raise NotImplementedError

    def embed_described(self, vectors: tf.Tensor, words: tf.Tensor | None) -> tf.Tensor:
        """Embed classes from their vectors and, for a scorer that reads them, their `ClassTable.words`."""
        return self.embed_classes(vectors)

    def embed_seen_classes(self) -> tf.Tensor:
        return self.embed_classes(self.class_vectors)

    def embed_table(self, table: ClassTable, seen: np.ndarray) -> np.ndarray:
        """Embed a class table whose `seen` rows are the scorer's own classes, in its order."""
        known = self.embed_seen_classes().numpy()
        embeddings, unseen = (
            np.empty((len(table), known.shape[1]), "float32"),
            table.take(np.flatnonzero(~seen)),
        )
        embeddings[seen] = known
        embeddings[~seen] = self.embed_described(tf.constant(unseen.vectors), unseen.words).numpy()
        return embeddings

    def refine_classes(self, embeddings: tf.Tensor, image_means: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
        """Move class embeddings toward the mean embeddings of a few photos of each.

        The blend is left shorter than unit length: a class that the gate still favours as unseen would
        otherwise take the images of its neighbours.
        """
        trust = (photos / (photos + _DESCRIPTION_WORTH))[:, None]
        lengths = tf.norm(embeddings, axis=1, keepdims=True)
        return (1 - trust) * embeddings + trust * lengths * unit(image_means)

    def choices(self) -> dict[str, tuple[float, ...]]:
        """Settings that change class embeddings only and need no training: candidates, the default first."""
        return {}

    def with_choices(self, chosen: Chosen) -> Scorer:
        """A scorer with these values for its `choices`. This one is left as it is."""
        return self

    def call(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        """The scores of the seen classes."""
        return tf.matmul(self.embed_images(inputs, training), self.embed_seen_classes(), transpose_b=True)

    def score(self, inputs: Inputs, vectors: np.ndarray) -> tf.Tensor:
        """The scores of any classes, given their vectors."""
        return tf.matmul(self.embed_images(inputs), self.embed_classes(vectors), transpose_b=True)


@serializable
class ClassNormaliser(FlatConfig, keras.Layer):
    """Class vectors at unit length, centred on the seen classes, with large and small values evened out.

    Values are first raised to `power`, keeping their sign. Below 1, a faint trait counts for more.
    """

    def __init__(self, width: int, power: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.power = power
        self.centre = fixed_weight(self, "centre", np.zeros(width))
        self.gain = fixed_weight(self, "gain", np.ones(width))

    def adapt(self, vectors: np.ndarray, evenness: float) -> None:
        """Divide each value by its deviation to the power `evenness`."""
        vectors = self._compressed(vectors).numpy()
        deviation = vectors.std(axis=0)
        self.centre.assign(vectors.mean(axis=0))
        self.gain.assign((deviation + 0.05 * deviation.mean() + 1e-8) ** -evenness)

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        return unit((self._compressed(vectors) - self.centre) * self.gain)

    def _compressed(self, vectors: tf.Tensor) -> tf.Tensor:
        vectors = unit(tf.cast(vectors, "float32"))
        # The curve is straight near zero, where a power would be infinitely steep.
        return unit(vectors * (vectors * vectors + 0.01 / self.width) ** ((self.power - 1) / 2))
