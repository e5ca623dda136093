"""Changing a model's classes with no new fit: for a preview, and for a model that cannot be updated."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from zslkeras.data.task import Row
from zslkeras.explorer.work import Entry, Facts
from zslkeras.model import Model
from zslkeras.network import Network
from zslkeras.support.layers import replaced


def patched(
    model: Model,
    had: Facts,
    wanted: Facts,
    row: Callable[[Model, str, Entry], Row],
    photos: Mapping[Path, str],
) -> Model:
    """A class with photos stays as they taught it, whatever it is now called. Any other that changed is added anew.

    `photos` are of the added classes, with the name of each one's class.
    """
    if had.classes == wanted.classes:
        return model
    id_of, kept = {entry.name: key for key, entry in had.classes.items()}, {}
    for index, key in enumerate(map(id_of.__getitem__, model.classes.names)):
        if entry := wanted.classes.get(key):
            is_read_alike = entry.name == had.classes[key].name or model.classes.words is None
            if model.seen[index] or (is_read_alike and entry.cells == had.classes[key].cells):
                kept[key] = index
    indices, names = np.array([*kept.values()], int), tuple(map(wanted.name_of, kept))
    counts = model.provenance.photos
    if counts is not None:
        counts = {wanted.name_of(key): counts[name] for key in kept if (name := had.name_of(key)) in counts}
    result = Model(
        _with_only(model.network, indices),
        replace(model.classes.take(indices), names=names),
        model.provenance.model_copy(update={"photos": counts}),
    )
    if rows := [row(model, key, entry) for key, entry in wanted.classes.items() if key not in kept]:
        return result.add_classes(rows, list(photos) or None, labels=list(photos.values()) or None)
    return result


def _with_only(network: Network, classes: np.ndarray) -> Network:
    """`classes` ascend."""
    guard, shift = network.guard, network.shift
    if guard:
        seen = np.isin(np.flatnonzero(network.seen), classes)
        anchors, limits = guard.anchors.numpy()[seen], guard.limits.numpy()[seen]
        guard = replaced(guard, anchors=anchors, limits=limits, markdowns=guard.markdowns.numpy()[classes])
    if shift:
        shifted = classes[classes < shift.offsets.shape[0]]
        shift = replaced(
            shift, kernel=shift.kernel.numpy()[:, shifted], offsets=shift.offsets.numpy()[shifted]
        )
    embeddings = network.class_embeddings.numpy()[classes]
    return replaced(
        network, seen=network.seen[classes], class_embeddings=embeddings, guard=guard, shift=shift
    )
