"""Changing a fitted network with no gradient step."""

from collections.abc import Mapping, Sequence

import numpy as np

from zslkeras.data.images import check_images
from zslkeras.data.task import ClassTable, Image
from zslkeras.extraction.extract import live_features
from zslkeras.extraction.feature_rows import Batch
from zslkeras.models.head import unit
from zslkeras.network import Network
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced


def with_classes(
    network: Network, table: ClassTable, photos: Mapping[str, Sequence[Image]]
) -> tuple[Network, dict[str, np.ndarray]]:
    """A network that also names the classes of `table`, as unseen ones. No other score changes.

    Also returns the class that it gives to each of the `photos`.
    """
    embeddings, detector = (
        network.scorer.embed_described(table.vectors, table.words).numpy(),
        network.detector,
    )
    features = {name: _features(network, own) for name, own in photos.items()}
    if features:
        refined, counts = [table.names.index(name) for name in photos], [*map(len, photos.values())]
        image_means = [np.mean(network.scorer.embed_images(own), axis=0) for own in features.values()]
        embeddings[refined] = network.scorer.refine_classes(
            embeddings[refined], np.array(image_means), np.array(counts, "float32")
        )
        pooled_means = [np.mean(unit(own["pooled"]), axis=0) for own in features.values()]
        detector = detector and replaced(
            detector, landmarks=np.vstack([detector.landmarks.numpy(), *pooled_means])
        )
    extended = replaced(
        network,
        detector=detector,
        guard=network.guard and network.guard.with_classes(embeddings, np.zeros(len(table), bool)),
        seen=np.append(network.seen, np.zeros(len(table), bool)),
        class_embeddings=np.concatenate([network.class_embeddings.numpy(), embeddings]),
    )
    return extended, {
        name: np.argmax(extended.classify(own)["logits"], axis=1) for name, own in features.items()
    }


def _features(network: Network, images: Sequence[Image]) -> Batch:
    check_images(images)
    problems: dict[int, str] = {}
    batches = [features for _, features in live_features(network.image_encoder, images, "float32", problems)]
    if problems:
        raise InputError("\n".join(problems.values()))
    return {kind: np.concatenate([batch[kind] for batch in batches]) for kind in {"pooled", *network.reads}}
