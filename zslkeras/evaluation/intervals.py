"""Where a model's accuracy on its real classes will lie, judging by other classes.

Most of the doubt is luck: which few classes stood in, and which few are unseen. Intervals are even on the arcsine
scale, on which an accuracy's spread hardly depends on its size, so they widen toward 50% and never pass 100.
"""

import math

import numpy as np

from zslkeras.evaluation.metrics import harmonic_mean

# Classes' accuracies usually vary by this share of p(1 - p), the most that they could.
_USUAL_DISPERSION, _ITS_WORTH_IN_CLASSES = 0.3, 15
# In radians: a fold's model is not the final one.
_REFIT_DEVIATION = 0.02
_Z = 1.96


def intervals(by_class: dict[str, np.ndarray], seen: int, unseen: int) -> dict[str, list[float] | None]:
    """A 95% interval for ZSL, U, S and H, from `class_accuracies`, for a task of that many classes."""
    means, variances = {}, {}
    for name, percents in by_class.items():
        if len(percents):
            means[name] = percents.mean() / 100
            variances[name] = _variance(percents / 100, seen if name == "seen" else unseen)
    if "seen" in means and "unseen" in means:
        means["h"] = harmonic_mean(means["unseen"], means["seen"])
        u, s = (_inside(means[name]) for name in ("unseen", "seen"))
        variances["h"] = 4 * (s**4 * variances["unseen"] + u**4 * variances["seen"]) / (u + s) ** 4
    return {
        name: _interval(means[name], variances[name]) if name in means else None
        for name in ("zsl", "unseen", "seen", "h")
    }


def _inside(share: float) -> float:
    return min(max(share, 0.01), 0.99)


def _variance(shares: np.ndarray, real_classes: int) -> float:
    """Of the difference between the mean of `shares` and that of the real classes."""
    mean = _inside(shares.mean())
    squares = np.square(shares - shares.mean()).sum()
    usual = _ITS_WORTH_IN_CLASSES * _USUAL_DISPERSION * mean * (1 - mean)
    return (
        (squares + usual) / (len(shares) - 1 + _ITS_WORTH_IN_CLASSES) * (1 / len(shares) + 1 / real_classes)
    )


def _interval(share: float, variance: float) -> list[float]:
    """In whole percent, rounded outward."""
    reach = _Z * math.sqrt(variance / (4 * _inside(share) * (1 - _inside(share))) + _REFIT_DEVIATION**2)
    angles = np.clip(math.asin(math.sqrt(share)) + np.array([-reach, reach]), 0, math.pi / 2)
    low, high = 100 * np.sin(angles) ** 2
    return [float(math.floor(low)), float(math.ceil(high))]
