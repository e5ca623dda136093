"""Learning how much each value of the class vectors says about how a class looks."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize

from zslkeras.models.head import unit
from zslkeras.support.sampling import evenly_spaced

# The cost grows with the cube of the classes, and this many are enough to learn from.
_MOST_CLASSES = 400
_STEPS = 15
_WIDEST_LOG = 3.0
_USUAL_NOISE = 0.03
_NOISE_PENALTY = 0.03


def relevance(
    vectors: tf.Tensor, means: tf.Tensor, kernel: Callable[[tf.Tensor], tf.Tensor], freedom: float
) -> np.ndarray:
    """A weight for each column of `vectors`: those under which a Gaussian process best explains the class `means`.

    `kernel` maps cosines to covariances. The squared logarithms of the weights are penalised by `1 / freedom`.
    The noise is learnt with them, or a table that explains little would be bent to fit.
    """
    rows = evenly_spaced(np.arange(means.shape[0]), _MOST_CLASSES)
    vectors, means = (tf.cast(tf.gather(values, rows), "float64") for values in (vectors, means))
    likeness, identity = tf.matmul(means, means, transpose_b=True), tf.eye(len(rows), dtype="float64")

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = tf.constant(point)
        with tf.GradientTape() as tape:
            tape.watch(logs)
            noise, weights = logs[0], logs[1:]
            weighted = unit(vectors * tf.exp(weights))
            covariance = kernel(tf.matmul(weighted, weighted, transpose_b=True))
            covariance += _USUAL_NOISE * tf.exp(noise) * identity
            misfit = tf.reduce_sum(tf.linalg.inv(covariance) * likeness) + 1e-12
            # The negative log marginal likelihood, with the covariance's scale at its best value.
            loss = len(rows) * tf.math.log(misfit) + tf.linalg.slogdet(covariance)[1]
            loss += tf.reduce_sum(weights * weights) / freedom + _NOISE_PENALTY * noise * noise
        return float(loss), tape.gradient(loss, logs).numpy()

    start = np.zeros(1 + vectors.shape[1])
    bounds = [(-_WIDEST_LOG, _WIDEST_LOG)] * len(start)
    return np.exp(
        minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": _STEPS}).x[1:]
    )
