"""One run of the protocol, from a task to a network and the record of how it was made."""

import time
from importlib.metadata import version

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.settings import Settings
from zslkeras.data import fingerprints
from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.task import ClassTable, Task
from zslkeras.encoders.encoder import PARTNER, ImageEncoder
from zslkeras.evaluation.report import dataset_facts
from zslkeras.extraction.runtimes import resolve_precision
from zslkeras.network import Network
from zslkeras.storage.manifest import Provenance
from zslkeras.training.advice import advice
from zslkeras.training.estimate import estimate
from zslkeras.training.feature_source import FeatureSource, prepare_source
from zslkeras.training.folds import TrainingSet
from zslkeras.training.names_alone import without_validation
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer

_REPORTED = {"method", "gate", "finetune", "recipe", "shots", "seed", "words", "unseen_share"}


def train(
    task: Task, settings: Settings, trainer: Trainer, for_test: bool, source: FeatureSource | None = None
) -> tuple[Network, ClassTable, Provenance, dict[str, float]]:
    """Also returns the seconds spent on "features" and on "training"."""
    started = time.monotonic()
    source = source or prepare_source(task, settings, trainer.progress, for_test)
    prepared = time.monotonic()
    if "map" not in source.rows and source.start is None and settings.method in ("ensemble", "setnet"):
        trainer.progress.note("These features have no map to attend to, so SetNet has a single projector.")
    data = TrainingSet.of(task, source.classes)
    if data.seen.sum() < FEWEST_SEEN_CLASSES:
        network, chosen = without_validation(source, data, settings)
        ran = {"method": "names", "gate": "none", **estimate(None), "warnings": []}
    else:
        protocol = Protocol(source, data, settings, trainer)
        choice = protocol.choose(protocol.fit_validation_folds())
        final = protocol.fit_final_fold()
        network, chosen = protocol.finish(final, choice), choice.chosen
        ran = {
            **estimate(choice, None if task.is_guess is None else task.is_guess[task.train]),
            "warnings": advice(task, network, final, choice, source.trust),
        }

    backbone, precision = settings.backbone, "float32"
    if not isinstance(source.encoder, ImageEncoder):
        backbone = backbone if backbone == READY_FEATURES else "ready features"
    elif source.start != 0:
        backbone = "+".join(
            each.backbone for each in (source.encoder, source.encoder.branches.get(PARTNER)) if each
        )
        precision = resolve_precision(settings.features.precision, source.encoder)
    report = {
        "dataset": dataset_facts(task, task.seen),
        "backbone": backbone,
        **settings.model_dump(include=_REPORTED),
        "precision": precision,
        "close_up": isinstance(source.encoder, ImageEncoder) and source.encoder.close_up,
        **ran,
        "chosen": {**chosen, **network.gate.to_json()},
        "version": version("zslkeras"),
    }
    provenance = Provenance(
        report=report,
        settings=settings.model_dump(),
        precision=precision,
        trained_from_block=source.start,
        trained_on=fingerprints.pack(fingerprints.row_marks(task, task.train)),
        trained_on_looks=fingerprints.pack(fingerprints.row_looks(task, task.train)),
        prompts=source.prompts,
    )
    return (
        network,
        data.classes,
        provenance,
        {"features": prepared - started, "training": time.monotonic() - prepared},
    )
