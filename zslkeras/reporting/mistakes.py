"""Which classes a model gets wrong, and what it takes them for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from zslkeras.data.task import Task
from zslkeras.evaluation.evidence import Outcome
from zslkeras.explain.photos import data_address, open_photo

_EXAMPLES = 3
_THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class ClassResult:
    label: int
    images: int
    accuracy: float
    taken_for: int | None
    """The commonest wrong answer."""


@dataclass(frozen=True)
class Confusion:
    label: int
    taken_for: int
    count: int
    images: int
    examples: list[str]
    """Addresses of misnamed photos, those the model was surest of first."""
    reference: str | None
    """The address of a photo that really shows the other class."""


class Mistakes:
    def __init__(self, task: Task, outcome: Outcome) -> None:
        self._task, self._confidence = task, outcome.confidence
        self._labels, self._predicted = outcome.evidence.labels, outcome.predicted
        self._images = Counter(self._labels.tolist())
        self._answers = Counter(zip(self._labels.tolist(), self._predicted.tolist(), strict=True))
        self._wrong = [pair for pair, _ in self._answers.most_common() if pair[0] != pair[1]]

    def by_class(self) -> list[ClassResult]:
        """Each class that has test rows, the weakest first."""
        taken_for = dict(reversed(self._wrong))
        results = [
            ClassResult(label, images, 100 * self._answers[label, label] / images, taken_for.get(label))
            for label, images in self._images.items()
        ]
        return sorted(results, key=lambda result: (result.accuracy, result.label))

    def between(self, first: int, second: int) -> tuple[int, int]:
        """How many test rows of either class were given to the other, and how many the two have."""
        swapped = self._answers[first, second] + self._answers[second, first]
        return swapped, self._images[first] + self._images[second]

    def commonest(self, most: int) -> list[Confusion]:
        return [self._confusion(*pair) for pair in self._wrong[:most]]

    def _confusion(self, label: int, taken_for: int) -> Confusion:
        task = self._task
        wrong = np.flatnonzero((self._labels == label) & (self._predicted == taken_for))
        surest = task.test[wrong[np.argsort(-self._confidence[wrong], kind="stable")]]
        rows = np.concatenate([task.train, task.test])
        reference = next(self._thumbnails(rows[task.labels[rows] == taken_for]), None)
        examples = list(islice(self._thumbnails(surest), _EXAMPLES))
        return Confusion(label, taken_for, len(wrong), self._images[label], examples, reference)

    def _thumbnails(self, rows: np.ndarray) -> Iterator[str]:
        """Of those rows whose photos are at hand."""
        images = self._task.images
        return (
            data_address(open_photo(images[row], _THUMBNAIL_SIDE)) for row in rows if images and images[row]
        )
