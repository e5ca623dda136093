"""The report's line charts, as points from 0 to 100 on both axes."""

from collections.abc import Sequence

import numpy as np

from zslkeras.evaluation.evidence import Outcome
from zslkeras.evaluation.metrics import seen_unseen_curve
from zslkeras.reporting.mistakes import ClassResult

_STEP = 0.4
"""Points nearer than this along a line, about a pixel, are not drawn."""

Points = list[list[float]]


def thinned(x: np.ndarray, y: np.ndarray) -> Points:
    points = np.column_stack([x, y])
    travelled = np.cumsum(np.abs(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1))
    moves = np.flatnonzero(np.diff(travelled // _STEP))
    # Both ends of each move are kept, so that a long straight stretch starts at its corner.
    return points[np.unique([0, *moves, *moves + 1, len(points) - 1])].tolist()


def trade_off(outcome: Outcome) -> Points:
    return thinned(*seen_unseen_curve(outcome.evidence, outcome.margin))


def detection_curves(outcome: Outcome) -> dict[str, Points]:
    """For each detector: the share of seen images called unseen, against the share of unseen ones caught."""
    lines = {}
    for name, score in outcome.detection_scores.items():
        thresholds = np.append(-np.inf, np.unique(score))
        sides = (np.sort(score[side]) for side in (outcome.evidence.from_seen, ~outcome.evidence.from_seen))
        lines[name] = thinned(*(100 * np.searchsorted(s, thresholds, "right") / len(s) for s in sides))
    return lines


def class_profiles(results: Sequence[ClassResult], seen: np.ndarray) -> dict[str, Points]:
    """A step for each class, on each side. `results` come weakest first."""
    lines = {}
    for name, side in (("seen", True), ("unseen", False)):
        if accuracies := [result.accuracy for result in results if seen[result.label] == side]:
            edges = np.linspace(0, 100, len(accuracies) + 1).repeat(2)[1:-1]
            lines[name] = thinned(edges, np.repeat(accuracies, 2))
    return lines
