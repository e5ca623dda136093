"""What helps a user understand a model: explanations, report.html and TensorBoard's summary.

The writers are imported at their first use, so that `formats` can be had without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zslkeras.reporting.board import write_board
    from zslkeras.reporting.report import write_report

__all__ = ["write_board", "write_report"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.{name.removeprefix('write_')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
