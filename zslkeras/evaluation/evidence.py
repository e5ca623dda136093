"""A few numbers for each scored image: all that metrics and calibration need, whatever the number of classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

ABSENT = -1e9
"""The score of a class that is not there. It is finite, so that no output ever holds an infinity."""

# Classes below these hold too little probability to move a temperature.
_RUNNERS_UP = 24


@dataclass(frozen=True, eq=False)
class Evidence:
    """Where a field has a column for each side, the seen classes come first and the unseen second."""

    labels: np.ndarray
    from_seen: np.ndarray
    best: np.ndarray
    """The best class on each side."""
    right: np.ndarray
    """Whether the best class on the image's own side is its true one."""
    peaks: np.ndarray
    """The best score on each side."""
    gaps: np.ndarray
    """The highest scores on each side, less that side's best."""
    true_gap: np.ndarray
    signals: np.ndarray
    clearance: np.ndarray
    familiarity: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, seen: np.ndarray, labels: np.ndarray, observed: Mapping[str, np.ndarray]
    ) -> Evidence:
        """Sum up a batch of `[images, classes]` scores, with what the detector `observed`."""
        rows = np.arange(len(labels))
        best = np.full((len(labels), 2), -1)
        top = np.full((len(labels), 2, _RUNNERS_UP), ABSENT, "float32")
        for side, classes in enumerate((np.flatnonzero(seen), np.flatnonzero(~seen))):
            if len(classes):
                own, kept = scores[:, classes], min(_RUNNERS_UP, len(classes))
                best[:, side] = classes[own.argmax(axis=1)]
                top[:, side, :kept] = np.partition(own, -kept, axis=1)[:, -kept:]
        peaks, own_side = top.max(axis=2), (~seen[labels]).astype(int)
        return cls(
            labels=labels,
            from_seen=seen[labels],
            best=best,
            right=best[rows, own_side] == labels,
            peaks=peaks,
            gaps=top - peaks[..., None],
            true_gap=scores[rows, labels] - peaks[rows, own_side],
            **{name: np.asarray(observed[name]) for name in ("signals", "clearance", "familiarity")},
        )

    @classmethod
    def join(cls, batches: Iterable[Evidence]) -> Evidence:
        batches = list(batches)
        return cls(*(np.concatenate([getattr(batch, f.name) for batch in batches]) for f in fields(cls)))

    @classmethod
    def pool(cls, folds: Iterable[Evidence]) -> Evidence:
        """Join folds. A class counts once for each fold it appears in."""
        folds = list(folds)
        step = 1 + max(int(fold.labels.max()) for fold in folds)
        return cls.join(replace(fold, labels=fold.labels + i * step) for i, fold in enumerate(folds))

    def take(self, rows: np.ndarray | slice) -> Evidence:
        return Evidence(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def lead(self) -> np.ndarray:
        """The best seen score less the best unseen score."""
        return self.peaks[:, 0] - self.peaks[:, 1]

    @cached_property
    def two_sided(self) -> bool:
        return bool(self.from_seen.any() and not self.from_seen.all())

    @cached_property
    def unseen_classes(self) -> int:
        return len(np.unique(self.labels[~self.from_seen]))

    @cached_property
    def weights(self) -> np.ndarray:
        """Row weights that sum to 1 on each side, and give each of its classes an equal share."""
        shares = 1 / np.bincount(self.labels)[self.labels]
        return shares / np.bincount(self.from_seen, shares)[self.from_seen.astype(int)]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a model made of some labelled rows."""

    evidence: Evidence
    gate: str
    margin: np.ndarray
    confidence: np.ndarray
    """The probability of the top class."""
    p_unseen: np.ndarray
    unknown: np.ndarray
    rival_detectors: dict[str, np.ndarray]

    @property
    def predicted(self) -> np.ndarray:
        return np.where(self.margin >= 0, self.evidence.best[:, 0], self.evidence.best[:, 1])

    @property
    def detection_scores(self) -> dict[str, np.ndarray]:
        """Each is low for an image that seems to be of an unseen class."""
        return {"gate": self.margin, **self.rival_detectors}
