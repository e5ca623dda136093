"""The figures of a report, from scored test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a model made of some labelled rows."""

    evidence: Evidence
    gate: str
    margin: np.ndarray
    confidence: np.ndarray
    """The probability of the top class."""
    p_unseen: np.ndarray
    unknown: np.ndarray
    rival_detectors: dict[str, np.ndarray]

    @property
    def predicted(self) -> np.ndarray:
        return metrics.predicted(self.evidence, self.margin)

    @property
    def detection_scores(self) -> dict[str, np.ndarray]:
        """Each is low for an image that seems to be of an unseen class."""
        return {"gate": self.margin, **self.rival_detectors}


def summarise(outcome: Outcome | None) -> dict[str, Any]:
    """The "test" and "detection" parts of a report. With no outcome, every figure is None."""
    nothing = metrics.detection(np.zeros(0, bool), np.zeros(0))
    names = ("zsl", "unseen", "seen", "h", "ausuc", "ece", "p_unseen_ece", "unseen_flagged_unknown")
    test: dict[str, Any] = dict.fromkeys(names)
    detection: dict[str, Any] = {**nothing, "id3m": nothing, "max_softmax": nothing, "hard_gate_fnr": None}
    if outcome is None:
        return {"test": test, "detection": detection}

    evidence, margin, unseen = outcome.evidence, outcome.margin, ~outcome.evidence.from_seen
    test |= metrics.accuracies(evidence, margin)
    test["ausuc"] = metrics.ausuc(evidence, margin)
    test["ece"] = metrics.calibration_error(
        outcome.confidence, metrics.correct(evidence, margin), evidence.weights
    )
    if evidence.two_sided:
        test["p_unseen_ece"] = metrics.calibration_error(outcome.p_unseen, unseen, evidence.weights)
    if unseen.any():
        test["unseen_flagged_unknown"] = float(100 * outcome.unknown[unseen].mean())

    by_score = {name: metrics.detection(~unseen, score) for name, score in outcome.detection_scores.items()}
    detection |= by_score.pop("gate") | by_score
    if outcome.gate == "hard" and not unseen.all():
        detection["hard_gate_fnr"] = float(np.mean(evidence.clearance[~unseen] < 0))
    return {"test": test, "detection": detection}
