"""Fitting the guard of the final network."""

import numpy as np
import tensorflow as tf

from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.gating.gate import Gate
from zslkeras.gating.guard import Guard
from zslkeras.network import Network
from zslkeras.support.sampling import evenly_spaced, some_of_each
from zslkeras.training.choosing import Choice
from zslkeras.training.folds import renumbered
from zslkeras.training.trials import evidence_of

_PHOTOS_A_CLASS, _KEPT_ROWS_A_FOLD = 32, 256
# In deviations of seen images' margins. A class is guarded if its mean photo is this clear of other seen classes,
_CLEAR = 1.0
# and may then fall this far behind an unseen one, which leaves it about a third of its photos.
_SLACK = 0.5
_UNGUARDED = 1e6


def fit_guard(network: Network, features: FeatureRows, choice: Choice) -> Guard | None:
    """`features` are those of the training rows. There is no guard if no seen image could be held out."""
    evidence, gate, data = choice.trials.evidence(choice.chosen), choice.gate, choice.trials.data
    if not evidence.two_sided or gate.kind not in ("soft", "stacking"):
        return None
    fresh = gate.margin_of(evidence)[evidence.from_seen]
    labels = renumbered(data.labels, data.seen)
    anchors, signals = _class_means(network, features, labels)
    # Photos that a model learnt from flatter it, and the more so the fewer a class has.
    scarcity = 1 / np.bincount(labels)
    flattery = (_learnt_margin(choice, gate) - fresh.mean()) * scarcity / scarcity.mean()
    embeddings = network.class_embeddings.numpy()
    own, rival = _own_and_rival(anchors, embeddings[data.seen])
    own -= flattery
    limits = (gate.margin(own, signals, 0 * own) + _SLACK * fresh.std()) / gate.unseen_weight
    guard = Guard(anchors, np.where(own - rival > _CLEAR * fresh.std(), limits, _UNGUARDED), [])
    return guard.with_classes(embeddings, data.seen)


def _class_means(network: Network, features: FeatureRows, labels: np.ndarray) -> list[np.ndarray]:
    """The mean embedding, and the mean signals, of each seen class."""
    rows = some_of_each(labels, _PHOTOS_A_CLASS)
    observed = features.only(network.reads).take(rows).gathered(network.observe)
    return [
        tf.math.unsorted_segment_mean(observed[name], labels[rows], labels.max() + 1).numpy()
        for name in ("embedding", "signals")
    ]


def _own_and_rival(anchors: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each mean photo's score for its own class, and for the best other one."""
    own, rival = np.empty((2, len(anchors)))
    for part in np.array_split(np.arange(len(anchors)), len(anchors) // 1024 + 1):
        scores, at = tf.matmul(anchors[part], classes, transpose_b=True).numpy(), (np.arange(len(part)), part)
        own[part], scores[at] = scores[at], -np.inf
        rival[part] = scores.max(axis=1)
    return own, rival


def _learnt_margin(choice: Choice, gate: Gate) -> float:
    """The mean margin of the folds' own training rows."""
    trials, margins = choice.trials, []
    for index, fitted in enumerate(trials.folds):
        fold, network = fitted.fold, fitted.network
        rows = evenly_spaced(fold.kept, _KEPT_ROWS_A_FOLD)
        observed = fitted.features.only(network.reads).take(rows).gathered(network.observe)
        classes, labels = (
            trials.classes(index, choice.chosen, fold.active),
            renumbered(trials.data.labels[rows], fold.active),
        )
        evidence = evidence_of(observed["embedding"].__getitem__, classes, network.seen, labels, observed)
        margins.append(gate.margin_of(evidence).mean())
    return float(np.mean(margins))
