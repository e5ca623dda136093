"""Scoring the validation folds' rows under any choice that needs no training."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.data.limits import MANY_CLASSES
from zslkeras.evaluation.evidence import Evidence
from zslkeras.models.scorer import Chosen
from zslkeras.training.fold_fit import FittedFold
from zslkeras.training.folds import TrainingSet, renumbered

_BATCH_SIZE = 2048


class Trials:
    """Images are embedded once, and classes once for each choice."""

    def __init__(self, folds: Sequence[FittedFold], data: TrainingSet, fnr: float) -> None:
        self.folds, self.data = folds, data
        self._observed = [fitted.observe_scored(fnr) for fitted in folds]
        self._known: dict[tuple[Any, ...], Evidence] = {}

    def evidence(self, chosen: Chosen) -> Evidence:
        """Of all folds, among their own classes. The real unseen ones play no part in any choice."""
        key = tuple(sorted(chosen.items()))
        if key not in self._known:
            self._known[key] = Evidence.pool(
                self.among(i, fitted.fold.active, self.classes(i, chosen, fitted.fold.active))
                for i, fitted in enumerate(self.folds)
            )
        return self._known[key]

    def classes(self, index: int, chosen: Chosen, competing: np.ndarray) -> np.ndarray:
        """A fold's embeddings of the classes in the mask `competing`."""
        # A Keras layer refers to itself, so the copies made for earlier choices would pile up, at 100 MB each.
        if len(competing) > MANY_CLASSES:
            gc.collect()
        fitted = self.folds[index]
        table = self.data.classes.take(np.flatnonzero(competing))
        return fitted.network.scorer.with_choices(chosen).embed_table(table, fitted.fold.seen[competing])

    def among(self, index: int, competing: np.ndarray, classes: np.ndarray) -> Evidence:
        """A fold's rows, given the embeddings of the `competing` classes."""
        return self.scored(index, competing, lambda at: self._observed[index]["embedding"][at], classes)

    def scored(
        self, index: int, competing: np.ndarray, images: Callable[[slice], np.ndarray], classes: np.ndarray
    ) -> Evidence:
        """The same in any space: `images` gives the vectors of a slice of the fold's rows."""
        fold = self.folds[index].fold
        labels = renumbered(self.data.labels[fold.scored], competing)
        seen, observed = fold.seen[competing], self._observed[index]

        def of_batch(rows: slice) -> Evidence:
            scores = tf.matmul(images(rows), classes, transpose_b=True).numpy()
            return Evidence.of(
                scores, seen, labels[rows], {name: each[rows] for name, each in observed.items()}
            )

        return Evidence.join(
            of_batch(slice(at, at + _BATCH_SIZE)) for at in range(0, len(labels), _BATCH_SIZE)
        )
