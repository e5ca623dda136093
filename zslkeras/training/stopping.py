"""Stopping at the epoch that does best on validation rows."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from zslkeras.models.head import Head
from zslkeras.training.callbacks import Watcher

STOPPED_AT = "tdcss.epochs"
"""The setting that a stop chooses for the refit."""


class BestEpoch(Watcher):
    """Ends a fit after `patience` epochs with no higher `merit`, and leaves it with the best epoch's weights."""

    def __init__(self, merit: Callable[[Head], float], patience: int) -> None:
        super().__init__()
        self._merit, self._patience = merit, patience
        self._epoch, self._highest = (keras.Variable(start, dtype="float32") for start in (0, -float("inf")))

    @property
    def epoch(self) -> int:
        """Counted from 1."""
        return int(self._epoch.numpy())

    def watch(self, model: Head) -> list[keras.Variable]:
        return [self._epoch, self._highest, *super().watch(model)]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        done = epoch + 1
        if (merit := np.float32(self._merit(self.model))) > self._highest.numpy():
            self._epoch.assign(done)
            self._highest.assign(merit)
            for kept, weight in self.pairs:
                kept.assign(weight)
        if done - self.epoch >= self._patience or done == self.params["epochs"]:
            self.model.stop_training = True
            for kept, weight in self.pairs:
                weight.assign(kept)
