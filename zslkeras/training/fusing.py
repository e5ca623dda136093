"""Fitting a fusion around a scorer."""

from zslkeras.config.methods import METHODS
from zslkeras.config.settings import Settings
from zslkeras.data.task import ClassTable
from zslkeras.models.fusion import Fusion
from zslkeras.models.scorer import Scorer
from zslkeras.models.word_layers import Joiner, NameAdapter, WordGuesser
from zslkeras.training.stage import Stage
from zslkeras.training.words import Trust


def joiner_for(seen: ClassTable, trust: Trust, settings: Settings) -> Joiner:
    """A user's own method was promised the table's vectors, and gets the names' only where there is no table."""
    weight = 0.0 if METHODS[settings.method].fit else trust.name_in_class_vector
    return Joiner.of(seen, weight if seen.vectors.size else 1.0)


def fused(
    learnt: Scorer, scale: float, joiner: Joiner, seen: ClassTable, stage: Stage, trust: Trust
) -> Fusion:
    assert seen.words is not None
    statistics = stage.statistics_of("aligned")
    adapter = NameAdapter.of(seen.words, statistics, stage.settings.prototypes.shrinkage, trust.phrases)
    guesser = WordGuesser.of(joiner.rows(seen.vectors).numpy(), seen.words, statistics.means)
    return Fusion(
        seen.words, learnt, joiner, adapter, guesser, scale, trust.names, trust.phrases, trust.transfer
    )
