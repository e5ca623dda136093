"""One photo's answer, and the reasons for it, as the page shows them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from zslkeras.evaluation.prediction import Prediction, ranked
from zslkeras.explain.photos import data_address, scaled, with_heat
from zslkeras.explorer.answers import outputs_for
from zslkeras.explorer.classes import DRAFT, preview
from zslkeras.explorer.pile import Photo
from zslkeras.explorer.work import Entry
from zslkeras.explorer.workbench import Workbench
from zslkeras.support.errors import InputError

if TYPE_CHECKING:
    from zslkeras.classifier import Classifier

_TOP = 5


def explained(bench: Workbench, photo: Photo, draft: Entry | None, with_reasons: bool) -> dict[str, Any]:
    """The `draft` competes too. The reasons can take seconds, so the page first asks without them."""
    facts, origin = bench.work.facts, bench.ready()[0].origin
    facts = facts.but(classes=facts.classes | {DRAFT: draft}) if draft else facts
    model = preview(bench, facts)
    prediction = _prediction(model, photo, photo.id in bench.photos)
    explanation = model.explain(photo.path) if with_reasons else None
    seen = dict(zip(model.classes.names, model.seen.tolist(), strict=True))
    new = {entry.name for key, entry in facts.classes.items() if key not in origin.classes}
    ranking = enumerate(zip(prediction.classes, prediction.probabilities, strict=True), start=1)
    # A new class is listed wherever it ranks.
    listed = [
        (rank, name, probability, "seen" if seen[name] else "new" if name in new else "unseen")
        for rank, (name, probability) in ranking
        if rank <= _TOP or (name in new and not seen[name])
    ]
    shown: dict[str, Any] = {"prediction": prediction, "listed": listed, "explanation": explanation}
    shown["standing"] = draft and next(line for line in listed if line[1] == draft.name)
    if explanation:
        heatmaps, small = explanation.heatmaps, scaled(explanation.photo, 160)
        shown["overall"] = data_address(with_heat(explanation.photo, heatmaps.overall))
        shown["maps"] = [
            (index + 1, heatmaps.shares[index], data_address(with_heat(small, heatmaps.maps[index])))
            for index in heatmaps.ranked
        ]
    return shown


def _prediction(model: Classifier, photo: Photo, is_in_pile: bool) -> Prediction:
    """A photo of the pile goes through the cache, so that its figures are those on its tile."""
    names = model.classes.names
    if is_in_pile:
        for _, outputs in outputs_for(model.predictor(), [photo], {}):
            return next(ranked(outputs, names, np.arange(len(names)), len(names)))
    if (prediction := model.predict(photo.path, len(names))[0]).error:
        raise InputError(prediction.error.replace(str(photo.path), photo.name))
    return prediction
