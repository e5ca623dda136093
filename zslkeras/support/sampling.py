"""Taking a few of many."""

import numpy as np


def evenly_spaced(items: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` items, the first and the last among them."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
