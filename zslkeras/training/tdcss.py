"""Fitting TDCSS on a stage."""

import math
from dataclasses import replace

from zslkeras.models import TDCSS
from zslkeras.training.sections import Schedule
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import build_optimizer, steps_per_epoch


def fit_tdcss(stage: Stage) -> TDCSS:
    settings = stage.settings.tdcss
    stage = replace(stage, features=stage.features.only(TDCSS.reads))
    arguments = settings.model_dump(exclude={*Schedule.model_fields, "batches"})
    model = TDCSS(stage.seen_vectors, stage.feature_width, stage.unseen_vectors, **arguments)
    if model.cosine:
        model.adapt(stage.sample())
    rows = len(stage.labels) if settings.batches == "auto" else settings.batches * settings.batch_size
    model.compile(build_optimizer(settings, rows))
    # A Keras step holds `rounds` batches.
    size = settings.rounds * settings.batch_size
    steps = math.ceil(steps_per_epoch(rows, settings) / settings.rounds)
    stage.trainer.fit(model, [stage.features], stage.labels, size, steps, settings.epochs, "tdcss")
    return model
