"""The gate: from class scores and the detector's evidence to a side, probabilities and `unknown`.

Validation, Python and the SavedModel all run this arithmetic. Where a method takes `ops`, give it `keras.ops`
for tensors.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from zslkeras.evaluation.evidence import ABSENT, Evidence

_HARD = 1e6
_MOST_CROWDING = 12.0
# Odds beyond this are certainty in float32, and larger ones would swamp the order within a side.
_MOST_LOG_ODDS = 50.0


def crowding_of(seen: Any, ops: Any = np) -> Any:
    """The number of unseen classes for each seen one."""
    return ops.sum(ops.where(seen, 0.0, 1.0)) / ops.maximum(ops.sum(ops.where(seen, 1.0, 0.0)), 1.0)


def _peaks(scores: tf.Tensor, seen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The best seen score and the best unseen one, as columns."""
    best_seen, best_unseen = (
        tf.reduce_max(tf.where(side, scores, ABSENT), 1, True) for side in (seen, ~seen)
    )
    return best_seen, best_unseen


@dataclass(frozen=True)
class Gate:
    kind: str = "none"
    bias: float = 0.0
    """Gamma: subtracted from seen scores."""
    signal_weights: Sequence[float] = (0.0, 0.0)
    """Beta: how much each of the detector's signals adds to seen scores."""
    temperatures: Sequence[float] = (0.04,) * 3
    """Among seen classes, among unseen classes, and between the two sides. None changes the top class."""
    unknown_below: float = -1.0
    """A picture whose familiarity is below this is unknown."""
    crowding: float = 1.0
    """That of the table which `bias` suits."""
    bias_per_log_odds: float = 0.0
    least_score: float = ABSENT
    """So is one for which no class scores this much, after the bias."""
    unseen_weight: float = 1.0
    """Multiplies unseen scores where they meet seen ones."""

    def to_json(self) -> dict[str, Any]:
        return {"gate" if name == "kind" else name: value for name, value in asdict(self).items()}

    def suited_to(self, seen: Any, ops: Any = np) -> Self:
        """For another table. The more unseen classes, the more often one comes near a seen image by chance."""
        crowding = crowding_of(seen, ops)
        shift = ops.log(ops.clip(crowding / self.crowding, 1 / _MOST_CROWDING, _MOST_CROWDING))
        return replace(self, bias=self.bias - self.bias_per_log_odds * shift, crowding=crowding)

    def expecting(self, unseen_share: float | Literal["even"], most_step: float = math.inf) -> Self:
        """From a gate for as many unseen images as seen ones, to one for this share or for "even" classes.

        For even classes, the bias moves by `most_step` at most for each unit of log odds.
        """
        if unseen_share == "even":
            # Each further unseen class then brings its own images, so no table changes the bias.
            bias = self.bias + min(self.bias_per_log_odds, most_step) * math.log(self.crowding)
            return replace(self, bias=bias, bias_per_log_odds=0.0)
        return replace(
            self, bias=self.bias + self.bias_per_log_odds * math.log(unseen_share / (1 - unseen_share))
        )

    def lead(self, best_seen: Any, best_unseen: Any) -> Any:
        return best_seen - self.unseen_weight * best_unseen

    def margin(self, lead: Any, signals: Any, clearance: Any) -> Any:
        """How far the best seen class is ahead of the best unseen one, once gated."""
        margin = (
            lead + sum(weight * signals[:, i] for i, weight in enumerate(self.signal_weights)) - self.bias
        )
        return margin + _HARD * (clearance - abs(clearance)) if self.kind == "hard" else margin

    def margin_of(self, evidence: Evidence) -> np.ndarray:
        return self.margin(self.lead(*evidence.peaks.T), evidence.signals, evidence.clearance)

    def top_score(self, best_seen: Any, best_unseen: Any, ops: Any = np) -> Any:
        return ops.maximum(best_seen - self.bias, best_unseen)

    def logits(self, gaps: Any, seen: Any, margin: Any, ops: Any = np) -> Any:
        """From `gaps`, `[images, classes]`: each class's score less the best on its side."""
        among_seen, among_unseen, between = self.temperatures
        odds = ops.clip(margin / between, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)[:, None]
        return gaps / ops.where(seen, among_seen, among_unseen) + ops.minimum(
            ops.where(seen, odds, -odds), 0.0
        )

    def decide(
        self, scores: tf.Tensor, seen: tf.Tensor, observed: Mapping[str, tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        """The "margin", "logits", "probabilities" and "p_unseen" of each row of `scores`."""
        best_seen, best_unseen = _peaks(scores, seen)
        lead = self.lead(best_seen, best_unseen)[:, 0]
        margin = self.suited_to(seen, keras.ops).margin(lead, observed["signals"], observed["clearance"])
        logits = self.logits(scores - tf.where(seen, best_seen, best_unseen), seen, margin, keras.ops)
        probabilities = tf.nn.softmax(logits)
        return {
            "margin": margin,
            "logits": logits,
            "probabilities": probabilities,
            "p_unseen": tf.minimum(tf.reduce_sum(tf.where(seen, 0.0, probabilities), axis=1), 1.0),
        }

    def unknown(self, scores: tf.Tensor, seen: tf.Tensor, observed: Mapping[str, tf.Tensor]) -> tf.Tensor:
        fits_none = self.top_score(*_peaks(scores, seen), keras.ops)[:, 0] < self.least_score
        return fits_none | (observed["familiarity"] < self.unknown_below)

    def rival_detectors(self, evidence: Evidence) -> dict[str, np.ndarray]:
        """Scores to set beside the margin. Each is low for an image that seems to be of an unseen class."""
        max_softmax = 1 / np.exp(evidence.gaps[:, 0] / self.temperatures[0]).sum(axis=1)
        id3m = {"id3m": evidence.signals[:, 0]} if self.kind in ("soft", "hard") else {}
        return {**id3m, "max_softmax": max_softmax}
