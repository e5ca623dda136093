"""Deciding, from a few training images, whether a second backbone tells the classes apart better, and its weight."""

import numpy as np

from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models.head import unit
from zslkeras.support.sampling import evenly_spaced, some_of_each

ENOUGH = 0.95
"""At this `tidiness` one backbone leaves a second too little to gain."""
CLEAR_GAIN = 0.08
"""As a share of what one backbone falls short by. An update cannot add a second, so a small gain counts."""

_MOST_CLASSES, _MOST_PHOTOS = 48, 192
_WEIGHTS = (0.4, 2.5)
# The first backbone also speaks through the words, so a partner that is as good gets the larger weight.
_LEADS = (-0.15, 0.0)


def sample_rows(labels: np.ndarray) -> np.ndarray:
    classes = evenly_spaced(np.unique(labels), _MOST_CLASSES)
    rows = np.flatnonzero(np.isin(labels, classes))
    return rows[some_of_each(labels[rows], _MOST_PHOTOS // len(classes))]


def tidiness(features: FeatureRows, labels: np.ndarray, groups: np.ndarray) -> float:
    """The mean average precision with which a photo finds its class's other groups; 1 if none has any."""
    vectors = unit(np.float32(features.only(["pooled"]).batch(slice(None))["pooled"])).numpy()
    vectors = unit(vectors - vectors.mean(axis=0)).numpy()
    is_other = groups[:, None] != groups
    nearest_first = np.argsort(np.where(is_other, -vectors @ vectors.T, np.inf), axis=1)
    hits = np.take_along_axis(is_other & (labels[:, None] == labels), nearest_first, axis=1)
    hits = hits[hits.any(axis=1)]
    precisions = hits * np.cumsum(hits, axis=1) / np.arange(1, len(labels) + 1)
    return float(np.mean(precisions.sum(axis=1) / hits.sum(axis=1))) if len(hits) else 1.0


def partner_weight(both: FeatureRows, own_width: int, labels: np.ndarray, groups: np.ndarray) -> float:
    """From the pair's features at equal weights, in which the first backbone's come first."""
    pooled = both.only(["pooled"]).batch(slice(None))["pooled"]
    is_partners = np.arange(pooled.shape[1]) >= own_width
    light, heavy = (
        tidiness(FeatureRows.of({"pooled": pooled * np.where(is_partners, weight, 1)}), labels, groups)
        for weight in _WEIGHTS
    )
    return round(float(np.exp(np.interp(heavy - light, _LEADS, np.log(_WEIGHTS)))), 1)
