"""Adapting a fitted network to a pile of unlabelled photos, where that is safe."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.models.shift import LEAST_EVENNESS, Shift, evenness
from zslkeras.network import Network
from zslkeras.support.layers import replaced
from zslkeras.training.choosing import Choice

_FEWEST_PHOTOS = 30
_MOST_LOSS = 2.0


@dataclass(frozen=True)
class Adapted:
    network: Network
    gain: float | None = None
    """In validation H, if there are classes to validate on."""
    refusal: str | None = None
    """Why the network is as it was."""


def adapted(network: Network, pile: FeatureRows, choice: Choice | None) -> Adapted:
    result = _shifted(network, pile)
    if result.refusal or choice is None:
        return result
    gain = _gain(choice, pile)
    if gain is not None and gain < -_MOST_LOSS:
        return Adapted(network, 0.0, f"they cost {-gain:.0f} points of H on held-out photos")
    return replace(result, gain=gain)


def _shifted(network: Network, pile: FeatureRows) -> Adapted:
    def verdicts(batch: Batch) -> Batch:
        outputs = network.classify(batch)
        return {"aligned": batch["aligned"], "logits": outputs["logits"], "unknown": outputs["unknown"]}

    photos = pile.only(network.reads).gathered(verdicts) if len(pile) else {"unknown": np.zeros(0, bool)}
    if (known := ~photos["unknown"]).sum() < _FEWEST_PHOTOS:
        return Adapted(network, refusal=f"under {_FEWEST_PHOTOS} of them are new, and like any class")
    if evenness(photos["logits"][known]) < LEAST_EVENNESS:
        return Adapted(
            network, refusal="they fall in too few of the classes, and would be spread over the others"
        )
    # NumPy's threads would spin against TensorFlow's.
    with threadpool_limits(1, "blas"):
        shift = Shift.of(photos["aligned"][known], photos["logits"][known], network.gate.temperatures[2])
    return Adapted(replaced(network, shift=shift))


def _gain(choice: Choice, pile: FeatureRows) -> float | None:
    """Each fold's network, among all the classes, is adapted in the same way and scored on its own rows."""
    trials, scored = choice.trials, list[list[Evidence]]()
    every_class = np.ones(len(trials.data.seen), bool)
    for index, fitted in enumerate(trials.folds):
        fold, embeddings = fitted.fold, trials.classes(index, choice.chosen, every_class)
        plain = replaced(fitted.network, gate=choice.gate, seen=fold.seen, class_embeddings=embeddings)
        rows, labels = fitted.features.only(plain.reads).take(fold.scored), trials.data.labels[fold.scored]
        outputs = (rows.gathered(network.classify) for network in (plain, _shifted(plain, pile).network))
        counts = slice(None) if trials.data.is_guess is None else ~trials.data.is_guess[fold.scored]
        scored.append([Evidence.of(each["scores"], fold.seen, labels, each).take(counts) for each in outputs])
    before, after = (
        metrics.accuracies(each, choice.gate.margin_of(each))["h"]
        for each in map(Evidence.join, zip(*scored, strict=True))
    )
    return None if before is None or after is None else after - before
