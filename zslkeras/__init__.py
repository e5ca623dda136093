"""Zero-shot image recognition on Keras: name classes that had no training images.

Names are imported at their first use, because TensorFlow takes seconds to load.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zslkeras import models
    from zslkeras.api import extract_features, fit, load, tune
    from zslkeras.config.methods import register_method
    from zslkeras.support.errors import InputError, ZslError

__all__ = ["InputError", "ZslError", "extract_features", "fit", "load", "models", "register_method", "tune"]

_HOMES = {"InputError": "support.errors", "ZslError": "support.errors", "register_method": "config.methods"}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("zslkeras")
    if name == "models":
        return importlib.import_module("zslkeras.models")
    if name in __all__:
        return getattr(importlib.import_module(f"zslkeras.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'zslkeras' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
