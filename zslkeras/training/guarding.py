"""Fitting the guard of the final network."""

import math

import numpy as np
import tensorflow as tf

from zslkeras.data.limits import photos_a_class
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.gating.guard import Guard
from zslkeras.network import Network
from zslkeras.support.sampling import some_of_each
from zslkeras.training.choosing import Choice
from zslkeras.training.folds import renumbered

_PHOTOS_A_CLASS = 32
# In favour of a seen class, on its mean photo. Photos that a model learnt from flatter it, so even odds are too few.
_LEAST_ODDS = 2
_NO_LIMIT = 1e6


def fit_guard(network: Network, features: FeatureRows, choice: Choice) -> Guard:
    """`features` are those of the training rows."""
    gate, embeddings = network.gate, network.class_embeddings.numpy()
    labels = renumbered(choice.trials.data.labels, network.seen)
    rows = some_of_each(labels, photos_a_class(_PHOTOS_A_CLASS, len(embeddings)))
    observed = features.only(network.reads).take(rows).gathered(network.observe)
    anchors, signals = (
        tf.math.unsorted_segment_mean(observed[name], labels[rows], labels.max() + 1).numpy()
        for name in ("embedding", "signals")
    )
    own = np.sum(anchors * embeddings[network.seen], axis=1)
    limits = gate.margin(own, signals, 0 * own) - math.log(_LEAST_ODDS) * gate.temperatures[2]
    # A class that other seen ones outscore anyway, as a mixed bag is, would hold every unseen class back for nothing.
    truths, answers = choice.seen_answers()
    lead = np.bincount(truths, np.where(truths == answers, 1, -1), len(network.seen))
    limits[lead[network.seen] < 0] = _NO_LIMIT
    return Guard(anchors, limits / gate.unseen_weight, []).with_classes(embeddings, network.seen)
