"""The Keras callbacks that every model is trained with."""

import math
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.models.head import Head
from zslkeras.support.errors import DivergedError
from zslkeras.support.files import written_whole

Logs = dict[str, Any]


class StopOnDivergence(keras.callbacks.Callback):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        finite = all(map(math.isfinite, logs.values()))
        if not (finite and all(np.isfinite(weight).all() for weight in self.model.trainable_weights)):
            raise DivergedError(
                f"{self._name} diverged in epoch {epoch + 1}: its loss or weights are no longer finite. "
                "No model was saved. Lower its learning rate with --set; see `zslkeras list settings`."
            )


class EpochLog(keras.callbacks.Callback):
    """Writes each loss term, and any validation figures, for TensorBoard."""

    def __init__(self, folder: Path, validate: Callable[[Head], dict[str, float]] | None) -> None:
        super().__init__()
        self._writer = tf.summary.create_file_writer(str(folder))
        self._validate = validate

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        figures = self._validate(self.model) if self._validate else {}
        with self._writer.as_default(step=epoch + 1):
            for group, values in (("train", logs), ("validation", figures)):
                for name, value in values.items():
                    tf.summary.scalar(f"{group}/{name}", value)
        self._writer.flush()

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._writer.close()


class Checkpoint(keras.callbacks.Callback):
    """Keeps weights, random state and every optimizer's state after an epoch, in one file replaced whole.

    Unlike `BackupAndRestore`, it serves several optimizers and outlasts the fit, so that a resumed run skips
    the models it has finished.
    """

    least_seconds = 1.0
    """Epochs quicker than this are not each worth a write."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._last_write = time.monotonic()

    @staticmethod
    def _state(model: Head) -> list[keras.Variable]:
        return [
            *model.variables,
            *(variable for optimizer in model.optimizers for variable in optimizer.variables),
        ]

    def restore(self, model: Head) -> int:
        """Return the number of epochs done. A damaged or unfitting checkpoint counts as none."""
        try:
            with np.load(self._path) as stored:
                epochs, values = int(stored["epochs"]), [stored[f"arr_{i}"] for i in range(len(stored) - 1)]
        except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
            return 0
        variables = self._state(model)
        if [value.shape for value in values] != [tuple(variable.shape) for variable in variables]:
            return 0
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        return epochs

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if epoch + 1 == self.params["epochs"] or time.monotonic() - self._last_write >= self.least_seconds:
            with written_whole(self._path) as partial:
                np.savez(
                    partial, *(variable.numpy() for variable in self._state(self.model)), epochs=epoch + 1
                )
            self._last_write = time.monotonic()
