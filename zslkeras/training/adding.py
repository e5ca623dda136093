"""Changing a fitted network with no gradient step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from zslkeras.data.images import check_images
from zslkeras.data.memory import Memory
from zslkeras.data.task import ClassTable, Image, Task
from zslkeras.extraction.extract import live_features
from zslkeras.extraction.feature_rows import Batch
from zslkeras.models.head import unit
from zslkeras.network import Network
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced


def with_classes(network: Network, table: ClassTable, features: Mapping[str, Batch]) -> Network:
    """A network that also names the classes of `table`, as unseen ones. No other score changes.

    `features` are those of any photos of the new classes, by name.
    """
    embeddings, detector = (
        network.scorer.embed_described(table.vectors, table.words).numpy(),
        network.detector,
    )
    if features:
        refined, counts = (
            [*map(table.names.index, features)],
            [len(own["pooled"]) for own in features.values()],
        )
        image_means = [np.mean(network.scorer.embed_images(own), axis=0) for own in features.values()]
        embeddings[refined] = network.scorer.refine_classes(
            embeddings[refined], np.array(image_means), np.array(counts, "float32")
        )
        pooled_means = [np.mean(unit(own["pooled"]), axis=0) for own in features.values()]
        detector = detector and replaced(
            detector, landmarks=np.vstack([detector.landmarks.numpy(), *pooled_means])
        )
    return replaced(
        network,
        detector=detector,
        guard=network.guard and network.guard.with_classes(embeddings, np.zeros(len(table), bool)),
        seen=np.append(network.seen, np.zeros(len(table), bool)),
        class_embeddings=np.concatenate([network.class_embeddings.numpy(), embeddings]),
    )


def with_photos(
    memory: Memory, table: ClassTable, photos: Mapping[str, Sequence[Image]], features: Mapping[str, Batch]
) -> Memory:
    """An update then makes seen classes of those that have these photos."""
    labels = np.array([table.names.index(name) for name, own in photos.items() for _ in own])
    rows, images = np.arange(len(labels)), [image for own in photos.values() for image in own]
    kept = {
        kind: np.concatenate([own[kind] for own in features.values()], dtype="float16")
        for kind in memory.features
    }
    added = Memory.of(Task("", table, labels, rows, rows[:0], images), rows)
    return memory.followed_by(replace(added, features=kept))


def photo_features(network: Network, images: Sequence[Image]) -> Batch:
    check_images(images)
    problems: dict[int, str] = {}
    batches = [features for _, features in live_features(network.image_encoder, images, "float32", problems)]
    if problems:
        raise InputError("\n".join(problems.values()))
    return {kind: np.concatenate([batch[kind] for batch in batches]) for kind in {"pooled", *network.reads}}
