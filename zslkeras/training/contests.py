"""Unseen classes that will seldom win, and why."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from zslkeras.data.names import counted, some_of
from zslkeras.network import Network

_MOST_NAMED = 10
# As a share of the usual distance between two classes' embeddings.
_TWINS = 0.15


def contests(network: Network, names: Sequence[str], unseen: np.ndarray) -> Iterator[str]:
    """Sentences on the classes numbered `unseen`, each with its remedy."""
    embeddings, guard = network.class_embeddings.numpy(), network.guard
    if guard and len(held_back := unseen[guard.markdowns.numpy()[unseen] > 0]):
        takes = np.flatnonzero(network.seen)[
            np.argmax(guard.excess(embeddings[held_back[:_MOST_NAMED]]), axis=1)
        ]
        pairs = [
            f"{names[c]!r} those of {names[other]!r}" for c, other in zip(held_back, takes, strict=False)
        ]
        yield (
            "These classes would take most photos of another, so they are held back, and may seldom win: "
            f"{some_of([*pairs, *held_back[_MOST_NAMED:]], _MOST_NAMED)}. Give them photos and fit again, or "
            "describe what sets them apart."
        )
    if twins := _twins(embeddings, network.seen, unseen):
        pairs = [f"{names[first]!r} and {names[second]!r}" for first, second in twins]
        yield (
            f"The model can hardly tell these apart, so one may never win: {some_of(pairs, _MOST_NAMED)}. Give "
            "them photos, or describe a difference that also shows among the classes with photos."
        )


def lost_photos(answers: Mapping[str, np.ndarray], names: Sequence[str]) -> Iterator[str]:
    """Sentences on added classes, given the class that the model gives to each one's own photos."""
    for name, given in answers.items():
        lost = given[given != names.index(name)]
        if 2 * len(lost) > len(given):
            yield (
                f"{name!r} wins only {len(given) - len(lost)} of its {counted(len(given), 'photo')}; "
                f"{names[int(np.bincount(lost).argmax())]!r} takes the most. Fit again with these photos among "
                "the training ones, which makes it a seen class."
            )


def _twins(embeddings: np.ndarray, seen: np.ndarray, among: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of unseen classes, one of them `among` these, that score every picture nearly alike."""
    unseen, points = np.flatnonzero(~seen), embeddings - embeddings.mean(axis=0)
    squares = np.square(points).sum(axis=1)
    pairs: set[tuple[int, int]] = set()
    for part in np.array_split(among, len(among) // 1024 + 1):
        products = tf.matmul(points[part], points[unseen], transpose_b=True).numpy()
        is_near = squares[part, None] + squares[unseen] - 2 * products < 2 * _TWINS**2 * squares.mean()
        is_near &= part[:, None] != unseen
        found = np.column_stack([part, unseen[is_near.argmax(axis=1)] if len(part) else part])
        pairs.update(map(tuple, np.sort(found[is_near.any(axis=1)]).tolist()))
    return sorted(pairs)
