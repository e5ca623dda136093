"""A model from names, when there are too few seen classes to validate on."""

from dataclasses import asdict

import numpy as np

from zslkeras.config.settings import Settings
from zslkeras.gating.gate import Gate
from zslkeras.models.few_classes import FewClasses
from zslkeras.models.fusion import Fusion
from zslkeras.models.head import unit
from zslkeras.models.scorer import Chosen
from zslkeras.models.word_layers import Joiner, NameAdapter, WordGuesser, mixed
from zslkeras.network import Network
from zslkeras.support.sampling import evenly_spaced
from zslkeras.training.feature_source import FeatureSource
from zslkeras.training.folds import TrainingSet, renumbered
from zslkeras.training.words import Trust

_USUAL_PHRASES = 0.2
# SigLIP 2 learnt with about this factor on its cosines. Names that lie close together need a larger one.
_LOGITS_A_COSINE, _LOGITS_A_GAP, _LEAST_GAP = 113.0, 48.0, 0.25
_SAMPLE = 200
# Its cosine to the right name is seldom under this, and to the names of another subject seldom over it.
_LEAST_COSINE, _UNDER_PHOTOS = 0.09, 0.04


def without_validation(
    source: FeatureSource, data: TrainingSet, settings: Settings
) -> tuple[Network, Chosen]:
    """With under three seen classes none can be held out, so the words decide and photos only nudge."""
    seen, every = data.classes.take(np.flatnonzero(data.seen)), data.classes
    assert seen.words is not None and every.words is not None
    means = np.zeros((len(seen), seen.words.shape[2]), "float32")
    for rows in np.array_split(np.arange(len(data.labels)), len(data.labels) // 4096 + 1):
        images = source.rows.only(["aligned"]).batch(rows)["aligned"]
        np.add.at(means, renumbered(data.labels[rows], data.seen), unit(np.float32(images)))
    usual = asdict(Trust(phrases=_USUAL_PHRASES))
    chosen = {
        name: usual[name] if (fixed := getattr(settings.fusion, name)) == "auto" else fixed
        for name in ("names", "phrases", "transfer")
    }
    joiner, adapter = Joiner.of(every, 0), NameAdapter.of(seen.words, None, 0)
    # Rows sent with a request have only the other classes' words to go by.
    guesser = WordGuesser.of(joiner.rows(every.vectors).numpy(), every.words, 0 * every.words[:, 0])
    scorer = Fusion(seen.words, FewClasses(means), joiner, adapter, guesser, 1.0, **chosen)
    # A class's photos may show that its name, such as a code, says little.
    cosines = np.sum(unit(means) * mixed(seen.words, scorer.phrases), axis=1)
    least = scorer.names * float(np.min(cosines - _UNDER_PHOTOS, initial=_LEAST_COSINE))
    sharpness = max(_LOGITS_A_COSINE, _LOGITS_A_GAP / _usual_gap(every.words[:, 0]))
    gate = Gate(temperatures=(max(scorer.names, 1) / sharpness,) * 3, least_score=least)
    network = Network(
        source.encoder, scorer, None, 1.0, None, gate, data.seen, scorer.embed_table(every, data.seen)
    )
    return network, {f"fusion.{name}": value for name, value in chosen.items()}


def _usual_gap(names: np.ndarray) -> float:
    """The median distance from a name's vector to the nearest other."""
    cosines = evenly_spaced(names, _SAMPLE) @ names.T
    nearest = np.partition(cosines, -2, axis=1)[:, -2]
    return float(np.sqrt(max(2 - 2 * np.median(nearest), _LEAST_GAP**2)))
