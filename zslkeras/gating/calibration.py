"""Fitting a gate on validation rows."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from zslkeras.config.settings import FALLBACK_UNSEEN_SHARE
from zslkeras.evaluation.evidence import Evidence
from zslkeras.evaluation.metrics import harmonic_mean
from zslkeras.gating.gate import USUAL_TEMPERATURE, Gate, crowding_of

_LEAST_PROBABILITY = 1e-6
# A usual gate counts for this many held-out classes.
_USUAL_WORTH = 8
# In log odds.
_BLUR = 0.5


def choose_gate(evidence: Evidence, kind: str, usual: Gate | None = None) -> Gate:
    """Choose the bias and the signals' weights. Where held-out classes are few, it stays near a `usual` gate."""
    if kind in ("none", "hard"):
        return Gate(kind)
    if usual and not evidence.two_sided:
        return replace(usual, kind=kind)
    if not evidence.two_sided:
        return Gate(kind, float(np.quantile(evidence.lead, FALLBACK_UNSEEN_SHARE)))
    spread = float(evidence.lead.std()) + 1e-9
    inputs = np.column_stack([evidence.lead / spread, evidence.signals * (kind == "soft")])
    intercept, slopes = _side_odds(inputs, evidence)
    intercept += _shift_for_best_h(inputs @ slopes + intercept, inputs[:, 1:] @ slopes[1:], evidence)
    unit = float(spread / slopes[0])
    weights = tuple((slopes[1:] * unit).tolist())
    bias = float(-intercept * unit)
    if usual and usual.kind == kind:
        own = 1 - _USUAL_WORTH / (_USUAL_WORTH + len(np.unique(evidence.labels[~evidence.from_seen])))
        bias, unit = own * bias + (1 - own) * usual.bias, unit**own * usual.bias_per_log_odds ** (1 - own)
    return Gate(kind, bias, weights, bias_per_log_odds=unit)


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


def calibrate(evidence: Evidence, kind: str, seen: np.ndarray, usual: Gate | None = None) -> Gate:
    """Choose the gate, its temperatures and the threshold for `unknown`. `seen` marks the classes that competed."""
    gate = choose_gate(evidence, kind, usual)
    return replace(
        gate,
        crowding=float(crowding_of(seen)),
        temperatures=_temperatures(evidence, gate),
        unknown_below=_unknown_threshold(evidence.familiarity[~evidence.from_seen]),
    )


def _temperatures(evidence: Evidence, gate: Gate) -> tuple[float, ...]:
    """Those of greatest likelihood, when seen and unseen images are equally common."""
    gaps, seen = evidence.gaps.reshape(len(evidence), -1), np.repeat([True, False], evidence.gaps.shape[2])
    margin, free, usual = gate.margin_of(evidence).astype(float), [0, 1, 2], np.log(USUAL_TEMPERATURE)
    if not evidence.two_sided:
        # Only the temperature among unseen classes can be learnt, and it serves for all three.
        margin, free = np.full(len(evidence), -np.inf), [0, 0, 0]

    def loss(logs: np.ndarray) -> float:
        tried = replace(gate, temperatures=np.exp(logs[free]).tolist())
        truth = tried.logits(evidence.true_gap[:, None], evidence.from_seen[:, None], margin)[:, 0]
        total = np.exp(tried.logits(gaps, seen, margin)).sum(axis=1)
        likelihood = np.log(np.exp(truth) / total + _LEAST_PROBABILITY)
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
