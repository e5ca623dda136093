"""The classifier as users hold it."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from zslkeras.api.loading import evaluation_task, new_classes
from zslkeras.classifier import Classifier
from zslkeras.data import ClassTable, Task
from zslkeras.data.pictures import Picture
from zslkeras.evaluation.report import dataset_facts, warnings_for
from zslkeras.evaluation.summary import summarise
from zslkeras.network import ZeroShotNetwork
from zslkeras.support.files import written_whole
from zslkeras.support.progress import Progress, progress_for

if TYPE_CHECKING:
    from zslkeras.explain.explanation import Explanation


class ZeroShotClassifier(Classifier):
    """What `zslkeras.fit` and `zslkeras.load` return.

    Attributes:
        report: the contents of report.json. Without that file, the test figures are absent.
        folder: the model folder, if the classifier has one.
    """

    def __init__(self, network: ZeroShotNetwork) -> None:
        super().__init__(network)
        self.report: dict[str, Any] = self.provenance["report"]
        self.folder: Path | None = None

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
        description = {
            "names": self.classes.names,
            "encoding": self.classes.encoding,
            "provenance": self.provenance,
        }
        return self.evaluate_task(evaluation_task(description, dataset, data), scores, progress_for(verbose))

    def evaluate_task(self, task: Task, scores: str | Path | None, progress: Progress) -> dict[str, Any]:
        started = time.monotonic()
        for note in task.notes:
            progress.note(note)
        task = replace(task, classes=self.classes)
        if scores is None:
            outcome = self.score(task, progress)
        else:
            with (
                tempfile.TemporaryFile() as spill,
                written_whole(Path(scores)) as partial,
                partial.open("wb") as file,
            ):
                matrix = np.memmap(spill, "float32", "w+", shape=(len(task.test), len(self.classes)))
                outcome = self.score(task, progress, matrix)
                rows: dict[str, Any] = {
                    "rows": task.test,
                    "labels": outcome.evidence.labels,
                    "predicted": outcome.predicted,
                }
                np.savez(file, scores=matrix, classes=self.classes.names, seen=self.seen, **rows)
        fitted = self.provenance["report"]
        facts = {**dataset_facts(task, self.seen), "training_images": fitted["dataset"]["training_images"]}
        report = {**fitted, "dataset": facts, **summarise(outcome)}
        seconds = time.monotonic() - started
        timing = {"features": seconds, "training": 0.0, "total": seconds}
        return {**report, "warnings": warnings_for(report), "seconds": timing}

    def add_classes(
        self, classes: str | Path | ClassTable | Sequence[Mapping[str, Any]], images: str | Path | None = None
    ) -> Self:
        """Return a new classifier that also names `classes`. This one is left as it is.

        Args:
            classes: a table file, or a dict for each class with its name under "class". Columns are matched to
                the model's by name.
            images: a folder with a folder of photos for any of the new classes. They stay unseen for the gate.
        """
        return self.with_classes(*new_classes(self.classes.encoding, classes, images))

    def explain(self, image: Picture, top: int = 5) -> Explanation:
        """Why the image got its name. The result has `to_json()` and `save(path)`, which draws a figure."""
        from zslkeras.explain.explanation import explain

        return explain(self, image, top)

    def export(self, base_path: str | Path, precision: str = "float32") -> Path:
        """Add the next version of a SavedModel under a TF Serving base path, and return its folder."""
        from zslkeras.serving import export

        return export(self.network, Path(base_path).expanduser(), precision)
