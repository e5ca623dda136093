"""What the explorer does, apart from its controls. Each answer is a piece of HTML."""

import contextlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.data.names import counted, safe_folder_name
from zslkeras.data.sentences import embed_sentences
from zslkeras.evaluation.prediction import percent
from zslkeras.explain.attributes import attributes_of
from zslkeras.explain.photos import data_address, scaled, with_heat
from zslkeras.reporting.templating import templates
from zslkeras.storage.model_folder import MODELS
from zslkeras.support.errors import InputError, ZslError

Row = dict[str, Any]
"""A new class, as `add_classes` takes it."""

_TOP = 5


class Workbench:
    """It never changes its classifier: the classes that a visitor adds are passed to each call."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.attributes = attributes_of(classifier.classes) if classifier.classes.encoding else []
        self.reads_names = classifier.classes.words is not None and bool(classifier.classes.encoding)
        self._parts: Any = templates(__package__).get_template("parts.html").module

    def warm_up(self) -> None:
        """Pay for first calls before anyone waits on them. This also refuses a model that reads no images."""
        self.result(np.zeros((8, 8, 3), "uint8"), [])
        if any(attribute.column.kind == "text" for attribute in self.attributes):
            # Photos can be explained without the sentence model; describing a class will say what is wrong.
            with contextlib.suppress(ZslError):
                embed_sentences(["a class"])

    def heading(self) -> str:
        return self._parts.heading(self.classifier.report, self.classifier.seen)

    def message(self, text: str, is_problem: bool = False) -> str:
        return self._parts.message(text, is_problem)

    def extended(self, rows: Sequence[Row]) -> Classifier:
        try:
            return self.classifier.add_classes(rows) if rows else self.classifier
        except InputError:
            raise
        except ZslError as error:
            raise ZslError(
                f"{error}\nThe explorer goes online only if started with HF_HUB_OFFLINE=0."
            ) from error

    def result(self, photo: Any, rows: Sequence[Row]) -> str:
        """Explain `photo` with the classes of `rows` competing. They are listed wherever they rank."""
        classifier = self.extended(rows)
        if photo is None:
            return self._parts.welcome()
        try:
            explanation = classifier.explain(photo, top=len(classifier.classes))
        except InputError as error:
            return self.message(str(error).replace(f"{photo}", Path(photo).name), is_problem=True)
        new = set(classifier.classes.names[len(self.classifier.classes) :])
        prediction = explanation.prediction
        ranked = zip(count(1), prediction.classes, prediction.probabilities, explanation.seen)
        listed = [
            (rank, name, probability, "new" if name in new else "seen" if seen else "unseen")
            for rank, name, probability, seen in ranked
            if rank <= _TOP or name in new
        ]
        heatmaps, small = explanation.heatmaps, scaled(explanation.photo, 160)
        maps = [
            (i + 1, heatmaps.shares[i], data_address(with_heat(small, heatmaps.maps[i])))
            for i in heatmaps.ranked
        ]
        overall = data_address(with_heat(explanation.photo, heatmaps.overall))
        return self._parts.result(explanation, listed, overall, maps, percent)

    def free_folder(self) -> Path:
        name = safe_folder_name(self.classifier.report["dataset"]["name"])
        folder = (self.classifier.folder or MODELS / name).resolve()
        return next(path for n in count(2) if not (path := folder.with_name(f"{folder.name}-{n}")).exists())

    def save(self, rows: Sequence[Row], folder: str) -> str:
        if not rows:
            raise InputError("There is nothing new to save. Describe a class first.")
        if not folder.strip():
            raise InputError("Name a folder for the new model.")
        try:
            file = self.extended(rows).save(folder.strip())
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
        return self.message(f"Saved {file}, with {counted(len(rows), 'new class')}.")
