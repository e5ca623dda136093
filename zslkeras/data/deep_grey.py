"""Grey values of more than eight bits. Files seldom say how many they use, so the values must."""

from typing import Any

import numpy as np

_LEVELS = tuple(2.0**bits for bits in (8, 10, 12, 14, 16, 24, 31, 32))
_WIDENED_BYTE = 257
# Resampling and sharpening leave floats a little beyond black and white.
_OVERSHOOT = 0.25
_LARGEST_FRACTION = 16


def eight_bit(values: np.ndarray) -> np.ndarray:
    """Scale integers or floats, of either sign, to uint8."""
    overshoot = _OVERSHOOT if values.dtype.kind == "f" else 0.0
    values = np.nan_to_num(values.astype(np.float64), copy=False, posinf=0, neginf=0)
    if values.min() < -overshoot * values.max():
        values -= values.min()
    if overshoot and values.max() < _LARGEST_FRACTION:
        values *= 255 / (1 if values.max() < 1 + overshoot else values.max())
    return top_eight_bits(np.rint(values), overshoot=overshoot).clip(0, 255).astype(np.uint8)


def top_eight_bits(values: Any, ops: Any = np, overshoot: float = 0.0) -> Any:
    """Of whole numbers held as floats, at the least usual depth that fits. For tensors, `ops` is `keras.ops`."""
    # Eight bits that were widened to sixteen show it, however dark they are.
    least = ops.where(ops.all(values % _WIDENED_BYTE == 0), 2.0**15, 0.0)
    brightest = ops.maximum(ops.max(values) / (1 + overshoot), least)
    usual, beyond = ops.array(_LEVELS), ops.maximum(brightest + 1, _LEVELS[-1])
    return ops.floor(values * (256 / ops.min(ops.where(brightest < usual, usual, beyond))))
