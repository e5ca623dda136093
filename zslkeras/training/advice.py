"""What a user can put right: classes that cannot win, evidence that adds nothing, and photos in the wrong class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.data.names import some_of
from zslkeras.data.task import GONE, Task
from zslkeras.models.head import unit
from zslkeras.network import Network
from zslkeras.support.sampling import evenly_spaced, some_of_each
from zslkeras.training.choosing import Choice
from zslkeras.training.contests import contests
from zslkeras.training.fold_fit import FittedFold
from zslkeras.training.folds import renumbered
from zslkeras.training.words import Trust

STRAYS = "These training photos may be in the wrong class."

_SHUFFLES, _MOST_SHUFFLED_CLASSES, _FEWEST_SHUFFLED_CLASSES = 200, 200, 6
_LIKELY_LUCK = 0.1
_LOST = 0.75
_FEWEST_PHOTOS, _MOST_PHOTOS_A_CLASS, _MOST_PHOTOS = 4, 2000, 50_000
# In robust deviations of the photos' margins.
_OUTLYING = 2.5
_MOST_NAMED = 10


def advice(
    task: Task, network: Network, final: FittedFold, choice: Choice, trust: Trust | None
) -> dict[str, Any]:
    """A report's "warnings", and the "findings" from which its next steps are made. No test row is read."""
    names, strays = task.classes.names, _strays(task, network, final)
    warnings = [
        *_idle_evidence(task, network, trust),
        *contests(network, names, np.flatnonzero(~task.seen)),
        *_lost_classes(choice, names),
    ]
    if strays:
        listed = some_of((_described(task, stray) for stray in strays), _MOST_NAMED, "; ")
        warnings.append(f"{STRAYS} Check them, and fit again: {listed}.")
    findings = {"strays": strays[:_MOST_NAMED], "confused": _confused(choice, names)}
    return {"warnings": warnings, "findings": findings}


def _idle_evidence(task: Task, network: Network, trust: Trust | None) -> Iterator[str]:
    if trust and trust.names_say_nothing:
        yield (
            "The class names add nothing: they name the training photos little better than guessing. If they are "
            "codes, use plain names; if they are ambiguous, say what the pictures show with --about."
        )
    assert network.detector is not None
    rows, looks = task.classes.vectors[task.seen], network.detector.whitening.means.numpy()
    if rows.size and len(rows) >= _FEWEST_SHUFFLED_CLASSES and _luck(rows, looks) > _LIKELY_LUCK:
        yield (
            "The table seems to add nothing: classes with like rows look no more alike than if the rows were "
            "shuffled. Check that each row belongs to its class, and add columns for what shows in the pictures."
        )


def _luck(rows: np.ndarray, looks: np.ndarray) -> float:
    """The share of shuffled tables in which likeness of rows follows likeness of looks as well: Mantel's test."""
    some = evenly_spaced(np.arange(len(rows)), _MOST_SHUFFLED_CLASSES)
    rows = unit(rows[some]).numpy()
    rows = unit(rows - rows.mean(axis=0)).numpy()
    by_row, by_look, rng = rows @ rows.T, looks[some] @ looks[some].T, np.random.default_rng(0)
    orders = (rng.permutation(len(some)) for _ in range(_SHUFFLES))
    shuffled = [np.sum(by_row[np.ix_(order, order)] * by_look) for order in orders]
    return float(np.mean(shuffled >= np.sum(by_row * by_look)))


def _lost_classes(choice: Choice, names: Sequence[str]) -> Iterator[str]:
    """Seen classes whose held-out photos mostly went to other seen classes."""
    labels, answers = choice.seen_answers()
    tried, wrong = np.bincount(labels), labels != answers
    if len(lost := np.flatnonzero((tried >= _FEWEST_PHOTOS) & (np.bincount(labels, wrong) > _LOST * tried))):
        pairs = (
            f"{names[c]!r} to {names[int(np.bincount(answers[wrong & (labels == c)]).argmax())]!r}"
            for c in lost.tolist()
        )
        yield (
            f"These classes lose most of their held-out photos: {some_of(pairs, _MOST_NAMED)}. Add photos that "
            "show how the two differ, or make them one class."
        )


def _confused(choice: Choice, names: Sequence[str]) -> list[dict[str, Any]]:
    """The pairs of seen classes that most often took each other's held-out photos."""
    labels, answers = choice.seen_answers()
    pairs = np.sort(np.column_stack([labels, answers])[labels != answers]).tolist()
    return [
        {
            "classes": [names[each] for each in pair],
            "swapped": count,
            "photos": int(np.isin(labels, pair).sum()),
        }
        for pair, count in Counter(map(tuple, pairs)).most_common(_MOST_NAMED)
    ]


def _strays(task: Task, network: Network, final: FittedFold) -> list[dict[str, Any]]:
    """Training photos that are nearer to another class than to the rest of their own, as few others are."""
    assert network.detector is not None
    labels, seen = renumbered(task.labels[task.train], task.seen), np.flatnonzero(task.seen)
    rows = some_of_each(labels, min(_MOST_PHOTOS_A_CLASS, max(_MOST_PHOTOS // len(seen), 1)))
    labels, whitening = labels[rows], network.detector.whitening
    if not (judged := np.bincount(labels)[labels] >= _FEWEST_PHOTOS).any():
        return []
    pooled = final.features.only(["pooled"]).take(rows).batches(4096)
    photos = np.concatenate([whitening(np.float32(batch["pooled"])) for batch in pooled])
    sums = tf.math.unsorted_segment_sum(photos, labels, len(seen)).numpy()
    margins, nearest = np.empty(len(rows)), np.empty(len(rows), int)
    for part in np.array_split(np.arange(len(rows)), len(rows) // 1024 + 1):
        others = tf.matmul(photos[part], unit(sums), transpose_b=True).numpy()
        others[np.arange(len(part)), labels[part]] = -np.inf
        own = np.sum(photos[part] * unit(sums[labels[part]] - photos[part]).numpy(), axis=1)
        margins[part], nearest[part] = own - others.max(axis=1), others.argmax(axis=1)
    usual = np.median(margins[judged])
    deviation = 1.48 * np.median(np.abs(margins[judged] - usual))
    strays = np.flatnonzero(judged & (margins < min(-0.2 * abs(usual), usual - _OUTLYING * deviation)))
    names = [task.classes.names[label] for label in seen]
    return [
        {"row": int(task.train[rows[each]]), "class": names[labels[each]], "like": names[nearest[each]]}
        for each in strays[np.argsort(margins[strays])]
    ]


def _described(task: Task, stray: dict[str, Any]) -> str:
    image = task.images[stray["row"]] if task.images else None
    where = (
        image if isinstance(image, Path) else "an earlier one" if image == GONE else f"row {stray['row'] + 1}"
    )
    return f"{where} ({stray['class']!r}, but like {stray['like']!r})"
