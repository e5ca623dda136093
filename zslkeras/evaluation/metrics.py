"""The field's metrics. Accuracies are means over classes, in percent; None where the data cannot give one.

A `margin` is the gate's verdict on each image: from 0 up it names a seen class, and below an unseen one.
"""

from typing import Any

import numpy as np

from zslkeras.evaluation.evidence import Evidence

FALSE_NEGATIVE_RATES = (0.05, 0.07, 0.09, 0.11, 0.13, 0.15, 0.17, 0.19)

Figures = dict[str, float | None]


def harmonic_mean(unseen: Any, seen: Any) -> Any:
    return 2 * unseen * seen / np.maximum(unseen + seen, 1e-12)


def correct(evidence: Evidence, margin: np.ndarray) -> np.ndarray:
    return evidence.right & ((margin >= 0) == evidence.from_seen)


def per_class(labels: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """The accuracy of each class that has a row, in the order of their labels."""
    counts = np.bincount(labels)
    return 100 * np.bincount(labels, hits)[counts > 0] / counts[counts > 0]


def class_accuracies(evidence: Evidence, margin: np.ndarray) -> dict[str, np.ndarray]:
    """Those whose means are ZSL, U and S."""
    hits, seen = correct(evidence, margin), evidence.from_seen
    return {
        "zsl": per_class(evidence.labels[~seen], evidence.right[~seen]),
        "unseen": per_class(evidence.labels[~seen], hits[~seen]),
        "seen": per_class(evidence.labels[seen], hits[seen]),
    }


def accuracies(evidence: Evidence, margin: np.ndarray) -> Figures:
    """ZSL, U, S and H."""
    return means_of(class_accuracies(evidence, margin))


def means_of(by_class: dict[str, np.ndarray]) -> Figures:
    """`accuracies`, from `class_accuracies`."""
    figures: Figures = {
        name: float(values.mean()) if len(values) else None for name, values in by_class.items()
    }
    sides = figures["unseen"], figures["seen"]
    return figures | {"h": None if None in sides else float(harmonic_mean(*sides))}


def seen_unseen_curve(evidence: Evidence, margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(U, S) as a bias against seen classes grows from none of the images called unseen to all of them."""
    order = np.argsort(margin, kind="stable")
    gains, from_seen = (100 * evidence.weights * evidence.right)[order], evidence.from_seen[order]
    # No bias can part images of equal margin.
    stops = np.append(np.flatnonzero(np.diff(margin[order])), len(order) - 1)
    unseen = np.append(0, np.cumsum(gains * ~from_seen)[stops])
    lost = np.append(0, np.cumsum(gains * from_seen)[stops])
    return unseen, lost[-1] - lost


def ausuc(evidence: Evidence, margin: np.ndarray) -> float | None:
    """The area under the seen-unseen curve, out of 100."""
    if not evidence.two_sided:
        return None
    unseen, seen = seen_unseen_curve(evidence, margin)
    return float(np.trapezoid(seen, unseen) / 100)


def detection(from_seen: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    """How well a low `score` picks out unseen images: AUROC, and the share caught at each FNR on seen ones."""
    seen, unseen = np.sort(score[from_seen]), score[~from_seen]
    if not (len(seen) and len(unseen)):
        return {"auroc": None, "tnr_at_fnr": dict.fromkeys(map(str, FALSE_NEGATIVE_RATES))}
    from sklearn.metrics import roc_auc_score  # Prediction should not wait for this import.

    return {
        "auroc": float(100 * roc_auc_score(from_seen, score)),
        "tnr_at_fnr": {
            str(rate): float(100 * np.mean(unseen < seen[int(rate * len(seen) + 1e-9)]))
            for rate in FALSE_NEGATIVE_RATES
        },
    }


def calibration_error(confidence: np.ndarray, hits: np.ndarray, weights: np.ndarray, bins: int = 15) -> float:
    """The expected calibration error, in percent, over bins of equal width."""
    bin_of = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(100 * np.abs(np.bincount(bin_of, weights * (confidence - hits))).sum() / weights.sum())
