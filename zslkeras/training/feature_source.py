"""Where a fit's features come from: a frozen backbone, a backbone that trains, or a file."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from zslkeras.config.backbones import READY_FEATURES, find_backbone
from zslkeras.config.settings import Settings
from zslkeras.data.task import Task
from zslkeras.encoders.building import build_encoder
from zslkeras.encoders.encoder import Encoder, ImageEncoder, ReadyFeatures
from zslkeras.extraction.extract import WIDE_VIEW, extract, task_features
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress
from zslkeras.training.close_up_choice import takes_close_ups


@dataclass(frozen=True, eq=False)
class FeatureSource:
    encoder: Encoder
    rows: FeatureRows
    """For each training row: its features or, if the backbone trains, the "input" of block `start`."""
    start: int | None = None
    views: Sequence[FeatureRows] = ()
    """The forms of `rows` that a backbone is trained on."""


def encoder_for(task: Task, settings: Settings, progress: Progress) -> ImageEncoder:
    if settings.backbone == READY_FEATURES:
        raise InputError("--backbone xlsa17 names a benchmark's ready features, and this data has images.")
    keras.utils.set_random_seed(settings.seed)
    given = settings.features.model_dump(exclude={"precision", "close_up"})
    encoder = build_encoder(
        find_backbone(settings.backbone),
        thawed=settings.thaw.blocks if settings.finetune else 0,
        **{name: value for name, value in given.items() if value != "auto"},
    )
    return replaced(encoder, close_up=takes_close_ups(encoder, task, settings, progress))


def prepare_source(
    task: Task, settings: Settings, progress: Progress, for_test: bool = False
) -> FeatureSource:
    """Put the training rows through whatever is frozen.

    `for_test` puts the test images in the cache too, so that an unreadable one is named before any training.
    """
    precision = settings.features.precision
    if task.features is not None:
        if settings.finetune:
            raise InputError("Fine-tuning needs images, and this data has only ready features.")
        lowest = min(
            task.features[rows].min() for rows in np.array_split(task.train, len(task.train) // 4096 + 1)
        )
        ready = ReadyFeatures(task.features.shape[1], root=bool(settings.features.root and lowest >= 0))
        return FeatureSource(ready, task_features(ready, task, task.train, precision, progress))
    encoder = encoder_for(task, settings, progress)
    assert task.images is not None
    images = [task.images[row] for row in task.train]
    tested = [task.images[row] for row in task.test] if for_test else []
    start, thaw = None, settings.thaw
    if settings.finetune or settings.backbone == "tiny":
        start = 0 if thaw.blocks == "all" else max(len(encoder.blocks) - thaw.blocks, 0)
    rows = extract(encoder, images + tested, precision, progress, start).take(np.arange(len(images)))
    if start is None:
        return FeatureSource(encoder, rows)

    if start == 0:
        views = [WIDE_VIEW if encoder.crop < 1 else 0]
    else:
        views = list(range(thaw.views)) if thaw.mirror else list(range(0, 2 * thaw.views, 2))
    forms = [extract(encoder, images, precision, progress, start, view) if view else rows for view in views]
    return FeatureSource(encoder, rows, start, forms)


def plain_features(task: Task, settings: Settings, progress: Progress) -> np.ndarray:
    """The pooled vector of each row in the split, less the square root, which a fit on them takes again."""
    encoder, rows = encoder_for(task, settings, progress), np.union1d(task.train, task.test)
    cached = task_features(encoder, task, rows, settings.features.precision, progress)
    pooled = cached.only(["pooled"]).batch(slice(None))["pooled"].astype("float32")
    return pooled**2 if encoder.readout.root else pooled
