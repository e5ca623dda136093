"""How each built-in method is fitted on a stage."""

import math

import numpy as np

from zslkeras.config.methods import METHODS
from zslkeras.config.settings import Schedule, SetNetSettings, TDCSSSettings
from zslkeras.models import TDCSS, Ensemble, Prototypes, Scorer, SetNet
from zslkeras.training.averaging import RunningAverage
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import build_optimizer, steps_per_epoch


def new_setnet(stage: Stage, feature_width: int, has_map: bool) -> SetNet:
    own = set(SetNetSettings.model_fields) - set(Schedule.model_fields) - {"twin"}
    given = stage.settings.setnet.model_dump(include=own)
    arguments = {name: value for name, value in given.items() if value != "auto"}
    if not has_map:
        arguments["maps"] = 0
    return SetNet(stage.seen_vectors, feature_width, **arguments)


def fit_setnet(stage: Stage, name: str = "setnet") -> SetNet:
    if stage.tuned_setnet is not None:
        return stage.tuned_setnet
    has_map = "map" in stage.features and stage.settings.setnet.maps > 0
    model = new_setnet(stage, stage.features.shape("map" if has_map else "pooled")[-1], has_map)
    if model.cosine:
        model.adapt(stage.sample())
    stage.train(model, stage.settings.setnet, name)
    return model


def fit_prototypes(stage: Stage) -> Prototypes:
    settings = stage.settings.prototypes
    model = Prototypes(stage.seen_vectors, stage.feature_width, settings.kernel_width, power=settings.power)
    model.adapt(stage.statistics, settings.shrinkage, settings.evenness, settings.freedom)
    return model


def fit_ensemble(stage: Stage) -> Ensemble:
    return Ensemble(fit_setnet(stage), fit_prototypes(stage))


def new_tdcss(
    seen_vectors: np.ndarray,
    feature_width: int,
    unseen_vectors: np.ndarray,
    settings: TDCSSSettings,
    rows: int,
) -> TDCSS:
    """A model compiled for epochs of `rows` images."""
    arguments = settings.model_dump(
        exclude={*Schedule.model_fields, "batches", "patience", "averaged_epochs"}
    )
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
    average = [RunningAverage(settings.averaged_epochs)] if settings.averaged_epochs > 1 else []
    watchers = [*average, *([stage.stopping] if stage.stopping else [])]
    stage.trainer.fit(
        model, [features], stage.labels, size, steps, settings.epochs, "tdcss", watchers=watchers
    )
    return model


_BUILT_IN = {"ensemble": fit_ensemble, "setnet": fit_setnet, "prototypes": fit_prototypes, "tdcss": fit_tdcss}


def fit_scorer(stage: Stage) -> Scorer:
    """By the method that the stage's settings name."""
    name = stage.settings.method
    return (METHODS[name].fit or _BUILT_IN[name])(stage)
