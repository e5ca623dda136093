"""t-SNE of what TDCSS learnt: its two factors, and its pseudo-samples beside real images."""

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.data.task import Task
from zslkeras.models import TDCSS
from zslkeras.support.sampling import evenly_spaced

_CLASSES, _TARGETS, _IMAGES_A_CLASS = 6, 2, 20
_SAMPLE_GROUPS = 2 * _TARGETS
_FEWEST_POINTS = 6

Groups = dict[tuple[int, str], np.ndarray]
"""Vectors by their class and kind: "real", "centre" or "edge"."""

Plot = dict[tuple[int, str], list[list[float]]]
"""The same groups as points, from 0 to 100 on both axes."""


def factor_plots(classifier: Classifier, task: Task, with_test_rows: bool) -> dict[str, Plot]:
    """Plots named "correlated", "independent" and "samples", as far as the model has each."""
    model = classifier.network.scorer
    if not isinstance(model, TDCSS):
        return {}
    rows = task.test if with_test_rows else task.train
    present, counts = np.unique(task.labels[rows], return_counts=True)
    # t-SNE draws a class of few images as one dot, so those with enough come first.
    present = present[np.argsort(-counts.clip(max=_IMAGES_A_CLASS), kind="stable")]
    unseen = present[~classifier.seen[present]][: _CLASSES // 2]
    classes = [*unseen.tolist(), *present[classifier.seen[present]].tolist()][:_CLASSES]
    shown = np.concatenate([evenly_spaced(rows[task.labels[rows] == c], _IMAGES_A_CLASS) for c in classes])
    targets = classes[:_TARGETS]
    others = task.train[~np.isin(task.labels[task.train], targets)]
    sources = evenly_spaced(others, _SAMPLE_GROUPS * _IMAGES_A_CLASS)
    features = classifier.features_of(task, np.concatenate([shown, sources])).only(model.reads)

    groups: dict[str, Groups] = {
        name: {(label, "real"): factor.numpy()[task.labels[shown] == label] for label in classes}
        for name, factor in model.factors(features.batch(slice(len(shown)))).items()
    }
    vectors, source_features = task.classes.vectors, features.batch(slice(len(shown), None))
    samples: Groups = {}
    for target in targets:
        wanted = vectors[[target] * len(sources)]
        made = model.pseudo_samples(source_features, vectors[task.labels[sources]], wanted)
        for kind, values in made.items():
            # Each group has sources of its own, or t-SNE would gather the samples of one image.
            samples[target, kind] = values.numpy()[len(samples) :: _SAMPLE_GROUPS]
    if samples:
        real = {(label, "real"): groups["correlated"][label, "real"] for label in targets}
        groups["samples"] = real | samples
    return {name: _plot(own) for name, own in groups.items() if _can_be_laid_out(own)}


def _can_be_laid_out(groups: Groups) -> bool:
    return len(np.unique(np.concatenate(list(groups.values())), axis=0)) >= _FEWEST_POINTS


def _plot(groups: Groups) -> Plot:
    from sklearn.manifold import TSNE  # Slow to import, and no other method needs it.

    vectors = np.concatenate(list(groups.values()))
    # On so few points the exact method is the quicker.
    layout = TSNE(
        perplexity=min(10, len(vectors) / 4), max_iter=500, init="random", method="exact", random_state=0
    )
    points = layout.fit_transform(vectors).astype(float)
    points = 100 * (points - points.min(axis=0)) / np.ptp(points, axis=0)
    parts = np.split(points, np.cumsum([len(own) for own in groups.values()])[:-1])
    return {group: part.tolist() for group, part in zip(groups, parts, strict=True)}
