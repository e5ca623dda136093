"""Fitting TDCSS on a stage."""

import math

import numpy as np

from zslkeras.models import TDCSS
from zslkeras.training.sections import Schedule
from zslkeras.training.stage import Stage
from zslkeras.training.tdcss_settings import TDCSSSettings
from zslkeras.training.trainer import build_optimizer, steps_per_epoch


def new_tdcss(
    seen_vectors: np.ndarray,
    feature_width: int,
    unseen_vectors: np.ndarray,
    settings: TDCSSSettings,
    rows: int,
) -> TDCSS:
    """A model compiled for epochs of `rows` images."""
    arguments = settings.model_dump(exclude={*Schedule.model_fields, "batches"})
    model = TDCSS(seen_vectors, feature_width, unseen_vectors, **arguments)
    model.compile(build_optimizer(settings, rows))
    return model


def fit_tdcss(stage: Stage) -> TDCSS:
    settings = stage.settings.tdcss
    rows = len(stage.labels) if settings.batches == "auto" else settings.batches * settings.batch_size
    model = new_tdcss(stage.seen_vectors, stage.feature_width, stage.unseen_vectors, settings, rows)
    if model.components:
        model.adapt(stage.statistics, stage.settings.prototypes.shrinkage)
    # A Keras step holds `rounds` batches.
    size = settings.rounds * settings.batch_size
    steps = math.ceil(steps_per_epoch(rows, settings) / settings.rounds)
    features = stage.features.only(model.reads)
    stage.trainer.fit(model, [features], stage.labels, size, steps, settings.epochs, "tdcss")
    return model
