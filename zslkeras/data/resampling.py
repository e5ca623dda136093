"""Antialiased resizing that rounds as TensorFlow's does.

Pillow's own rounds otherwise. int8 magnifies a change of one level, so a photo's features would depend on which of
the two had put it in the cache.
"""

from functools import lru_cache

import numpy as np

_RADII = {"bilinear": 1, "bicubic": 2}
_HALF = np.float32(0.5)


def resized(pixels: np.ndarray, side: int, interpolation: str) -> np.ndarray:
    """uint8 `[height, width, 3]` to `[side, side, 3]`."""
    if pixels.shape[:2] == (side, side):
        return pixels
    for _ in range(2):
        total = np.zeros((side, *pixels.shape[1:]), "float32")
        for rows, weights in zip(*_taps(len(pixels), side, interpolation), strict=True):
            total += pixels[rows] * weights[:, None, None]
        pixels = np.ascontiguousarray(total.swapaxes(0, 1))
    return (pixels + _HALF).clip(0, 255).astype("uint8")


@lru_cache(maxsize=256)
def _taps(length: int, side: int, interpolation: str) -> tuple[np.ndarray, np.ndarray]:
    """`[taps, side]`: the old rows that each new one sums, and their weights. Every step is in float32."""
    step = np.float32(1 / float(np.float32(side) / np.float32(length)))
    spread = max(step, np.float32(1))
    centres, reach = (np.arange(side, dtype="float32") + _HALF) * step, _RADII[interpolation] * spread
    rows = np.ceil(centres - reach - _HALF) + np.arange(int(2 * reach) + 1, dtype="float32")[:, None]
    distances = np.abs((rows + _HALF - centres) * (1 / spread))
    weights = _keys(distances) if interpolation == "bicubic" else np.maximum(1 - distances, 0)
    weights[(rows < 0) | (rows >= length)] = 0
    return rows.clip(0, length - 1).astype(int), weights * (1 / weights.cumsum(axis=0)[-1])


def _keys(x: np.ndarray) -> np.ndarray:
    near, far = (1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2
    return np.where(x < 1, near, np.where(x < 2, far, 0))
