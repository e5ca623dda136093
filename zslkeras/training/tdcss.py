"""Fitting TDCSS on a stage."""

import math

from zslkeras.models import TDCSS
from zslkeras.models.tdcss.optimizer import FusedAdamW
from zslkeras.training.sections import Schedule
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import build_optimizer, steps_per_epoch


def fit_tdcss(stage: Stage) -> TDCSS:
    settings = stage.settings.tdcss
    arguments = settings.model_dump(exclude={*Schedule.model_fields, "batches"})
    model = TDCSS(stage.seen_vectors, stage.feature_width, stage.unseen_vectors, **arguments)
    if model.components:
        model.adapt(stage.statistics, stage.settings.prototypes.shrinkage)
    rows = len(stage.labels) if settings.batches == "auto" else settings.batches * settings.batch_size
    optimizer = build_optimizer(settings, rows)
    model.compile(
        FusedAdamW.from_config(optimizer.get_config()) if settings.optimizer == "adamw" else optimizer
    )
    # A Keras step holds `rounds` batches.
    size = settings.rounds * settings.batch_size
    steps = math.ceil(steps_per_epoch(rows, settings) / settings.rounds)
    stage.trainer.fit(
        model, [stage.features.only(model.reads)], stage.labels, size, steps, settings.epochs, "tdcss"
    )
    return model
