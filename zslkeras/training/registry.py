"""The methods by name."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zslkeras.models.scorer import Scorer
    from zslkeras.training.stage import Stage


@dataclass(frozen=True)
class Method:
    fit: Callable[[Stage], Scorer]
    description: str


METHODS: dict[str, Method] = {}


def register_method(name: str, fit: Callable[[Stage], Scorer], description: str = "") -> None:
    """Make `fit`, which returns a scorer trained on a `Stage`, available as `method=name`."""
    if name in METHODS and not METHODS[name].fit.__module__.startswith(fit.__module__):
        raise ValueError(f"A method is already registered under this name. Received: name={name!r}.")
    METHODS[name] = Method(fit, description)


def _built_in(name: str, module: str, description: str) -> None:
    """The function is looked up at its first use, so that checking a name does not import TensorFlow."""

    def fit(stage: Stage) -> Scorer:
        return getattr(importlib.import_module(f"zslkeras.training.{module}"), f"fit_{name}")(stage)

    register_method(name, fit, description)


_built_in("ensemble", "methods", "SetNet and prototypes together; the default")
_built_in("setnet", "methods", "Attention maps kept diverse, each projected into class-vector space")
_built_in("prototypes", "methods", "Kernel regression from class vectors to class means; the quickest")
_built_in("tdcss", "tdcss", "Disentangled features, with samples synthesised for unseen classes")
