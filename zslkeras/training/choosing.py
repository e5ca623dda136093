"""Choosing settings and the gate on fitted validation folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.config.settings import Settings
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.gating.calibration import calibrate, choose_gate
from zslkeras.gating.detector import no_evidence
from zslkeras.gating.gate import Gate, crowding_of
from zslkeras.models.scorer import Chosen
from zslkeras.training.fold_fit import FittedFold
from zslkeras.training.folds import TrainingSet, renumbered
from zslkeras.training.fusing import usual_gate

EVIDENCE = ("names", "table", "photos", "unlabelled")

_BATCH_SIZE = 2048
# A value displaces the default if it gains this many points, over the root of the number of held-out classes.
_CONVINCING_GAIN = 1.5


@dataclass(frozen=True)
class Choice:
    chosen: Chosen
    """The values of the scorer's `choices`."""
    gate: Gate
    validation: dict[str, Any]
    """Figures and intervals, each row scored with what was chosen without it."""
    evidence: dict[str, float | None]
    """Validation H as each of `EVIDENCE` is added."""


class _Trials:
    """The folds' evidence under any values of the scorer's choices. Images are embedded once."""

    def __init__(self, folds: Sequence[FittedFold], data: TrainingSet, fnr: float) -> None:
        self._folds, self._data = folds, data
        self._observed = [
            f.features.take(f.fold.scored).only(f.network.reads).gathered(f.at(fnr).observe) for f in folds
        ]
        self._known: dict[tuple[Any, ...], Evidence] = {}

    def evidence(self, chosen: Chosen) -> Evidence:
        key = tuple(sorted(chosen.items()))
        if key not in self._known:
            self._known[key] = Evidence.pool(self._of_fold(i, chosen) for i in range(len(self._folds)))
        return self._known[key]

    def _of_fold(self, index: int, chosen: Chosen) -> Evidence:
        fold, network = self._folds[index].fold, self._folds[index].network
        seen, labels = network.seen, renumbered(self._data.labels[fold.scored], fold.active)
        classes = network.scorer.with_choices(chosen).embed_table(
            self._data.classes.take(np.flatnonzero(fold.active)), seen
        )
        batches = []
        for start in range(0, len(labels), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            observed = {name: values[rows] for name, values in self._observed[index].items()}
            scores = tf.matmul(observed["embedding"], classes, transpose_b=True).numpy()
            batches.append(Evidence.of(scores, seen, labels[rows], observed))
        return Evidence.join(batches)


def choose(folds: Sequence[FittedFold], data: TrainingSet, settings: Settings) -> Choice:
    candidates = {
        key: values if (fixed := settings.value(key)) == "auto" else (fixed,)
        for key, values in folds[0].network.scorer.choices().items()
    }
    trials = _Trials(folds, data, settings.id3m.fnr)
    defaults = {key: values[0] for key, values in candidates.items()}
    parts = _parts(folds, trials.evidence(defaults))

    seen, share = folds[0].network.seen, settings.unseen_share
    usual = None if data.classes.words is None else usual_gate(len(seen))
    scored, margins = [], []
    for part in np.unique(parts):
        evidence = trials.evidence(_best(trials, candidates, parts != part))
        scored.append(evidence.take(parts == part))
        gate = replace(
            choose_gate(evidence.take(parts != part), settings.gate, usual), crowding=crowding_of(seen)
        )
        margins.append(gate.expecting(share).margin_of(scored[-1]))
    pooled, margin = Evidence.join(scored), np.concatenate(margins)
    validation = {
        **metrics.accuracies(pooled, margin),
        "intervals": metrics.intervals(pooled, margin),
        "folds": len(folds),
        "classes_held_out": int(folds[0].fold.unseen.sum()),
    }

    chosen = _best(trials, candidates, parts >= 0)
    gate = calibrate(trials.evidence(chosen), settings.gate, seen, usual).expecting(share)
    added: dict[str, Any] = dict.fromkeys(EVIDENCE) | {"photos": validation["h"]}
    if data.classes.words is not None:
        added["names"] = _h_by_words(folds, data, 0)
        if data.classes.vectors.size:
            added["table"] = _h_by_words(folds, data, chosen["fusion.phrases"])
    return Choice(chosen, gate, validation, added)


def _h_by_words(folds: Sequence[FittedFold], data: TrainingSet, phrases: float) -> float | None:
    """On the same rows, with no photo to learn from, and with this share for the rows in words."""
    assert data.classes.words is not None
    texts, batches = (1 - phrases) * data.classes.words[:, 0] + phrases * data.classes.words[:, 1], []
    for fitted in folds:
        fold, labels = fitted.fold, renumbered(data.labels[fitted.fold.scored], fitted.fold.active)
        parts = []
        for rows in np.array_split(np.arange(len(labels)), len(labels) // _BATCH_SIZE + 1):
            images = fitted.features.only(["aligned"]).batch(fold.scored[rows])["aligned"]
            scores = np.float32(images) @ texts[fold.active].T
            parts.append(Evidence.of(scores, fitted.network.seen, labels[rows], no_evidence(0.0 * rows)))
        batches.append(Evidence.join(parts))
    evidence = Evidence.pool(batches)
    return metrics.accuracies(evidence, evidence.lead)["h"]


def _parts(folds: Sequence[FittedFold], evidence: Evidence) -> np.ndarray:
    """For each row, the part it is scored with: its fold or, if there is just one, its half of the classes."""
    if len(folds) > 1:
        return np.repeat(np.arange(len(folds)), [len(fitted.fold.scored) for fitted in folds])
    parts = np.zeros(len(evidence), int)
    for side in (evidence.from_seen, ~evidence.from_seen):
        parts[side] = np.unique(evidence.labels[side], return_inverse=True)[1] % 2
    return parts


def _best(trials: _Trials, candidates: dict[str, tuple[float, ...]], rows: np.ndarray) -> Chosen:
    """Vary each setting with the others at their defaults, and keep what does clearly better on `rows`."""
    defaults = {key: values[0] for key, values in candidates.items()}
    base = trials.evidence(defaults).take(rows)
    handicap = _CONVINCING_GAIN / math.sqrt(len(np.unique(base.labels[~base.from_seen])))

    def merit(key: str, value: float) -> float:
        evidence = trials.evidence({**defaults, key: value}).take(rows)
        area = metrics.ausuc(evidence, evidence.lead)
        figure = 100 * evidence.weights @ evidence.right if area is None else area
        return figure - handicap * (value != defaults[key])

    return {
        key: values[np.argmax([merit(key, value) for value in values])] for key, values in candidates.items()
    }
