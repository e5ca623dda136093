"""Learning how much each value of the class vectors says about how a class looks."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from zslkeras.support.sampling import evenly_spaced

# The cost grows with the cube of the classes, and this many are enough to learn from.
_MOST_CLASSES = 400
_STEPS = 15
_WIDEST_LOG = 3.0
_USUAL_NOISE = 0.03
_NOISE_PENALTY = 0.03


def relevance(vectors: ArrayLike, means: ArrayLike, kernel_width: float, freedom: float) -> np.ndarray:
    """A weight for each column of `vectors`: those under which a Gaussian process best explains the class `means`.

    Its kernel is the prototypes'. The squared logarithms of the weights are penalised by `1 / freedom`.
    The noise is learnt with them, or a table that explains little would be bent to fit.
    """
    rows = evenly_spaced(np.arange(np.shape(means)[0]), _MOST_CLASSES)
    table, looks = (np.asarray(values)[rows].astype("float64") for values in (vectors, means))
    likeness = looks @ looks.T
    penalties = np.append(_NOISE_PENALTY, np.full(table.shape[1], 1 / freedom))

    def loss_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
        """By hand, as an eager tape takes far longer on a small table."""
        noise, weighted = _USUAL_NOISE * np.exp(logs[0]), table * np.exp(logs[1:])
        units = weighted / np.linalg.norm(weighted, axis=1, keepdims=True).clip(1e-6)
        kernel = np.exp((units @ units.T - 1) / kernel_width)
        covariance = kernel + noise * np.eye(len(rows))
        inverse = np.linalg.inv(covariance)
        misfit = np.sum(inverse * likeness) + 1e-12
        # The negative log marginal likelihood, with the covariance's scale at its best value.
        loss = len(rows) * np.log(misfit) + np.linalg.slogdet(covariance)[1] + penalties @ logs**2
        by_covariance = inverse - len(rows) / misfit * inverse @ likeness @ inverse
        by_units = 2 / kernel_width * (by_covariance * kernel) @ units
        by_weights = units * (by_units - units * np.sum(by_units * units, axis=1, keepdims=True))
        return loss, np.append(noise * np.trace(by_covariance), by_weights.sum(axis=0)) + 2 * penalties * logs

    start = np.zeros(len(penalties))
    bounds = [(-_WIDEST_LOG, _WIDEST_LOG)] * len(start)
    # NumPy's threads would spin against TensorFlow's.
    with threadpool_limits(1, "blas"):
        best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": _STEPS})
    return np.exp(best.x[1:])
