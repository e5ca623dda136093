"""Naming, scoring and explaining pictures with a fitted network."""

import math
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from zslkeras.data import fingerprints
from zslkeras.data.memory import Memory
from zslkeras.data.new_classes import joined, read_new_classes
from zslkeras.data.pictures import Picture, as_images
from zslkeras.data.task import ClassTable, Task
from zslkeras.data.writing import check_archive_path, write_arrays
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.evaluation.evidence import Evidence, Outcome
from zslkeras.evaluation.prediction import Prediction, Predictions, ranked
from zslkeras.evaluation.report import completed, dataset_facts
from zslkeras.evaluation.unlearnt_rows import EVALUATE_COMMAND, evaluation_task
from zslkeras.explain.explanation import Explanation, explain
from zslkeras.extraction.backbones import backbones_of, reader_of, store_of
from zslkeras.extraction.cluster import on_cluster
from zslkeras.extraction.extract import live_reader, task_features
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.network import Network
from zslkeras.predictor import Predictor, Side, candidates_for
from zslkeras.serving.litert import one_file
from zslkeras.serving.litert.converting import answers, convert_network
from zslkeras.serving.saved_model import export
from zslkeras.storage.archive import write_model
from zslkeras.storage.manifest import Provenance
from zslkeras.storage.model_file import MODEL_FILE
from zslkeras.support.errors import InputError, unknown_choice
from zslkeras.support.files import PathLike
from zslkeras.support.progress import Progress, progress_for
from zslkeras.training.adding import photo_features, with_classes, with_photos
from zslkeras.training.contests import contests, lost_photos
from zslkeras.training.words import with_words

_BATCH_SIZE = 256
_PRECISIONS = ("auto", "float32", "bfloat16", "int8")


