"""What suits most subjects. A gate stays near it where held-out classes are too few to tell.

The constants were chosen on validation classes of five subjects: see docs/methods.md.
"""

import math
from dataclasses import dataclass

from zslkeras.gating.gate import Gate

_BIAS_PER_LOG_ODDS = 0.06
_LEAST_TEMPERATURE = 0.06
_TEMPERATURE_A_NAME_WEIGHT = 0.007
_CLASSES_FOR_HALF_TRANSFER = 8


@dataclass(frozen=True)
class Usual:
    gate: Gate
    worth: float
    """How many held-out classes its bias counts for."""
    shortfall: float | None = None
    """How far under the mean top score a picture is unknown. None where scores cannot tell."""


def transfer_from(seen_classes: int) -> float:
    """The weight of a guess at an unseen class from the photos of this many others."""
    return seen_classes / (seen_classes + _CLASSES_FOR_HALF_TRANSFER)


def with_words(seen_classes: int, names: float, words_speak: bool) -> Usual:
    """`names` is the weight of the words, with which scores spread."""
    temperature = max(_TEMPERATURE_A_NAME_WEIGHT * names, _LEAST_TEMPERATURE)
    gate = _gate(0.22 + 2.4 / max(seen_classes, 6), temperature, 1.0)
    return Usual(gate, 12, math.hypot(0.05 * names, 0.25) if words_speak else None)


def without_words(seen_classes: int) -> Usual:
    """For scores that are mostly the prototypes' cosines."""
    return Usual(_gate(0.1 + 2.2 / max(seen_classes, 6), _LEAST_TEMPERATURE, transfer_from(seen_classes)), 6)


def _gate(bias: float, temperature: float, unseen_weight: float) -> Gate:
    """The fewer the seen classes, the nearer to one of them any picture seems, so the `bias` is larger."""
    return Gate(
        "stacking",
        bias,
        temperatures=(temperature,) * 3,
        bias_per_log_odds=_BIAS_PER_LOG_ODDS,
        unseen_weight=unseen_weight,
    )
