"""One run of the protocol with its report, and the writing of a model folder."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import zslkeras
from zslkeras.api.model import ZeroShotClassifier
from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.settings import Settings
from zslkeras.data import Task, fingerprints
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.evaluation.report import dataset_facts, over_seeds, warnings_for
from zslkeras.evaluation.summary import Outcome, summarise
from zslkeras.extraction.runtimes import resolve_precision
from zslkeras.reporting.html_report import write_report
from zslkeras.reporting.tensorboard_summary import write_summary
from zslkeras.storage.model_folder import ModelFolder
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.folds import TrainingSet
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer


@dataclass(frozen=True)
class Run:
    classifier: ZeroShotClassifier
    task: Task
    outcome: Outcome | None
    report: dict[str, Any]


def run_once(
    task: Task,
    settings: Settings,
    folder: ModelFolder,
    test: bool,
    progress: Progress,
    is_repeat: bool = False,
) -> Run:
    started = time.monotonic()
    source = prepare_source(task, settings, progress, for_test=test)
    prepared = time.monotonic()
    if "map" not in source.rows and source.start is None and settings.method in ("ensemble", "setnet"):
        progress.note("Ready features have no map to attend to, so SetNet has a single projector.")
    logs = folder.logs / f"seed-{settings.seed}" if is_repeat else folder.logs
    trainer = Trainer(progress=progress, logs=logs, checkpoints=folder.checkpoints / str(settings.seed))
    protocol = Protocol(source, TrainingSet.of(task), settings, trainer)
    choice = protocol.choose(protocol.fit_validation_folds())

    has_images = isinstance(source.encoder, ImageEncoder)
    precision = "float32"
    if isinstance(source.encoder, ImageEncoder) and source.start != 0:
        precision = resolve_precision(settings.features.precision, source.encoder)
    report: dict[str, Any] = {
        "dataset": dataset_facts(task, task.seen),
        "backbone": settings.backbone
        if has_images or settings.backbone == READY_FEATURES
        else "ready features",
        **settings.model_dump(include={"method", "gate", "finetune", "recipe", "shots", "seed"}),
        "precision": precision,
        "close_up": "box" in source.rows,
        "validation": choice.validation,
        "chosen": {**choice.chosen, **asdict(choice.calibration)},
        "version": zslkeras.__version__,
    }
    provenance = {
        "report": report,
        "settings": settings.model_dump(),
        "precision": precision,
        "trained_on": fingerprints.pack(fingerprints.row_marks(task, task.train)),
    }
    classifier = ZeroShotClassifier(protocol.refit(choice, task.classes, provenance))
    trained = time.monotonic()

    outcome = classifier.score(task, progress) if test and len(task.test) else None
    report = {**report, **summarise(outcome)}
    report["warnings"] = warnings_for(report)
    report["seconds"] = {
        "features": prepared - started + time.monotonic() - trained,
        "training": trained - prepared,
    }
    return Run(classifier, task, outcome, report)


def finish_run(
    run: Run,
    others: Sequence[dict[str, Any]],
    folder: ModelFolder,
    export: bool,
    progress: Progress,
    started: float,
) -> ZeroShotClassifier:
    """`others` are the reports of further seeds."""
    classifier, report = run.classifier, run.report
    if others:
        report["seeds"] = over_seeds([report, *others])
        report["seconds"] = {
            key: sum(r["seconds"][key] for r in (report, *others)) for key in report["seconds"]
        }
    with progress.steps("Saving", 3) as advance:
        classifier.save(folder.staging)
        advance(1)
        if export:
            classifier.export(folder.staging)
        advance(1)
        write_summary(folder.logs, classifier, run.task, run.outcome, report)
        write_report(folder.staging / "report.html", classifier, run.task, run.outcome, report)
    report["seconds"]["total"] = time.monotonic() - started
    report["folder"] = str(folder.path)
    text = json.dumps(report, indent=2, allow_nan=False)
    (folder.staging / "report.json").write_text(text + "\n", encoding="utf-8")
    classifier.report, classifier.folder = json.loads(text), folder.path
    return classifier
