"""Where in a picture a model looks: SetNet's attention or, for other methods, input saliency."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.ndimage
import tensorflow as tf

from zslkeras.data.task import ClassTable
from zslkeras.encoders.close_ups import over_whole_picture
from zslkeras.models import SetNet
from zslkeras.models.fusion import Fusion, attending
from zslkeras.models.scorer import Scorer
from zslkeras.network import NOVEL_BRANCH, Network

_SALIENCY_CELLS = 32


@dataclass(frozen=True, eq=False)
class Heatmaps:
    kind: Literal["attention", "saliency"]
    maps: np.ndarray
    """`[maps, rows, columns]` over the picture as the encoder takes it. Each sums to 1."""
    shares: np.ndarray
    """Each map's part in what all add to the class's score. A map that speaks against the class has none."""

    @property
    def overall(self) -> np.ndarray:
        return np.tensordot(self.shares, self.maps, 1)

    @property
    def ranked(self) -> list[int]:
        """The maps to show one by one, the largest share first. A single map is the overall one."""
        return np.argsort(-self.shares, kind="stable").tolist() if len(self.maps) > 1 else []

    @property
    def caption(self) -> str:
        return (
            "Attention, each map by its share" if self.kind == "attention" else "Pixels that sway the score"
        )


def heatmaps_of(
    network: Network, pixels: tf.Tensor, features: Mapping[str, Any], winner: int, classes: ClassTable
) -> Heatmaps:
    """For one image, given as batches of one, and the class `winner`."""
    scorer, own = network.scorer, features
    if network.novel_scorer and network.observe(features)["clearance"][0] < 0:
        scorer, own = network.novel_scorer, {"map": features[f"{NOVEL_BRANCH}_map"]}
    setnet = attending(scorer)
    return (
        attention(setnet, own, learnt_vector(scorer, classes, winner))
        if setnet
        else _saliency(network, pixels, winner)
    )


def learnt_vector(scorer: Scorer, classes: ClassTable, index: int) -> np.ndarray:
    """A class as the part of `scorer` that learnt from photos knows it."""
    own = classes.take(np.array([index]))
    return scorer.joiner(own.vectors, own.words)[0].numpy() if isinstance(scorer, Fusion) else own.vectors[0]


def attention(setnet: SetNet, features: Mapping[str, Any], vector: np.ndarray) -> Heatmaps:
    """The maps on a batch of one image's features, weighed for the class with this `vector`."""
    feature_map = tf.cast(features["map"], "float32")
    maps = setnet.attention(feature_map)
    attended = (maps @ feature_map)[0].numpy() - setnet.centres.numpy()[0]
    # The score is linear in each map's attended features, up to a factor that all maps share.
    wanted = setnet.project.kernel.numpy() @ setnet.normaliser(vector[None])[0].numpy()
    added = (attended * wanted.reshape(-1, setnet.feature_width)[: setnet.maps]).sum(axis=1).clip(1e-12)
    return Heatmaps("attention", over_whole_picture(maps, features)[0].numpy(), added / added.sum())


def _saliency(network: Network, pixels: tf.Tensor, winner: int) -> Heatmaps:
    """To first order, how far the winner's score would move if a pixel faded to the median colour."""
    pixels = tf.cast(pixels, "float32")
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(pixels)
        score = network.classify(network.encoder(pixels))["scores"][0, winner]
    slopes, colours = tape.gradient(score, pixels)[0].numpy(), pixels[0].numpy()
    effects = np.abs((slopes * (colours - np.median(colours, axis=(0, 1)))).sum(axis=2))
    step = max(len(effects) // _SALIENCY_CELLS, 1)
    cells = scipy.ndimage.gaussian_filter(effects, step)[step // 2 :: step, step // 2 :: step] + 1e-20
    return Heatmaps("saliency", cells[None] / cells.sum(), np.ones(1))
