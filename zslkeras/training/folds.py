"""The training data, and the ways it is divided. Test rows never enter this module or those that use it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zslkeras.config.settings import ValidationSettings
from zslkeras.data.splits import hold_out_rows
from zslkeras.data.task import ClassTable, Task

type Cost = Literal["low", "medium", "high"]
"""Of a fold: with no gradient step, with heads that train, or with a backbone that does."""

# Enough stand-ins for unseen classes to choose a bias on; more folds would only cost time.
_ENOUGH_CLASSES = 60
_MOST_AUTO_FOLDS = {"low": 5, "medium": 4, "high": 1}
_MOST_SCORED_ROWS = 12_000


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A task's training rows, renumbered from 0, and its class table."""

    labels: np.ndarray
    groups: np.ndarray | None
    classes: ClassTable
    seen: np.ndarray
    validation_classes: np.ndarray
    is_guess: np.ndarray | None = None
    """Rows whose label may be only a model's answer. No figure counts them."""

    @classmethod
    def of(cls, task: Task, classes: ClassTable | None = None) -> TrainingSet:
        """`classes` is the task's table with its words, if the fit has any."""
        return cls(
            task.labels[task.train],
            None if task.groups is None else task.groups[task.train],
            classes or task.classes,
            task.seen,
            np.zeros(0, np.int64) if task.validation_classes is None else task.validation_classes,
            None if task.is_guess is None else task.is_guess[task.train],
        )


@dataclass(frozen=True, eq=False)
class Fold:
    seen: np.ndarray
    """Masks over the class table. In validation, the real unseen classes are in neither."""
    unseen: np.ndarray
    kept: np.ndarray
    """Rows to train on."""
    held: np.ndarray
    """Other rows of the seen classes."""
    scored: np.ndarray
    """Rows to validate on: held rows, and rows of the classes that stand in for unseen ones."""

    @property
    def active(self) -> np.ndarray:
        """The classes that compete."""
        return self.seen | self.unseen


def renumbered(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`labels` as positions among the classes in the mask `classes`."""
    return (np.cumsum(classes) - 1)[labels]


def final_fold(data: TrainingSet, settings: ValidationSettings, seed: int) -> Fold:
    rng = np.random.default_rng([seed, 1])
    kept, held = hold_out_rows(
        np.arange(len(data.labels)), data.labels, data.groups, settings.image_share, rng
    )
    return Fold(data.seen, ~data.seen, kept, held, held[:0])


def validation_folds(data: TrainingSet, settings: ValidationSettings, seed: int, cost: Cost) -> list[Fold]:
    """Folds that each hold out other classes, a benchmark's own validation classes first."""
    rng = np.random.default_rng([seed, 0])
    order = rng.permutation(np.flatnonzero(data.seen))
    order = order[np.argsort(~np.isin(order, data.validation_classes), kind="stable")]
    size = min(max(2, round(settings.class_share * len(order))), len(order) - 2)
    count = settings.folds
    if count == "auto":
        count = min(max(2, math.ceil(_ENOUGH_CLASSES / size)), _MOST_AUTO_FOLDS[cost])
    folds = []
    # A single fold is scored in two halves, which takes two held-out classes.
    for index in range(max(count, 3 - size)):
        if index and index * size % len(order) < size:
            order = rng.permutation(order)
        unseen = np.isin(np.arange(len(data.seen)), np.roll(order, -index * size)[:size])
        seen = data.seen & ~unseen
        rows = np.flatnonzero(seen[data.labels])
        strangers = np.flatnonzero(unseen[data.labels])
        kept, held = hold_out_rows(rows, data.labels, data.groups, settings.image_share, rng, strangers)
        if data.groups is not None:
            strangers = _preferring(
                strangers, ~np.isin(data.groups[strangers], data.groups[kept]), data.labels
            )
        sides = (held, strangers)
        scored = np.concatenate([rng.permutation(side)[: _MOST_SCORED_ROWS // 2] for side in sides])
        if data.is_guess is not None:
            # Guesses would flatter the gate, which needs them only where a class has nothing else.
            scored = _preferring(scored, ~data.is_guess[scored], data.labels)
        folds.append(Fold(seen, unseen, kept, held, np.sort(scored)))
    return folds


def _preferring(rows: np.ndarray, is_good: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The good `rows`. A class that would have none left keeps all its own."""
    return rows[is_good | ~np.isin(labels[rows], labels[rows[is_good]])]
