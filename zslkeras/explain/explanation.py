"""Why one image got its name."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from zslkeras.classifier import Classifier
from zslkeras.data.images import check_images, read_encoded
from zslkeras.data.pictures import Picture, as_images
from zslkeras.evaluation.prediction import Prediction, percent
from zslkeras.explain.heatmaps import Heatmaps, heatmaps_of
from zslkeras.explain.photos import Photo, open_photo
from zslkeras.explain.reasons import Lead, divide_lead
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
    def verdict(self) -> str:
        if self.prediction.unknown:
            return "This picture is like no class in the table, so this is only the nearest."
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
        from zslkeras.explain.figure import save_figure

        return save_figure(self, Path(path).expanduser())


def explain(classifier: Classifier, image: Picture, top: int = 5) -> Explanation:
    encoder, files = classifier.image_encoder, as_images(image)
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
    outputs = {name: values[0].numpy() for name, values in classifier.network.classify(features).items()}
    ranking = np.argsort(-outputs["logits"], kind="stable")
    best, (winner, runner_up) = ranking[:top], ranking[:2].tolist()
    prediction = Prediction(
        str(files[0]) if isinstance(files[0], Path) else None,
        [classifier.classes.names[index] for index in best],
        outputs["probabilities"][best].tolist(),
        float(outputs["p_unseen"]),
        bool(outputs["unknown"]),
    )
    return Explanation(
        prediction,
        classifier.seen[best].tolist(),
        classifier.classes.names[runner_up],
        divide_lead(classifier, outputs, winner, runner_up),
        heatmaps_of(classifier, pixels, features, winner),
        open_photo(files[0], _PHOTO_SIDE, encoder.crop),
    )
