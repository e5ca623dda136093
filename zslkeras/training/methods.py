"""How each built-in method is fitted on a stage."""

from zslkeras.models import Ensemble, Prototypes, SetNet
from zslkeras.training.sections import Schedule
from zslkeras.training.settings import SetNetSettings
from zslkeras.training.stage import Stage


def new_setnet(stage: Stage, feature_width: int, has_map: bool) -> SetNet:
    own = set(SetNetSettings.model_fields) - set(Schedule.model_fields) - {"twin", "hub"}
    arguments = stage.settings.setnet.model_dump(include=own)
    if not has_map:
        arguments["maps"] = 0
    return SetNet(stage.seen_vectors, feature_width, **arguments)


def fit_setnet(stage: Stage, name: str = "setnet") -> SetNet:
    if stage.tuned_setnet is not None:
        return stage.tuned_setnet
    model = new_setnet(stage, stage.feature_width, "map" in stage.features)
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
