"""Taking a few of many."""

import numpy as np


def evenly_spaced(items: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` items, the first and the last among them."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


def some_of_each(labels: np.ndarray, most: int) -> np.ndarray:
    """The positions of up to `most` rows of each label, evenly spaced among its rows."""
    order = np.argsort(labels, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return np.concatenate([evenly_spaced(run, most) for run in runs])
