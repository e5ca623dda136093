"""The gate between seen and unseen classes, and the temperatures, chosen on validation rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from zslkeras.evaluation.evidence import Evidence
from zslkeras.evaluation.metrics import harmonic_mean

FALLBACK_UNSEEN_SHARE = 0.75
"""With no seen image to hold out, the bias sends this share of the stand-in unseen images to unseen classes."""

_HARD = 1e6
_USUAL_TEMPERATURE = 0.04
_LEAST_PROBABILITY = 1e-6
_MOST_CROWDING = 12.0
# In log odds.
_BLUR = 0.5


@dataclass(frozen=True)
class Calibration:
    gate: str = "none"
    bias: float = 0.0
    """Gamma: subtracted from seen scores."""
    signal_weights: tuple[float, ...] = (0.0, 0.0)
    """Beta: how much each of the detector's signals adds to seen scores."""
    temperatures: tuple[float, ...] = (_USUAL_TEMPERATURE,) * 3
    """Among seen classes, among unseen classes, and between the two sides. None changes the top class."""
    unknown_below: float = -1.0
    crowding: float = 1.0
    """The number of unseen classes for each seen one that `bias` suits."""
    bias_per_log_odds: float = 0.0

    def crowded(self, crowding: Any, ops: Any = np) -> Calibration:
        """For a table with another `crowding`; give `keras.ops` if that is a tensor.

        The more unseen classes there are, the more often one comes near a seen image by chance.
        """
        shift = ops.log(ops.clip(crowding / self.crowding, 1 / _MOST_CROWDING, _MOST_CROWDING))
        return replace(self, bias=self.bias - self.bias_per_log_odds * shift, crowding=crowding)

    def margin(self, lead: Any, signals: Any, clearance: Any) -> Any:
        """How far the best seen class is ahead once gated. It takes arrays and tensors alike."""
        margin = (
            lead + sum(weight * signals[:, i] for i, weight in enumerate(self.signal_weights)) - self.bias
        )
        return margin + _HARD * (clearance - abs(clearance)) if self.gate == "hard" else margin

    def margin_of(self, evidence: Evidence) -> np.ndarray:
        return self.margin(evidence.lead, evidence.signals, evidence.clearance)


def choose_gate(evidence: Evidence, gate: str) -> Calibration:
    """Choose the bias and the signals' weights."""
    if gate in ("none", "hard"):
        return Calibration(gate)
    if not evidence.two_sided:
        return Calibration(gate, float(np.quantile(evidence.lead, FALLBACK_UNSEEN_SHARE)))
    spread = float(evidence.lead.std()) + 1e-9
    inputs = np.column_stack([evidence.lead / spread, evidence.signals * (gate == "soft")])
    intercept, slopes = _side_odds(inputs, evidence)
    intercept += _shift_for_best_h(inputs @ slopes + intercept, inputs[:, 1:] @ slopes[1:], evidence)
    unit = float(spread / slopes[0])
    weights = tuple((slopes[1:] * unit).tolist())
    return Calibration(gate, float(-intercept * unit), weights, bias_per_log_odds=unit)


def _side_odds(inputs: np.ndarray, evidence: Evidence) -> tuple[float, np.ndarray]:
    """Logistic regression for the log odds that an image is of a seen class. It is far steadier than a search
    for the highest H. Images that either verdict would misname hardly count."""
    weights = evidence.weights * (evidence.right + 0.02)
    signs = np.where(evidence.from_seen, 1, -1)
    design = np.column_stack([np.ones(len(inputs)), inputs]) * signs[:, None]
    penalty = np.array([0, 1e-4, 1e-2, 4e-3])

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        odds = design @ terms
        value = weights @ np.logaddexp(0, -odds) + penalty @ terms**2
        return value, 2 * penalty * terms - (weights * expit(-odds)) @ design

    bounds = [(None, None), (1, None), (0, None), (0, None)]
    terms = minimize(loss, np.array([0.0, 1, 0, 0]), jac=True, bounds=bounds).x
    return terms[0], terms[1:]


def _shift_for_best_h(odds: np.ndarray, signals_part: np.ndarray, evidence: Evidence) -> float:
    gains, seen = evidence.weights * evidence.right, evidence.from_seen
    # A few held-out classes say little of how far the signals will fall for others, so their verdicts are blurred.
    fall = max(signals_part[seen].mean() - signals_part[~seen].mean(), 0)
    blur = _BLUR + 1.5 * fall / len(np.unique(evidence.labels[~seen]))

    def smoothed_h(shift: float) -> float:
        to_unseen, to_seen = expit(-(odds + shift) / blur), expit((odds + shift) / _BLUR)
        return harmonic_mean(np.sum((gains * to_unseen)[~seen]), np.sum((gains * to_seen)[seen]))

    return max(sorted(np.linspace(-4, 3, 71), key=abs), key=smoothed_h)


def calibrate(evidence: Evidence, gate: str, crowding: float = 1.0) -> Calibration:
    """Choose the gate, then the temperatures and the threshold for `unknown`, on rows of this `crowding`."""
    gated = choose_gate(evidence, gate)
    return replace(
        gated,
        crowding=crowding,
        temperatures=_temperatures(evidence, gated.margin_of(evidence)),
        unknown_below=_unknown_threshold(evidence.familiarity[~evidence.from_seen]),
    )


def _temperatures(evidence: Evidence, margin: np.ndarray) -> tuple[float, ...]:
    """Those of greatest likelihood, when seen and unseen images are equally common."""
    own_side = (~evidence.from_seen).astype(int)
    behind = np.minimum(np.column_stack([margin, -margin]), 0)
    # Without seen images only the temperature among unseen classes can be learnt, and it serves for all three.
    free = [0, 1, 2] if evidence.two_sided else [0, 0, 0]
    usual = np.log(_USUAL_TEMPERATURE)

    def loss(logs: np.ndarray) -> float:
        temperatures = np.exp(logs[free])
        sides = np.exp(behind / temperatures[2]) if evidence.two_sided else np.eye(2)[own_side]
        masses = np.exp(evidence.gaps / temperatures[:2, None]).sum(axis=2)
        truth = np.exp(evidence.true_gap / temperatures[own_side]) * sides[np.arange(len(sides)), own_side]
        likelihood = np.log(truth / (sides * masses).sum(axis=1) + _LEAST_PROBABILITY)
        # The pull toward the usual value keeps a few flawless rows from promising certainty.
        return -evidence.weights @ likelihood + ((logs - usual) ** 2).sum() / len(evidence)

    logs = minimize(loss, np.full(max(free) + 1, usual), bounds=[(-8, 4)] * (max(free) + 1), tol=1e-6).x
    return tuple(np.exp(logs[free]).tolist())


def _unknown_threshold(familiarity: np.ndarray) -> float:
    """Well under the 2% of unseen images that may be flagged, as other unseen classes will differ from these.

    With few seen classes the cosines have a long upper tail. Without the logarithm it would put the threshold
    below any picture.
    """
    logs = np.log(np.maximum(familiarity, 0.01))
    return float(min(np.quantile(familiarity, 0.005), np.exp(logs.mean() - 3.5 * logs.std())))
