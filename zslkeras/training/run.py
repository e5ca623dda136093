"""One run of the protocol, from a task to a network and the record of how it was made."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.settings import Settings
from zslkeras.data import fingerprints
from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.task import ClassTable, Image, Task
from zslkeras.encoders.encoder import PARTNER, ImageEncoder
from zslkeras.evaluation.report import Report, dataset_facts
from zslkeras.extraction.extract import extract
from zslkeras.extraction.runtimes import resolve_precision
from zslkeras.network import Network
from zslkeras.storage.manifest import Provenance
from zslkeras.training.advice import advice
from zslkeras.training.choosing import Choice
from zslkeras.training.estimate import estimate
from zslkeras.training.feature_source import FeatureSource, prepare_source
from zslkeras.training.folds import TrainingSet
from zslkeras.training.names_alone import without_validation
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer
from zslkeras.training.unlabelled import adapted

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
    data, choice = TrainingSet.of(task, source.classes), None
    ran: dict[str, Any]
    if data.seen.sum() < FEWEST_SEEN_CLASSES:
        network, chosen = without_validation(source, data, settings)
        ran = {"method": "names", "gate": "none", **estimate(None), "warnings": []}
    else:
        protocol = Protocol(source, data, settings, trainer)
        choice = protocol.choose(protocol.fit_validation_folds())
        final = protocol.fit_final_fold(choice)
        network, chosen = protocol.finish(final, choice), choice.chosen
        ran = {
            **estimate(choice),
            **advice(task, network, final, choice, source.trust),
        }
    if task.unlabelled is not None:
        network = _with_pile(network, task.unlabelled, choice, settings, trainer, ran)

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
        "close_up": isinstance(source.encoder, ImageEncoder) and source.encoder.takes_close_ups,
        **ran,
        "chosen": {**chosen, **network.gate.to_json()},
        "version": version("zslkeras"),
    }
    learnt = (
        fingerprints.pack(of(task, task.train)) for of in (fingerprints.row_marks, fingerprints.row_looks)
    )
    marks, looks = fingerprints.with_images(next(learnt), next(learnt), task.unlabelled or ())
    provenance = Provenance(
        report=report,
        settings=settings.model_dump(),
        precision=precision,
        trained_from_block=source.start,
        trained_on=marks,
        trained_on_looks=looks,
        prompts=source.prompts,
    )
    return (
        network,
        data.classes,
        provenance,
        {"features": prepared - started, "training": time.monotonic() - prepared},
    )


def _with_pile(
    network: Network,
    pile: Sequence[Image],
    choice: Choice | None,
    settings: Settings,
    trainer: Trainer,
    report: Report,
) -> Network:
    """Also says in `report` what came of it."""
    result = adapted(
        network, extract(network.image_encoder, pile, settings.features.precision, trainer.progress), choice
    )
    report["unlabelled"] = {"photos": len(pile), "used": result.refusal is None}
    if result.refusal:
        report["warnings"].append(f"The unlabelled photos were not used: {result.refusal}.")
    if (h := report["evidence"]["photos"]) is not None:
        report["evidence"]["unlabelled"] = min(h + (result.gain or 0), 100)
    return result.network
