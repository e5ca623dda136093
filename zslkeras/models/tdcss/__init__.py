"""TDCSS: task-correlated disentanglement and controllable sample synthesis."""

from zslkeras.models.tdcss.model import TDCSS

__all__ = ["TDCSS"]
