"""How good a model is, in a sentence."""

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.data.names import counted
from zslkeras.data.task import Task
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Outcome
from zslkeras.evaluation.report import Report


def verdict(classifier: Classifier, task: Task, outcome: Outcome | None, report: Report) -> str:
    """Beside guessing and, for a model that reads words, beside the class names alone on the same photos."""
    chance, classes = _percent(report["chance"]), counted(len(classifier.classes), "class")
    if outcome:
        labels = outcome.evidence.labels
        own, by_name = (
            metrics.per_class(labels, outcome.predicted == labels).mean(),
            _by_name(classifier, task),
        )
        tested = counted(len(labels), "test photo")
        if (known := len(np.unique(labels))) < len(classifier.classes):
            tested += f" of {known:,} of them"
        start = f"Choosing among {classes}, this model is right {_percent(own)} of the time on {tested}"
    elif (own := report["validation"]["h"]) is not None:
        by_name = report["evidence"]["names"]
        start = (
            f"Choosing among {classes}, this model should score about {_percent(own)} on photos like its own"
        )
    else:
        return f"This model has too few photos to tell how good it is. Guessing among its {classes} would get {chance}."
    if by_name is None:
        return f"{start}, where guessing would get {chance}."
    return f"{start}, where the class names alone get {_percent(by_name)} and guessing {chance}."


def _by_name(classifier: Classifier, task: Task) -> float | None:
    if (words := classifier.classes.words) is None:
        return None
    batches = classifier.features_of(task, task.test).only(["aligned"]).batches(256)
    answers = np.concatenate(
        [(np.float32(batch["aligned"]) @ words[:, 0].T).argmax(axis=1) for batch in batches]
    )
    labels = task.labels[task.test]
    return float(metrics.per_class(labels, answers == labels).mean())


def _percent(value: float) -> str:
    """Only none and all are rounded to 0 and 100."""
    if 0 < value < 1:
        return f"{value:.1g}%" if value >= 0.01 else "under 0.01%"
    return f"{min(value, 99.9):.1f}%" if 99 < value < 100 else f"{value:.0f}%"
