"""Fitting a gate on validation rows."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from zslkeras.config.settings import FALLBACK_UNSEEN_SHARE
from zslkeras.evaluation.evidence import Evidence
from zslkeras.evaluation.metrics import harmonic_mean
from zslkeras.gating.gate import Gate, crowding_of
from zslkeras.gating.usual import Usual

_LEAST_PROBABILITY = 1e-6
# The pull of usual temperatures, over the number of held-out classes.
_USUAL_PULL = 0.5
# Of the held-out classes' images. About twice as many of other classes' then fall under the threshold.
_LEAST_FAMILIAR = 0.015
# Of the held-out seen images that would otherwise be named rightly. What is usual may not suit this subject.
_MOST_TAKEN = 0.4
# In log odds.
_BLUR = 0.5


def choose_gate(evidence: Evidence, kind: str, usual: Usual | None = None) -> Gate:
    """Choose the bias and the signals' weights. Where held-out classes are few, it stays near the `usual`."""
    if kind in ("none", "hard"):
        return Gate(kind, temperatures=(usual.gate if usual else Gate()).temperatures)
    start = replace(usual.gate, kind=kind) if usual else Gate(kind)
    lead = start.lead(*evidence.peaks.T)
    if not evidence.two_sided:
        return start if usual else Gate(kind, float(np.quantile(lead, FALLBACK_UNSEEN_SHARE)))
    spread = float(lead.std()) + 1e-9
    inputs = np.column_stack([lead / spread, evidence.signals * (kind == "soft")])
    intercept, slopes = _side_odds(inputs, evidence)
    intercept += _shift_for_best_h(inputs @ slopes + intercept, inputs[:, 1:] @ slopes[1:], evidence)
    unit = float(spread / slopes[0])
    own = evidence.unseen_classes / (evidence.unseen_classes + usual.worth) if usual else 1
    gate = replace(
        start,
        bias=own * float(-intercept * unit) + (1 - own) * start.bias,
        signal_weights=tuple((own * slopes[1:] * unit).tolist()),
        bias_per_log_odds=unit**own * start.bias_per_log_odds ** (1 - own),
    )
    at_stake = gate.margin_of(evidence)[evidence.from_seen & evidence.right]
    if not (usual and len(at_stake)):
        return gate
    return replace(gate, bias=gate.bias + min(float(np.quantile(at_stake, _MOST_TAKEN)), 0))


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
    blur = _BLUR + 1.5 * fall / evidence.unseen_classes

    def smoothed_h(shift: float) -> float:
        to_unseen, to_seen = expit(-(odds + shift) / blur), expit((odds + shift) / _BLUR)
        return harmonic_mean(np.sum((gains * to_unseen)[~seen]), np.sum((gains * to_seen)[seen]))

    return max(sorted(np.linspace(-4, 3, 71), key=abs), key=smoothed_h)


def calibrate(evidence: Evidence, kind: str, seen: np.ndarray, usual: Usual | None = None) -> Gate:
    """Choose the gate and its temperatures. `seen` marks the classes that competed."""
    gate = choose_gate(evidence, kind, usual)
    # Even with nothing usual to go by, a few flawless rows must not promise certainty.
    pull = _USUAL_PULL / evidence.unseen_classes if usual else 1 / len(evidence)
    return replace(gate, crowding=float(crowding_of(seen)), temperatures=_temperatures(evidence, gate, pull))


def with_unknown(gate: Gate, evidence: Evidence, usual: Usual | None) -> Gate:
    """Set the threshold for `unknown`: on the top score where words speak, or else on familiarity."""
    if usual and usual.shortfall:
        return replace(gate, least_score=float(gate.top_score(*evidence.peaks.T).mean() - usual.shortfall))
    logs = np.log(np.maximum(evidence.familiarity[~evidence.from_seen], 0.01))
    # Too many other images fall under the least of a few.
    allowance = max(1 - _LEAST_FAMILIAR * len(logs), 0) * logs.std()
    return replace(gate, unknown_below=float(np.exp(np.quantile(logs, _LEAST_FAMILIAR) - allowance)))


def _temperatures(evidence: Evidence, gate: Gate, pull: float) -> tuple[float, ...]:
    """Those of greatest likelihood, when seen and unseen images are equally common, pulled toward the gate's."""
    gaps, seen = evidence.gaps.reshape(len(evidence), -1), np.repeat([True, False], evidence.gaps.shape[2])
    margin, free, usual = gate.margin_of(evidence).astype(float), [0, 1, 2], np.log(gate.temperatures[0])
    if not evidence.two_sided:
        # Only the temperature among unseen classes can be learnt, and it serves for all three.
        margin, free = np.full(len(evidence), -np.inf), [0, 0, 0]

    def loss(logs: np.ndarray) -> float:
        tried = replace(gate, temperatures=np.exp(logs[free]).tolist())
        truth = tried.logits(evidence.true_gap[:, None], evidence.from_seen[:, None], margin)[:, 0]
        total = np.exp(tried.logits(gaps, seen, margin)).sum(axis=1)
        likelihood = np.log(np.exp(truth) / total + _LEAST_PROBABILITY)
        return -evidence.weights @ likelihood + pull * ((logs - usual) ** 2).sum()

    logs = minimize(loss, np.full(max(free) + 1, usual), bounds=[(-8, 4)] * (max(free) + 1), tol=1e-6).x
    return tuple(np.exp(logs[free]).tolist())
