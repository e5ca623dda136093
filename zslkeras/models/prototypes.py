"""Prototypes: kernel ridge regression from class vectors to class means."""

from typing import Any, Self

import numpy as np
import tensorflow as tf

from zslkeras.data.limits import MANY_CLASSES
from zslkeras.models.head import Inputs, pooled_features, unit
from zslkeras.models.hubs import HubCorrected, in_blocks, with_last
from zslkeras.models.low_rank import low_rank_ridge
from zslkeras.models.relevance import relevance
from zslkeras.models.scorer import Chosen, ClassNormaliser
from zslkeras.models.statistics import ClassStatistics, Whitening
from zslkeras.support.layers import clone, fixed_weight, keep_arguments, serializable
from zslkeras.support.sampling import evenly_spaced

_LANDMARKS = 2048


@serializable
class Prototypes(HubCorrected):
    """Scores an image by its cosine to each class's prototype, in a whitened feature space.

    Args:
        class_vectors: a row for each seen class.
        feature_width: the length of a pooled feature vector.
        kernel_width: `w` in the kernel `exp((cosine - 1) / w)` between class vectors.
        ridge: the regression's penalty.
        hub: how much a predicted prototype is marked down for lying near a seen one.
        prior: how many images a seen class's predicted prototype counts for, beside its real ones.
        power: see `ClassNormaliser`.
    """

    def __init__(
        self,
        class_vectors: np.ndarray,
        feature_width: int,
        kernel_width: float = 3.0,
        ridge: float = 0.03,
        hub: float = 0.15,
        prior: float = 0.0,
        power: float = 0.7,
        **kwargs: Any,
    ) -> None:
        super().__init__(class_vectors, hub, **kwargs)
        keep_arguments(self, locals())
        classes, values = np.shape(class_vectors)
        self.normaliser = ClassNormaliser(values, power, name="normaliser")
        self.whitening = Whitening(feature_width, classes, name="whitening")
        self.counts = fixed_weight(self, "counts", np.ones(classes))
        self.coefficients = fixed_weight(self, "coefficients", np.zeros((classes, feature_width)))
        self.left_out = fixed_weight(self, "left_out", np.zeros((classes, feature_width)))
        self.build()

    def adapt(
        self,
        statistics: ClassStatistics,
        shrinkage: float = 0.5,
        evenness: float = 0.25,
        freedom: float = 6.0,
    ) -> None:
        """Fit the model. `freedom` is how freely each value's weight is learnt; at 0 it is not."""
        self.normaliser.adapt(self.class_vectors, evenness)
        # With an image or two a class, what the table cannot predict is the best guide to what is noise.
        _, errors = self._solve(np.float32(statistics.means - statistics.means.mean(axis=0)))
        self.whitening.adapt(statistics, shrinkage, errors)
        if freedom:
            weights = relevance(
                self.normaliser(self.class_vectors), self.whitening.means.numpy(), self.kernel_width, freedom
            )
            self.normaliser.gain.assign(self.normaliser.gain.numpy() * weights)
        self.counts.assign(statistics.counts)
        self._regress()

    def _solve(self, means: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The regression's coefficients, and how far each mean is from what the other classes predict."""
        points = self.normaliser(self.class_vectors)
        if len(points) > MANY_CLASSES:
            return self._solve_through_landmarks(points, np.asarray(means))
        kernel = tf.cast(self._kernel(points, points), "float64")
        inverse = tf.linalg.inv(tf.linalg.set_diag(kernel, tf.linalg.diag_part(kernel) + self.ridge))
        coefficients = tf.cast(inverse @ tf.cast(means, "float64"), "float32")
        return coefficients, coefficients / tf.cast(tf.linalg.diag_part(inverse), "float32")[:, None]

    def _solve_through_landmarks(self, points: tf.Tensor, means: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
        landmarks, coefficients = evenly_spaced(np.arange(len(points)), _LANDMARKS), np.zeros_like(means)
        kernel = self._kernel(points, tf.gather(points, landmarks)).numpy()
        coefficients[landmarks], errors = low_rank_ridge(kernel, landmarks, means, self.ridge)
        return tf.constant(coefficients), tf.cast(errors, "float32")

    def _regress(self) -> None:
        means = self.whitening.means
        coefficients, errors = self._solve(means)
        # Each seen class as the others would predict it, which is how an unseen class is predicted.
        left_out = unit(means - errors)
        self.coefficients.assign(coefficients)
        self.left_out.assign(left_out)
        self.measure_nearness(left_out, means)

    def _kernel(self, points: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        return tf.exp((tf.matmul(points, others, transpose_b=True) - 1) / self.kernel_width)

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return with_last(self.whitening(pooled_features(inputs)), 1)

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        points, seen = self.normaliser(vectors), self.normaliser(self.class_vectors)
        predicted = in_blocks(lambda part: tf.matmul(self._kernel(part, seen), self.coefficients), points)
        return self.corrected(unit(predicted), self.whitening.means)

    def embed_seen_classes(self) -> tf.Tensor:
        trust = (self.counts / (self.counts + self.prior))[:, None]
        return with_last(unit(trust * self.whitening.means + (1 - trust) * self.left_out), 0)

    def choices(self) -> dict[str, tuple[float, ...]]:
        return {
            "prototypes.ridge": (0.03, 0.006, 0.15, 0.6),
            "prototypes.hub": (0.15, 0.0, 0.08, 0.25),
            "prototypes.prior": (0.0, 1.0, 3.0, 8.0),
        }

    def with_choices(self, chosen: Chosen) -> Self:
        ridge, hub, prior = (chosen[f"prototypes.{name}"] for name in ("ridge", "hub", "prior"))
        if (ridge, hub, prior) == (self.ridge, self.hub, self.prior):
            return self
        twin = clone(self, ridge=ridge, hub=hub, prior=prior)
        if ridge != self.ridge:
            twin._regress()
        return twin
