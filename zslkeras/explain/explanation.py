"""Why one image got its name."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.data.images import check_images, read_encoded
from zslkeras.data.pictures import Picture, as_images
from zslkeras.data.task import ClassTable
from zslkeras.evaluation.prediction import Prediction, percent, ranked
from zslkeras.explain.figure_files import check_figure_path
from zslkeras.explain.heatmaps import Heatmaps, heatmaps_of
from zslkeras.explain.photos import Photo, open_photo
from zslkeras.explain.reasons import Lead, divide_lead
from zslkeras.network import Network
from zslkeras.support.errors import InputError

_PHOTO_SIDE = 480
_LARGEST_ODDS_SHOWN = 10_000


@dataclass(frozen=True, eq=False)
class Explanation:
    prediction: Prediction
    seen: list[bool]
    """For each of the prediction's classes, whether it had training images."""
    runner_up: str
    lead: Lead
    heatmaps: Heatmaps
    photo: Photo
    """The part of the image that the model saw, which the maps cover."""

    @property
    def winner(self) -> str:
        return self.prediction.classes[0]

    @property
    def headline(self) -> str:
        return "Unknown" if self.prediction.unknown else self.winner

    @property
    def verdict(self) -> str:
        if self.prediction.unknown:
            return f"This picture is like no class in the table. The nearest is {self.winner}."
        kind = "A seen class" if self.seen[0] else "An unseen class"
        return f"{kind}, {percent(self.prediction.probabilities[0])} likely."

    @property
    def odds(self) -> str:
        """The line that introduces the lead's parts."""
        odds = f"over {_LARGEST_ODDS_SHOWN:,}"
        if self.lead.log_odds < math.log(_LARGEST_ODDS_SHOWN):
            odds = f"{float(f'{math.exp(self.lead.log_odds):.2g}'):,g}"
        return f"The odds are {odds} to 1. These parts add up to their logarithm:"

    def to_json(self) -> dict[str, Any]:
        return {
            **self.prediction.to_json(),
            "seen": self.seen,
            "runner_up": self.runner_up,
            "lead": asdict(self.lead),
            "maps": {
                "kind": self.heatmaps.kind,
                "shares": self.heatmaps.shares.astype(float).round(6).tolist(),
                "values": self.heatmaps.maps.astype(float).round(6).tolist(),
            },
        }

    def save(self, path: str | Path) -> Path:
        """Draw the figure, in the format that the suffix names."""
        from zslkeras.explain import figure  # matplotlib is slow to import.

        path = Path(path).expanduser()
        check_figure_path(path, self.prediction.image)
        with figure.drawing(path, self.headline, self.verdict) as page:
            figure.pictures(page, self.photo, self.heatmaps)
            below = figure.classes(page, self.prediction, self.seen)
            figure.reasons(page, below, f"Why not {self.runner_up}?", self.odds, self.lead.bars())
        return path


def explain(network: Network, classes: ClassTable, image: Picture, top: int = 5) -> Explanation:
    encoder, files = network.image_encoder, as_images(image)
    if top < 1:
        raise InputError(f"top must be 1 or more. Received: {top}.")
    if len(files) != 1:
        raise InputError(f"Give one image to explain. Received: {len(files):,}.")
    check_images(files)
    try:
        pixels = encoder.decode(tf.constant(read_encoded(files[0])))[None]
    except tf.errors.InvalidArgumentError as error:
        raise InputError("The image is damaged or cut short. Save it again as JPEG or PNG.") from error
    features = encoder(pixels)
    batch = network.classify(features)
    (prediction,) = ranked(batch, classes.names, np.arange(len(classes)), top)
    outputs = {name: values[0].numpy() for name, values in batch.items()}
    ranking = np.argsort(-outputs["logits"], kind="stable")
    winner, runner_up = ranking[:2].tolist()
    return Explanation(
        replace(prediction, image=str(files[0]) if isinstance(files[0], Path) else None),
        network.seen[ranking[:top]].tolist(),
        classes.names[runner_up],
        divide_lead(network, classes, outputs, winner, runner_up),
        heatmaps_of(network, pixels, features, winner, classes),
        open_photo(files[0], _PHOTO_SIDE, encoder.crop),
    )
