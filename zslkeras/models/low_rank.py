"""Kernel ridge regression on more points than the square of their number leaves room for."""

import numpy as np
from scipy import linalg

# Keeps the landmarks' kernel positive definite when some are equal, or it was rounded to float32.
_JITTER = 1e-4


def low_rank_ridge(
    to_landmarks: np.ndarray, landmarks: np.ndarray, targets: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """A coefficient for each landmark, and how far each target is from what the other points predict.

    `to_landmarks` is a kernel with 1 on its diagonal, between every point and those numbered `landmarks`.
    What the landmarks miss of a point counts as its own noise, as in the FITC approximation of a Gaussian process.
    """
    basis = to_landmarks.astype("float64").T
    identity = np.eye(len(landmarks))
    lower = linalg.cholesky(basis[:, landmarks] + _JITTER * identity, lower=True)
    basis = linalg.solve_triangular(lower, basis, lower=True, overwrite_b=True)
    deviations = np.sqrt(ridge + np.maximum(1 - np.einsum("ij,ij->j", basis, basis), 0))[:, None]
    basis /= deviations.T
    inner = linalg.cholesky(basis @ basis.T + identity, lower=True)
    basis = linalg.solve_triangular(inner, basis, lower=True, overwrite_b=True)
    weights = basis @ (targets / deviations)
    leverages = np.einsum("ij,ij->j", basis, basis)[:, None]
    errors = (targets - deviations * (basis.T @ weights)) / (1 - leverages)
    for factor in (inner, lower):
        weights = linalg.solve_triangular(factor, weights, lower=True, trans="T")
    return weights, errors
