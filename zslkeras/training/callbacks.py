"""The Keras callbacks that every model is trained with."""

import math
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.extraction.feature_rows import Batch
from zslkeras.models import TDCSS
from zslkeras.models.head import Head
from zslkeras.support.errors import DivergedError
from zslkeras.support.files import written_whole

Logs = dict[str, Any]


class Watcher(keras.callbacks.Callback):
    """A callback that keeps a spare copy of the model's trainable weights."""

    def watch(self, model: Head) -> list[keras.Variable]:
        """Returns the state that a checkpoint must hold."""
        self.pairs = [(keras.Variable(weight.numpy()), weight) for weight in model.trainable_weights]
        return [spare for spare, _ in self.pairs]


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
    """Writes each loss term, any validation figures and any gradient sizes, for TensorBoard."""

    def __init__(
        self,
        folder: Path,
        validate: Callable[[Head], dict[str, float]] | None,
        sample: tuple[Batch, np.ndarray],
    ) -> None:
        super().__init__()
        self._writer = tf.summary.create_file_writer(str(folder))
        self._validate, self._sample = validate, sample

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        figures = self._validate(self.model) if self._validate else {}
        # They cost a backward pass each, so they are measured after epochs 1, 2, 4, 8 and so on.
        is_due = self._validate and isinstance(self.model, TDCSS) and (epoch + 1).bit_count() == 1
        sizes = self.model.gradient_sizes(*self._sample) if is_due else {}
        with self._writer.as_default(step=epoch + 1):
            for group, values in (("train", logs), ("validation", figures), ("gradient", sizes)):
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
    most_share = 0.05
    """Of the time, that writing may take. A large model's state is hundreds of megabytes."""

    def __init__(self, path: Path, other_state: Sequence[keras.Variable] = ()) -> None:
        super().__init__()
        self._path, self._other_state = path, other_state
        self._next_write = time.monotonic() + self.least_seconds

    def _state(self, model: Head) -> list[keras.Variable]:
        return [
            *model.variables,
            *self._other_state,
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
        planned, started = self.params["epochs"], time.monotonic()
        done = planned if self.model.stop_training else epoch + 1
        if done == planned or started >= self._next_write:
            with written_whole(self._path) as partial:
                np.savez(partial, *(variable.numpy() for variable in self._state(self.model)), epochs=done)
            pause = (time.monotonic() - started) / self.most_share
            self._next_write = time.monotonic() + max(pause, self.least_seconds)
