"""What `predict` says of one image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import scipy.special


@dataclass(frozen=True)
class Prediction:
    image: str | None
    """The file's path, if it had one."""
    classes: list[str] = field(default_factory=list)
    """Best first."""
    probabilities: list[float] = field(default_factory=list)
    p_unseen: float | None = None
    """The probability on all unseen classes together."""
    unknown: bool | None = None
    """Whether the picture is like no class in the table."""
    error: str | None = None
    """Why the image could not be read, in which case there are no classes."""

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "error" or value}


def ranked(
    outputs: Mapping[str, Any], names: Sequence[str], candidates: np.ndarray, top: int
) -> Iterator[Prediction]:
    """For each row of a network's `outputs`, the `top` classes among the `candidates`."""
    logits = np.asarray(outputs["logits"])[:, candidates]
    probabilities = scipy.special.softmax(logits, axis=1)
    p_unseen, unknown = (np.asarray(outputs[name]).tolist() for name in ("p_unseen", "unknown"))
    for row, best in enumerate(np.argsort(-logits, axis=1, kind="stable")[:, :top]):
        classes = [names[index] for index in candidates[best]]
        yield Prediction(None, classes, probabilities[row, best].tolist(), p_unseen[row], unknown[row])


def percent(probability: float) -> str:
    """No probability is rounded to a certainty."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
