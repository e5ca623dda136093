"""Running Keras's `fit` for any model of a stage, with progress, logs and checkpoints."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.config.settings import Schedule
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models.head import Head
from zslkeras.models.optimizer import FusedAdamW
from zslkeras.support.layers import prefetched
from zslkeras.support.progress import Advance, Forecast, Progress
from zslkeras.training.callbacks import Checkpoint, EpochLog, StopOnDivergence, Watcher

_WARM_UP_SHARE = 0.15


def distribution_strategy() -> tf.distribute.Strategy:
    """The strategy whose scope the caller is in; failing that, one over all GPUs if there are several."""
    if not tf.distribute.has_strategy() and len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def steps_per_epoch(rows: int, schedule: Schedule) -> int:
    steps = max(math.ceil(rows / schedule.batch_size), math.ceil(schedule.least_steps / schedule.epochs))
    return min(steps, math.ceil(schedule.most_steps / schedule.epochs) or steps)


def build_optimizer(schedule: Schedule, rows: int, rate: float | None = None) -> keras.Optimizer:
    learning_rate: Any = rate or schedule.rate
    if schedule.one_cycle:
        steps = schedule.epochs * steps_per_epoch(rows, schedule)
        warm_up = math.ceil(_WARM_UP_SHARE * steps)
        learning_rate = keras.optimizers.schedules.CosineDecay(
            learning_rate / 25, max(steps - warm_up, 1), warmup_target=learning_rate, warmup_steps=warm_up
        )
    if schedule.optimizer == "sgd":
        return keras.optimizers.SGD(learning_rate, momentum=0.9, weight_decay=schedule.decay)
    return FusedAdamW(learning_rate, weight_decay=schedule.decay)


def batches(
    views: Sequence[FeatureRows], labels: np.ndarray, size: int, seed: int, skip: int = 0
) -> tf.data.Dataset:
    """Endless shuffled batches of one size, each from a random one of `views`, less the first `skip`."""

    def orders() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng, waiting = np.random.default_rng(seed), np.empty(0, np.int64)
        while True:
            while len(waiting) < size:
                waiting = np.concatenate([waiting, rng.permutation(len(labels))])
            yield waiting[:size], rng.integers(len(views), size=size)
            waiting = waiting[size:]

    upcoming, next_step = orders(), 0

    def read(step: int) -> list[np.ndarray]:
        nonlocal upcoming, next_step
        if step != next_step:
            upcoming = islice(orders(), int(step), None)
        (rows, view_of), next_step = next(upcoming), int(step) + 1
        parts = [view.batch(rows[view_of == i]) for i, view in enumerate(views)]
        arrays = [np.concatenate([p[k] for p in parts]) if len(parts) > 1 else parts[0][k] for k in kinds]
        return [*arrays, labels[rows[np.argsort(view_of, kind="stable")]]]

    def load(step: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        like = [*kinds.values(), labels]
        tensors = tf.numpy_function(read, [step], [array.dtype for array in like])
        *features, batch_labels = [
            tf.ensure_shape(tensors[i], (size, *array.shape[1:])) for i, array in enumerate(like)
        ]
        return dict(zip(kinds, features, strict=True)), batch_labels

    kinds = views[0].batch(slice(0))
    # Not `from_generator`, which retunes malloc for the whole process to hand every large block back.
    return prefetched(tf.data.Dataset.counter(skip).map(load))


def _on_each_step(advance: Advance, skipped: int = 0) -> keras.callbacks.Callback:
    steps = count()

    def begin(batch: int, logs: Any = None) -> None:
        if next(steps) >= skipped:
            advance(1)

    return keras.callbacks.LambdaCallback(on_train_batch_begin=begin)


@dataclass(frozen=True)
class Trainer:
    """Trains the models of one stage."""

    seed: int = 0
    title: str = "Training"
    progress: Progress = field(default_factory=Progress)
    logs: Path | None = None
    checkpoints: Path | None = None
    validate: Callable[[Head], dict[str, float]] | None = None
    """Figures on held-out rows, logged after each epoch. Nothing is chosen by them."""

    def within(self, folder: str, title: str) -> Trainer:
        logs, checkpoints = (parent and parent / folder for parent in (self.logs, self.checkpoints))
        return replace(self, title=title, logs=logs, checkpoints=checkpoints)

    def fit(
        self,
        model: Head,
        views: Sequence[FeatureRows],
        labels: np.ndarray,
        batch_size: int,
        steps: int,
        epochs: int,
        name: str,
        whole_run_steps: float | None = None,
        watchers: Sequence[Watcher] = (),
    ) -> None:
        """Fit a compiled model for `epochs` of `steps` batches, going on from its checkpoint if it has one.

        `whole_run_steps` is how many such steps are left in the run, for the estimate of its time.
        """
        other_state = [variable for watcher in watchers for variable in watcher.watch(model)]
        checkpoint = self.checkpoints and Checkpoint(self.checkpoints / f"{name}.npz", other_state)
        job, done = f"{self.title}, {name}", checkpoint.restore(model) if checkpoint else 0
        if done:
            self.progress.note(f"{job}: resuming after epoch {done} of {epochs}.")
        if done >= epochs:
            return
        left = (epochs - done) * steps
        forecast = Forecast(
            self.progress, "The rest of training" if whole_run_steps else job, whole_run_steps or left
        )
        replicas = model.distribute_strategy.num_replicas_in_sync
        size = replicas * math.ceil(min(batch_size, len(labels)) / replicas)
        sample = np.random.default_rng(self.seed).permutation(len(labels))[:size]
        log = self.logs and EpochLog(
            self.logs / name, self.validate, (views[0].batch(sample), labels[sample])
        )
        with self.progress.steps(job, left) as advance:
            # The forecast's clock must start after the first step, which traces the graph.
            shows = [_on_each_step(advance), _on_each_step(forecast.advance, skipped=1)]
            model.fit(
                batches(views, labels, size, self.seed, skip=done * steps),
                epochs=epochs,
                initial_epoch=done,
                steps_per_epoch=steps,
                callbacks=list(filter(None, [StopOnDivergence(name), *watchers, log, checkpoint, *shows])),
                shuffle=False,
                verbose=0,
            )
