"""What TensorBoard shows of a finished model. Curves by epoch are written during training."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import api as hparams

from zslkeras.classifier import Classifier
from zslkeras.data.task import Task
from zslkeras.evaluation.evidence import Outcome
from zslkeras.explain.heatmaps import attention, learnt_vector
from zslkeras.explain.photos import open_photo, with_heat
from zslkeras.extraction.feature_rows import Batch
from zslkeras.models.fusion import attending
from zslkeras.reporting.similar_classes import descriptions, sketch
from zslkeras.support.sampling import evenly_spaced

_TRAINING_ROWS, _PHOTOS_A_GROUP, _TILE_SIDE = 128, 3, 112
_FIGURES = ("zsl", "unseen", "seen", "h", "ausuc")


def write_summary(
    logs: Path, classifier: Classifier, task: Task, outcome: Outcome | None, report: dict[str, Any]
) -> None:
    """Add the run `summary` to `logs`. With no `outcome`, no test row is read."""
    folder = logs / "summary"
    # A resumed fit may have come this far before.
    shutil.rmtree(folder, ignore_errors=True)
    writer = tf.summary.create_file_writer(str(folder))
    with writer.as_default(step=0):
        _write_settings(classifier.provenance.settings, report)
        _write_samples(classifier, task, outcome)
    writer.close()
    _write_projector(folder, classifier)


def _write_settings(settings: dict[str, Any], report: dict[str, Any]) -> None:
    flat = {name: report["dataset"][name] for name in ("split", "semantics")}
    for name, value in settings.items():
        flat |= (
            {f"{name}.{key}": own for key, own in value.items()} if isinstance(value, dict) else {name: value}
        )
    flat |= {"dataset": report["dataset"]["name"], "backbone": report["backbone"]}
    flat |= {name: value for name, value in report["chosen"].items() if name in flat}
    hparams.hparams({name: v if isinstance(v, int | float) else str(v) for name, v in flat.items()})
    for part in ("validation", "test"):
        for name in _FIGURES:
            if report[part].get(name) is not None:
                tf.summary.scalar(f"result/{part}_{name}", report[part][name])


def _write_samples(classifier: Classifier, task: Task, outcome: Outcome | None) -> None:
    network, training = classifier.network, evenly_spaced(task.train, _TRAINING_ROWS)
    setnet, sides = attending(network.scorer), {}
    if not (network.detector and (setnet or network.detector.id3m)):
        return
    if outcome:
        sides = {"test_seen": outcome.evidence.from_seen, "test_unseen": ~outcome.evidence.from_seen}
    groups = {"training": training} | {name: task.test[side] for name, side in sides.items() if side.any()}
    shown = {name: evenly_spaced(rows, _PHOTOS_A_GROUP) for name, rows in groups.items()}
    rows = np.unique(np.concatenate([training, *shown.values()]))
    features = classifier.features_of(task, rows)

    def batch(wanted: np.ndarray, kinds: Iterable[str]) -> Batch:
        return features.only(kinds).batch(np.searchsorted(rows, wanted))

    if network.detector.id3m:
        signals = network.detector(batch(training, network.detector.reads))["signals"]
        tf.summary.histogram("disagreement/training", signals[:, 0])
        for name, side in sides.items():
            if outcome and side.any():
                tf.summary.histogram(f"disagreement/{name}", outcome.evidence.signals[side, 0])
    if setnet and task.images is not None:
        for name, own in shown.items():
            strips: list[np.ndarray] = []
            for row in own:
                photo = open_photo(task.images[row], _TILE_SIDE, network.image_encoder.crop)
                photo = photo.resize((_TILE_SIDE, _TILE_SIDE))
                own_features = batch(np.array([row]), features.columns)
                maps = attention(
                    setnet,
                    own_features,
                    learnt_vector(network.scorer, classifier.classes, int(task.labels[row])),
                ).maps
                tiles = [photo, *(with_heat(photo, heat) for heat in maps)]
                strips.append(np.hstack(list(map(np.asarray, tiles))))
            tf.summary.image(f"attention/{name}", np.vstack(strips)[None])


def _write_projector(folder: Path, classifier: Classifier) -> None:
    rows = [
        f"{' '.join(name.split())}\t{'seen' if seen else 'unseen'}\n"
        for name, seen in zip(classifier.classes.names, classifier.seen, strict=True)
    ]
    (folder / "classes.tsv").write_text("".join(["class\tside\n", *rows]), encoding="utf-8")
    config = projector.ProjectorConfig()
    tables = {
        "class_embeddings": classifier.network.class_embeddings.numpy(),
        "class_descriptions": descriptions(classifier.classes),
    }
    for name, vectors in tables.items():
        np.savetxt(folder / f"{name}.tsv", sketch(vectors), "%.4g", delimiter="\t")
        config.embeddings.add(tensor_name=name, tensor_path=f"{name}.tsv", metadata_path="classes.tsv")
    projector.visualize_embeddings(str(folder), config)
