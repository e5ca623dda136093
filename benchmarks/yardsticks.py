"""Figures that peek at the test rows, to judge calibration by."""

import numpy as np

from zslkeras.evaluation.evidence import Evidence
from zslkeras.evaluation.metrics import harmonic_mean, seen_unseen_curve


def best_possible_h(evidence: Evidence, margin: np.ndarray) -> float:
    """H at the bias that suits these very rows: a yardstick for calibration, never a result."""
    return float(harmonic_mean(*seen_unseen_curve(evidence, margin)).max())