class Classifier:
    """A fitted network with its class table, and how it was made.

    Attributes:
        classes: every class that can be named, in the order of the scores.
        memory: what it keeps of its photos, if it can be updated.
        report: the contents of report.json. Without that file, the test figures are absent.
        folder: the model folder, if the classifier has one.
    """

    def __init__(
        self, network: Network, classes: ClassTable, provenance: Provenance, memory: Memory | None = None
    ) -> None:
        self.network = network
        self.classes = classes
        self.provenance = provenance
        self.memory = memory
        self.report = provenance.report
        self.folder: Path | None = None

    @property
    def seen(self) -> np.ndarray:
        """For each class, whether it had training images."""
        return self.network.seen

    def predict(
        self,
        images: Picture | Iterable[Picture],
        top: int = 5,
        only: Side | None = None,
        precision: str = "float32",
        cluster: str | None = None,
    ) -> Predictions:
        """Name each image. One that cannot be read gets a `Prediction` with an `error`."""
        with on_cluster(cluster, Progress()):
            return Predictions(self.iterate_predictions(images, top, only, precision))

    def iterate_predictions(
        self,
        images: Picture | Iterable[Picture],
        top: int = 5,
        only: Side | None = None,
        precision: str = "float32",
    ) -> Iterator[Prediction]:
        """As `predict`, yielding each result when it is ready."""
        files = as_images(images)
        yield from self.predictor(precision, len(files)).predictions(files, top, only)

    def predictor(self, precision: str = "auto", count: float = math.inf) -> Predictor:
        """For `count` images. With "auto", features are made as the fit made them, and can share its cache."""
        encoder, fitted = self.network.image_encoder, self.provenance.precision
        if precision not in _PRECISIONS:
            raise unknown_choice("precision", precision, _PRECISIONS)

        def head(features: Batch) -> Batch:
            return {name: np.asarray(values) for name, values in answers(self.network, features).items()}

        if precision not in ("auto", "int8"):
            return Predictor(self.classes.names, self.seen, live_reader(encoder, precision, count), head)
        backbones, precision = backbones_of(encoder), fitted if precision == "auto" else precision
        stores = {prefix: store_of(own, precision) for prefix, own in backbones.items()}
        return Predictor(self.classes.names, self.seen, reader_of(backbones, precision), head, stores)

    def predict_features(self, vectors: np.ndarray, top: int = 5, only: Side | None = None) -> Predictions:
        """Name each row of `vectors`, for a model that was fitted on ready features."""
        candidates, vectors = candidates_for(self.seen, top, only), np.atleast_2d(vectors)
        if isinstance(self.network.encoder, ImageEncoder):
            raise InputError("This model was fitted on images. Use `predict`.")
        if not np.isfinite(vectors).all():
            raise InputError("The features hold NaN or infinity.")
        rows = np.arange(len(vectors))
        task = Task("", self.classes, 0 * rows, rows[:0], rows, features=vectors)
        outputs = map(self.network.classify, self.features_of(task, rows).batches(_BATCH_SIZE))
        return Predictions(
            each for batch in outputs for each in ranked(batch, self.classes.names, candidates, top)
        )

    def evaluate(
        self,
        dataset: str | Task | None = None,
        *,
        scores: str | Path | None = None,
        verbose: bool | Progress = True,
        **data: Any,
    ) -> dict[str, Any]:
        """Score the test rows of some data, named as for `fit`, and return a report.

        Images that the model learnt from are never scored. `scores` names an .npz file for each row's scores.
        """
        if scores is not None:
            check_archive_path(Path(scores), EVALUATE_COMMAND)
        made = self.provenance
        task = evaluation_task(
            {**data, "dataset": dataset}, self.classes, made.report, made.trained_on, made.trained_on_looks
        )
        return self.evaluate_task(task, scores, progress_for(verbose))

    def evaluate_task(self, task: Task, scores: str | Path | None, progress: Progress) -> dict[str, Any]:
        """As `evaluate`, on what `evaluation_task` gave."""
        started = time.monotonic()
        for note in task.notes:
            progress.note(note)
        task = replace(task, classes=self.classes)
        if scores is None:
            outcome = self.score(task, progress)
        else:
            with tempfile.TemporaryFile() as spill:
                matrix = np.memmap(spill, "float32", "w+", shape=(len(task.test), len(self.classes)))
                outcome = self.score(task, progress, matrix)
                rows: dict[str, Any] = {
                    "rows": task.test,
                    "labels": outcome.evidence.labels,
                    "predicted": outcome.predicted,
                }
                arrays = {"scores": matrix, "classes": self.classes.names, "seen": self.seen, **rows}
                write_arrays(Path(scores), EVALUATE_COMMAND, arrays)
        fitted, seconds = self.provenance.report, time.monotonic() - started
        facts = dataset_facts(task, self.seen) | {"training_images": fitted["dataset"]["training_images"]}
        return completed(
            fitted | {"dataset": facts}, outcome, {"features": seconds, "training": 0.0, "total": seconds}
        )

    def score(self, task: Task, progress: Progress, scores: np.ndarray | None = None) -> Outcome:
        """Score the test rows of a task whose classes are this model's. `scores`, if given, is filled in."""
        features, gate = (
            self.features_of(task, task.test, progress).only(self.network.reads),
            self.network.gate,
        )
        batches, verdicts = [], []
        for index, batch in enumerate(features.batches(_BATCH_SIZE)):
            rows = slice(index * _BATCH_SIZE, (index + 1) * _BATCH_SIZE)
            outputs = {name: values.numpy() for name, values in self.network.classify(batch).items()}
            batches.append(Evidence.of(outputs["scores"], self.seen, task.labels[task.test[rows]], outputs))
            confidence = outputs["probabilities"].max(axis=1)
            verdicts.append((outputs["margin"], confidence, outputs["p_unseen"], outputs["unknown"]))
            if scores is not None:
                scores[rows] = outputs["scores"]
        evidence = Evidence.join(batches)
        margin, confidence, p_unseen, unknown = map(np.concatenate, zip(*verdicts, strict=True))
        return Outcome(
            evidence, gate.kind, margin, confidence, p_unseen, unknown, gate.rival_detectors(evidence)
        )

    def features_of(self, task: Task, rows: np.ndarray, progress: Progress | None = None) -> FeatureRows:
        """As the fit made them, and so from its cache."""
        precision, start = self.provenance.precision, self.provenance.trained_from_block
        return task_features(self.network.encoder, task, rows, precision, progress or Progress(), start)

    def add_classes(
        self,
        classes: Any = None,
        images: Any = None,
        *,
        labels: Any = None,
        names: str | Path | Sequence[str] | None = None,
        verbose: bool | Progress = False,
    ) -> Self:
        """Return a new classifier that also names `classes`. This one is left as it is.

        Its `report["warnings"]` name the new classes that will seldom win.

        Args:
            classes: a table file, a data frame, or a dict for each class with its name under "class". Columns
                are matched to the model's by name.
            images: photos of any of the new classes, given as to `fit`. They stay unseen for the gate.
            names: in place of `classes`, for a model that reads words.
        """
        provenance = self.provenance
        table, photos = read_new_classes(
            self.classes, classes, names, images, labels, bool(provenance.prompts)
        )
        if provenance.prompts:
            table = with_words(table, provenance.prompts, progress_for(verbose))
        extended = joined(self.classes, table)
        features = {name: photo_features(self.network, own) for name, own in photos.items()}
        network, memory = with_classes(self.network, table, features), self.memory
        if photos:
            added = [image for own in photos.values() for image in own]
            marks, looks = fingerprints.with_images(provenance.trained_on, provenance.trained_on_looks, added)
            provenance = provenance.model_copy(update={"trained_on": marks, "trained_on_looks": looks})
            memory = None if memory is None else with_photos(memory, extended, photos, features)
        classifier, new = (
            type(self)(network, extended, provenance, memory),
            np.arange(len(table)) + len(self.classes),
        )
        given = {name: np.argmax(network.classify(own)["logits"], axis=1) for name, own in features.items()}
        warnings = [*contests(network, extended.names, new), *lost_photos(given, extended.names)]
        classifier.report = provenance.report | {"warnings": warnings}
        for warning in warnings:
            progress_for(verbose).note(f"Warning: {warning}")
        return classifier

    def word_vectors(
        self,
        classes: str | Path | Sequence[Mapping[str, Any]] | None = None,
        *,
        names: str | Sequence[str] | None = None,
    ) -> np.ndarray:
        """What the SavedModel's `new_named_classes` takes for these classes, given as to `add_classes`."""
        words = self.add_classes(classes, names=names).classes.words
        if words is None:
            raise InputError("This model reads no names, so its classes have no word vectors.")
        return words[len(self.classes) :]

    def explain(self, image: Picture, top: int = 5) -> Explanation:
        """Why the image got its name. The result has `to_json()` and `save(path)`, which draws a figure."""
        return explain(self.network, self.classes, image, top)

    def save(self, folder: str | Path) -> Path:
        """Write model.keras into `folder`, or to that very path if it ends in .keras. Nothing is replaced."""
        path = Path(folder).expanduser()
        file = path if path.suffix == ".keras" else path / MODEL_FILE
        if file.exists():
            raise InputError(f"{file} exists, and a model is never replaced. Choose another folder.")
        write_model(file, self.network, self.classes, self.provenance, self.memory)
        return file

    def export(self, base_path: PathLike, precision: str = "auto", format: str = "savedmodel") -> Path:
        """Add the next version of a SavedModel under a TF Serving base path, and return its folder.

        With `format="litert"`, write that one .tflite file, by default at the precision of the fit.
        """
        path = Path(base_path).expanduser()
        if format == "savedmodel":
            return export(self.network, self.classes, path, "float32" if precision == "auto" else precision)
        if format != "litert":
            raise unknown_choice("format", format, ("savedmodel", "litert"))
        one_file.check_path(path)
        if precision == "auto":
            precision = "int8" if self.provenance.precision == "int8" else "float32"
        one_file.write_file(path, convert_network(self.network, self.classes, precision))
        return path
