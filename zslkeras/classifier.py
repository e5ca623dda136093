"""The fitted whole: predict, score, add classes, save and load."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import keras
import numpy as np
import scipy.special

from zslkeras.data import fingerprints
from zslkeras.data.images import check_images
from zslkeras.data.limits import check_class_count
from zslkeras.data.names import match_name, some_of
from zslkeras.data.pictures import Picture, as_images
from zslkeras.data.task import ClassTable, Image, Task
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.evaluation.evidence import Evidence
from zslkeras.evaluation.prediction import Prediction
from zslkeras.evaluation.summary import Outcome
from zslkeras.extraction.extract import live_features, task_features
from zslkeras.extraction.feature_rows import Batch
from zslkeras.models.head import unit
from zslkeras.models.heads import Heads
from zslkeras.network import ZeroShotNetwork
from zslkeras.storage.manifest import MODEL_FILE
from zslkeras.support.errors import InputError, unknown_choice
from zslkeras.support.files import written_whole
from zslkeras.support.progress import Progress

Side = Literal["seen", "unseen"]

_BATCH_SIZE = 256


class Classifier:
    def __init__(self, network: ZeroShotNetwork) -> None:
        self.network = network

    @cached_property
    def classes(self) -> ClassTable:
        """Every class that can be named, in the order of the scores."""
        return self.network.class_table()

    @property
    def seen(self) -> np.ndarray:
        """For each class, whether it had training images."""
        return self.network.seen

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self.network.provenance()

    @property
    def image_encoder(self) -> ImageEncoder:
        if not isinstance(self.network.encoder, ImageEncoder):
            raise InputError(
                "This model was fitted on ready features, so it cannot read images. Score features with "
                "`zslkeras evaluate MODEL --features FILE`, or `predict_features` in Python."
            )
        return self.network.encoder

    @classmethod
    def from_checked_file(cls, file: Path) -> Self:
        """Open a file that `read_description` has accepted."""
        try:
            return cls(keras.saving.load_model(file, compile=False))
        except TypeError as error:
            raise InputError(
                f"{file} uses a class that is not registered. Import the module that defines its method first."
            ) from error

    def save(self, folder: str | Path) -> Path:
        """Write model.keras into `folder`, or to that very path if it ends in .keras. Nothing is replaced."""
        path = Path(folder).expanduser()
        file = path if path.suffix == ".keras" else path / MODEL_FILE
        if file.exists():
            raise InputError(f"{file} exists, and a model is never replaced. Choose another folder.")
        with written_whole(file) as partial:
            self.network.save(partial)
        return file

    def predict(
        self,
        images: Picture | Iterable[Picture],
        top: int = 5,
        only: Side | None = None,
        precision: str = "float32",
    ) -> list[Prediction]:
        """Name each image. One that cannot be read gets a `Prediction` with an `error`."""
        return list(self.iterate_predictions(images, top, only, precision))

    def iterate_predictions(
        self,
        images: Picture | Iterable[Picture],
        top: int = 5,
        only: Side | None = None,
        precision: str = "float32",
    ) -> Iterator[Prediction]:
        """As `predict`, yielding each result when it is ready."""
        candidates, files = self._candidates(top, only), as_images(images)
        names = [str(file) if isinstance(file, Path) else None for file in files]
        problems: dict[int, str] = {}
        done = 0
        for indices, features in live_features(self.image_encoder, files, precision, problems):
            for index, prediction in zip(indices, self._predictions(features, top, candidates), strict=True):
                yield from (Prediction(names[i], error=problems[i]) for i in range(done, index))
                yield replace(prediction, image=names[index])
                done = index + 1
        yield from (Prediction(names[i], error=problems[i]) for i in range(done, len(files)))

    def predict_features(
        self, vectors: np.ndarray, top: int = 5, only: Side | None = None
    ) -> list[Prediction]:
        """Name each row of `vectors`, for a model that was fitted on ready features."""
        candidates, vectors = self._candidates(top, only), np.atleast_2d(vectors)
        if isinstance(self.network.encoder, ImageEncoder):
            raise InputError("This model was fitted on images. Use `predict`.")
        if not np.isfinite(vectors).all():
            raise InputError("The features hold NaN or infinity.")
        rows = np.arange(len(vectors))
        task = Task("", self.classes, 0 * rows, rows[:0], rows, features=vectors)
        batches = task_features(self.network.encoder, task, rows, "float32", Progress()).batches(_BATCH_SIZE)
        return [prediction for batch in batches for prediction in self._predictions(batch, top, candidates)]

    def _candidates(self, top: int, only: Side | None) -> np.ndarray:
        if top < 1:
            raise InputError(f"top must be 1 or more. Received: {top}.")
        if only not in (None, "seen", "unseen"):
            raise unknown_choice("side", str(only), ("seen", "unseen"))
        candidates = np.flatnonzero(
            np.ones_like(self.seen) if only is None else self.seen == (only == "seen")
        )
        if not len(candidates):
            raise InputError("This model has no unseen classes. Add some with `zslkeras add-classes`.")
        return candidates

    def _classify(self, features: Batch) -> Batch:
        return {name: values.numpy() for name, values in self.network.classify(features).items()}

    def _predictions(self, features: Batch, top: int, candidates: np.ndarray) -> Iterator[Prediction]:
        outputs = self._classify(features)
        logits = outputs["logits"][:, candidates]
        probabilities = scipy.special.softmax(logits, axis=1)
        for row, best in enumerate(np.argsort(-logits, axis=1, kind="stable")[:, :top]):
            names = [self.classes.names[index] for index in candidates[best]]
            p_unseen, unknown = float(outputs["p_unseen"][row]), bool(outputs["unknown"][row])
            yield Prediction(None, names, probabilities[row, best].tolist(), p_unseen, unknown)

    def score(self, task: Task, progress: Progress, scores: np.ndarray | None = None) -> Outcome:
        """Score the test rows of a task whose classes are this model's. `scores`, if given, is filled in."""
        precision, start = self.provenance["precision"], self.provenance["trained_from_block"]
        features = task_features(self.network.encoder, task, task.test, precision, progress, start)
        evidence, confidence, p_unseen = [], [], []
        for index, batch in enumerate(features.only(self.network.heads.reads).batches(_BATCH_SIZE)):
            rows, outputs = slice(index * _BATCH_SIZE, (index + 1) * _BATCH_SIZE), self._classify(batch)
            evidence.append(Evidence.of(outputs["scores"], self.seen, task.labels[task.test[rows]], outputs))
            confidence.append(outputs["probabilities"].max(axis=1))
            p_unseen.append(outputs["p_unseen"])
            if scores is not None:
                scores[rows] = outputs["scores"]
        return Outcome(
            Evidence.join(evidence),
            self.network.calibration.crowded((~self.seen).sum() / self.seen.sum()),
            np.concatenate(confidence),
            np.concatenate(p_unseen),
        )

    def with_classes(self, table: ClassTable, photos: Mapping[str, Sequence[Image]] | None = None) -> Self:
        """A new classifier that also names the classes of `table`, as unseen ones. No other score changes."""
        check_class_count("The model with these classes", len(self.classes) + len(table))
        taken = set(map(match_name, self.classes.names))
        if repeated := [name for name in table.names if match_name(name) in taken]:
            raise InputError(f"The model already has {some_of(repeated)}. Give it new classes only.")
        known = {
            vector.tobytes(): name
            for name, vector in zip(self.classes.names, self.classes.vectors, strict=True)
        }
        for name, vector in zip(table.names, table.vectors, strict=True):
            if twin := known.get(vector.tobytes()):
                raise InputError(f"{name!r} is described exactly as the model's {twin!r}. Change a value.")

        heads, provenance = self.network.heads, dict(self.provenance)
        embeddings = heads.scorer.embed_classes(table.vectors).numpy()
        if photos:
            heads, embeddings = self._refined(
                embeddings, [table.names.index(name) for name in photos], photos
            )
            marks = fingerprints.image_marks(image for images in photos.values() for image in images)
            provenance["trained_on"] = fingerprints.pack(
                [*fingerprints.unpack(provenance["trained_on"]), *marks]
            )
        joined = replace(
            self.classes,
            names=self.classes.names + table.names,
            vectors=np.concatenate([self.classes.vectors, table.vectors]),
        )
        seen = np.append(self.seen, np.zeros(len(table), bool))
        embeddings = np.concatenate([self.network.class_embeddings.numpy(), embeddings])
        encoder, calibration = self.network.encoder, self.network.calibration
        return type(self)(
            ZeroShotNetwork.assemble(encoder, heads, joined, seen, embeddings, calibration, provenance)
        )

    def _refined(
        self, embeddings: np.ndarray, classes: list[int], photos: Mapping[str, Sequence[Image]]
    ) -> tuple[Heads, np.ndarray]:
        heads = self.network.heads
        images = [image for own in photos.values() for image in own]
        check_images(images)
        counts = np.array([len(own) for own in photos.values()])
        problems: dict[int, str] = {}
        batches = [
            (heads.scorer.embed_images(features), unit(features["pooled"]))
            for _, features in live_features(self.image_encoder, images, "float32", problems)
        ]
        if problems:
            raise InputError("\n".join(problems.values()))
        image_means, pooled_means = (
            np.add.reduceat(np.concatenate(parts), np.cumsum(counts) - counts) / np.float32(counts[:, None])
            for parts in zip(*batches, strict=True)
        )
        embeddings[classes] = heads.scorer.refine_classes(
            embeddings[classes], image_means, np.float32(counts)
        )
        detector = heads.detector.with_landmarks(pooled_means)
        return Heads(heads.scorer, detector, heads.scale, heads.threshold, heads.novel_scorer), embeddings
