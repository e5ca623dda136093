"""Which classes a model gets wrong, and what it takes them for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.data.task import Task
from zslkeras.evaluation.evidence import Outcome
from zslkeras.explain.photos import data_address, open_photo

_CERTAIN = 0.9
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
class Thumbnail:
    name: str
    address: str


@dataclass(frozen=True)
class Confusion:
    label: int
    taken_for: int
    count: int
    images: int
    examples: list[Thumbnail]
    """Misnamed photos, those the model was surest of first."""
    reference: Thumbnail | None
    """A photo that really shows the other class."""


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

    def pairs(self) -> list[tuple[int, int]]:
        """Each class with each wrong answer that it got."""
        return self._wrong

    def strays(self) -> list[dict[str, Any]]:
        """Test photos that may be filed wrongly: each is the one mistake of its kind, and a sure one."""
        names, wrong = self._task.classes.names, np.flatnonzero(self._labels != self._predicted)
        wrong = wrong[self._confidence[wrong] >= _CERTAIN]
        wrong = wrong[np.argsort(-self._confidence[wrong], kind="stable")]
        rows = zip(self._task.test[wrong].tolist(), self._labels[wrong], self._predicted[wrong], strict=True)
        return [
            {"row": row, "class": names[label], "like": names[answer]}
            for row, label, answer in rows
            if self._answers[label, answer] == 1 and 2 * self._answers[label, label] >= self._images[label]
        ]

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
        reference = next(thumbnails(task, rows[task.labels[rows] == taken_for]), None)
        examples = list(islice(thumbnails(task, surest), _EXAMPLES))
        return Confusion(label, taken_for, len(wrong), self._images[label], examples, reference)


def row_name(task: Task, row: int) -> str:
    image = task.images[row] if task.images else None
    return image.name if isinstance(image, Path) else f"row {row + 1}"


def thumbnails(task: Task, rows: Iterable[int]) -> Iterator[Thumbnail]:
    """Of those rows whose photos are at hand."""
    for row in rows:
        if task.images and task.images[row]:
            yield Thumbnail(row_name(task, row), data_address(open_photo(task.images[row], _THUMBNAIL_SIDE)))
