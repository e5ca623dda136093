"""The methods by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type Fit = Callable[[Any], Any]
"""From a `zslkeras.training.stage.Stage` to a `zslkeras.models.Scorer`."""


@dataclass(frozen=True)
class Method:
    description: str
    fit: Fit | None = None
    """None for a built-in method, whose function is in `training/scorers.py`: that needs TensorFlow."""


METHODS = {
    "ensemble": Method("SetNet and prototypes together; the default without words"),
    "setnet": Method("Attention maps kept diverse, each projected into class-vector space"),
    "prototypes": Method(
        "Kernel regression from class vectors to class means; the quickest, and the default with words"
    ),
    "tdcss": Method("Disentangled features, with samples synthesised for unseen classes"),
}


def register_method(name: str, fit: Fit, description: str = "") -> None:
    """Make `fit`, which returns a scorer trained on a `Stage`, available as `method=name`."""
    # A module that is run again, as a notebook's cell is, may replace its own method.
    if (taken := METHODS.get(name)) and not (taken.fit and taken.fit.__module__ == fit.__module__):
        raise ValueError(f"A method is already registered under this name. Received: name={name!r}.")
    METHODS[name] = Method(description, fit)
