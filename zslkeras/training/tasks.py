"""The task that some settings train on."""

import numpy as np

from zslkeras.data import DataSource, Task, load_task
from zslkeras.data.splits import keep_shots
from zslkeras.errors import InputError
from zslkeras.features.registry import READY_FEATURES
from zslkeras.training.settings import Settings


def task_for(data: DataSource | Task, settings: Settings) -> Task:
    """Load the data, with its classes sorted by name so that the order of a table's rows changes nothing."""
    if isinstance(data, DataSource):
        data = load_task(data, seed=settings.seed, ready_features=settings.backbone == READY_FEATURES)
    task = data.with_classes(np.argsort(data.classes.names))
    if task.seen.sum() < 3:
        raise InputError(f"A fit needs images of 3 classes or more. {task.name} has {task.seen.sum()}.")
    return task if settings.shots == "all" else keep_shots(task, settings.shots, settings.seed)
