"""Changing a fitted network with no gradient step."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from zslkeras.data.images import check_images
from zslkeras.data.task import ClassTable, Image
from zslkeras.extraction.extract import live_features
from zslkeras.models.head import unit
from zslkeras.network import Network
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced


def with_classes(network: Network, table: ClassTable, photos: Mapping[str, Sequence[Image]]) -> Network:
    """A network that also names the classes of `table`, as unseen ones. No other score changes."""
    embeddings, detector = (
        network.scorer.embed_described(table.vectors, table.words).numpy(),
        network.detector,
    )
    if photos:
        refined, counts = [table.names.index(name) for name in photos], np.array([*map(len, photos.values())])
        image_means, pooled_means = _means(network, [*chain(*photos.values())], counts)
        embeddings[refined] = network.scorer.refine_classes(
            embeddings[refined], image_means, np.float32(counts)
        )
        detector = detector and replaced(
            detector, landmarks=np.concatenate([detector.landmarks.numpy(), pooled_means])
        )
    return replaced(
        network,
        detector=detector,
        seen=np.append(network.seen, np.zeros(len(table), bool)),
        class_embeddings=np.concatenate([network.class_embeddings.numpy(), embeddings]),
    )


def _means(network: Network, images: Sequence[Image], counts: np.ndarray) -> list[np.ndarray]:
    """The mean embedding, and the mean pooled vector, of each run of `counts` images."""
    check_images(images)
    problems: dict[int, str] = {}
    batches = [
        (network.scorer.embed_images(features), unit(features["pooled"]))
        for _, features in live_features(network.image_encoder, images, "float32", problems)
    ]
    if problems:
        raise InputError("\n".join(problems.values()))
    return [
        np.add.reduceat(np.concatenate(parts), np.cumsum(counts) - counts) / np.float32(counts[:, None])
        for parts in zip(*batches, strict=True)
    ]
