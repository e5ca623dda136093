"""One fit, from a task to a classifier that has been scored and remembers its photos."""

import time
from dataclasses import replace

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.config.settings import Settings
from zslkeras.data.memory import KINDS, Memory, rows_to_keep
from zslkeras.data.task import Task
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.evaluation.evidence import Outcome
from zslkeras.evaluation.report import completed
from zslkeras.training.feature_source import FeatureSource
from zslkeras.training.run import train
from zslkeras.training.trainer import Trainer


def fit_once[Fitted: Classifier](
    kind: type[Fitted],
    task: Task,
    settings: Settings,
    trainer: Trainer,
    test: bool,
    source: FeatureSource | None = None,
    photos: Memory | None = None,
) -> tuple[Fitted, Outcome | None]:
    """An update gives its `source`, and `photos` with a row for each of the task's."""
    network, classes, provenance, seconds = train(task, settings, trainer, test, source)
    classifier, trained = kind(network, classes, provenance), time.monotonic()
    outcome = classifier.score(task, trainer.progress) if test and len(task.test) else None
    classifier.provenance = provenance.model_copy(update={"photos": _photo_counts(task, outcome)})
    if provenance.trained_from_block is None:
        rows = rows_to_keep(task, test)
        memory = Memory.of(task, rows) if photos is None else photos.take(rows)
        classifier.memory = _with_features(memory, classifier, task, rows)
    seconds["features"] += time.monotonic() - trained
    classifier.report = completed(provenance.report, outcome, seconds)
    return classifier, outcome


def _photo_counts(task: Task, outcome: Outcome | None) -> dict[str, tuple[int, ...]]:
    tested = task.labels[task.test] if outcome else task.labels[:0]
    right = tested[outcome.predicted == tested] if outcome else tested
    counts = np.column_stack(
        [np.bincount(each, minlength=len(task.classes)) for each in (task.labels[task.train], tested, right)]
    )
    return {
        name: tuple(own) for name, own in zip(task.classes.names, counts.tolist(), strict=True) if any(own)
    }


def _with_features(memory: Memory, classifier: Classifier, task: Task, rows: np.ndarray) -> Memory:
    features, network = classifier.features_of(task, rows), classifier.network
    kept = features.only(kind for kind in KINDS if kind in features).batch(slice(None))
    tested = features.only(network.reads).take(np.flatnonzero(memory.is_test))
    # Ready features may be too large for float16.
    if isinstance(network.encoder, ImageEncoder):
        kept = {kind: values.astype("float16") for kind, values in kept.items()}
    return replace(memory, features=kept, observed=tested.gathered(network.observe) if len(tested) else {})
