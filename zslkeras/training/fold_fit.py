"""Fitting everything that one fold needs: the backbone if it trains, the scorer and the detector."""

from dataclasses import dataclass, replace

import keras
import numpy as np

from zslkeras.config.settings import Settings
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.extraction.extract import finish
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.gating.detector import Detector
from zslkeras.gating.gate import Gate
from zslkeras.models import ID3M, Scorer, SetNet
from zslkeras.models.statistics import Whitening
from zslkeras.network import NOVEL_BRANCH, Network
from zslkeras.support.errors import InputError
from zslkeras.support.layers import clone, replaced
from zslkeras.training.epoch_figures import best_epoch, with_curves
from zslkeras.training.feature_source import FeatureSource
from zslkeras.training.finetuning import FineTuning, has_fold_backbones, has_twin, setnet_rows
from zslkeras.training.folds import Fold, TrainingSet, renumbered
from zslkeras.training.fusing import fused, joiner_for
from zslkeras.training.scorers import fit_scorer
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import Trainer, distribution_strategy


@dataclass(frozen=True, eq=False)
class FittedFold:
    fold: Fold
    network: Network
    """Of the fold's active classes, with nothing yet chosen and no gate."""
    features: FeatureRows
    """Of every training row, through this fold's encoder."""
    held_disagreement: np.ndarray
    """The standardised d of the held-out seen images."""
    best_epoch: int | None = None
    """Where validation stopped the scorer's training, if it did."""

    def at(self, fnr: float, among: np.ndarray | slice = slice(None)) -> Network:
        """The network, with the threshold below which that share of the held-out seen images fall."""
        held = self.held_disagreement[among]
        threshold = float(np.quantile(held, fnr, method="weibull")) if len(held) else 0.0
        return replaced(self.network, detector=replaced(self.network.detector, threshold=threshold))

    def observe_scored(self, fnr: float) -> Batch:
        """`Network.observe` of the fold's scored rows. Each half has the threshold that the other half sets."""
        features, scored = self.features.only(self.network.reads), self.fold.scored
        halves = [np.arange(first, len(scored), 2) for first in range(min(2, len(scored)))]
        parts = [
            features.take(scored[half]).gathered(self.at(fnr, ~np.isin(self.fold.held, scored[half])).observe)
            for half in halves
        ]
        order = np.argsort(np.concatenate(halves))
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def fit_fold(
    source: FeatureSource,
    data: TrainingSet,
    fold: Fold,
    settings: Settings,
    trainer: Trainer,
    steps_left: float = 0,
) -> FittedFold:
    """Train on the fold's kept rows, and set the detector's standard.

    In the final fold, which has no rows to score, the scorer learns from the held rows too.
    """
    if settings.gate == "hard" and not len(fold.held):
        raise InputError(
            "The hard gate needs seen images to hold out, and no class has two. Use --gate soft."
        )
    keras.utils.set_random_seed(trainer.seed)
    labels = renumbered(data.labels, fold.seen)
    vectors, seen_classes = data.classes.vectors, data.classes.take(np.flatnonzero(fold.seen))
    if source.trust:
        joiner = joiner_for(seen_classes, source.trust, settings)
        vectors = np.asarray(joiner(vectors, data.classes.words))
    whole = Stage(source.rows, labels, vectors[fold.seen], vectors[fold.unseen], settings, trainer)
    encoder, twin, id3m, strategy = source.encoder, None, None, distribution_strategy()
    if source.start is not None:
        with strategy.scope():
            curve = with_curves(source.rows, data.labels, vectors, fold, trainer)
            encoder, setnet, twin, id3m = _tune(source, replace(whole, trainer=curve), fold, steps_left)
        encoder = encoder.copy()
        whole = replace(whole, features=finish(encoder, source.start, source.rows), tuned_setnet=setnet)

    watched = whole.features, data.labels, vectors, fold
    whole = replace(whole, trainer=with_curves(*watched, trainer), stopping=best_epoch(*watched, settings))
    kept, held, is_final = whole.take(fold.kept), whole.features.take(fold.held), not len(fold.scored)
    with strategy.scope():
        scorer = fit_scorer(learning := whole if is_final else kept)
        id3m = id3m or _fit_id3m(kept)
    whitening = Whitening(kept.feature_width, len(kept.seen_vectors))
    whitening.adapt(kept.statistics, settings.prototypes.shrinkage)
    # A backbone trained from scratch puts any picture near its own. Only unusual directions give one away.
    metric = kept.statistics.standardiser() if settings.backbone == "tiny" else None
    detector = Detector(whitening, id3m and clone(id3m), kept.statistics.means, metric=metric)
    disagreement = np.zeros(0)
    if len(held):
        # Where a backbone learns the final fold's held rows, only training rows are alike in both stages.
        are_new = source.start is None or settings.gate == "hard"
        detector, disagreement = detector.standardised_on(held if are_new else kept.features)
        if not are_new:
            disagreement = held.only(detector.reads).gathered(detector)["signals"][:, 0]
    scale = 1.0 if scorer.cosine else _score_scale(scorer, kept.sample())
    scorer, twin, seen = clone(scorer), twin and clone(twin), fold.seen[fold.active]
    if source.trust:
        scorer, scale = fused(scorer, scale, joiner, seen_classes, learning, source.trust), 1.0
    embeddings = scorer.embed_table(data.classes.take(np.flatnonzero(fold.active)), seen)
    network = Network(encoder, scorer, twin, scale, detector, Gate(), seen, embeddings)
    return FittedFold(fold, network, whole.features, disagreement, whole.stopping and whole.stopping.epoch)


def _tune(
    source: FeatureSource, whole: Stage, fold: Fold, steps_left: float
) -> tuple[ImageEncoder, SetNet, SetNet | None, ID3M | None]:
    """The backbone, and what was trained together with it: a SetNet, and any twin and fold models."""
    assert isinstance(source.encoder, ImageEncoder) and source.start is not None
    settings = whole.settings
    on_all = FineTuning(source.encoder, source.start, whole, list(source.views), steps_left)
    tuning = on_all.on(setnet_rows(settings, fold))
    encoder, setnet = tuning.with_setnet("setnet", first=True)
    branches, twin, id3m = {}, None, None
    if has_twin(settings):
        branches[NOVEL_BRANCH], twin = tuning.with_setnet(NOVEL_BRANCH)
    if has_fold_backbones(settings) and len(fold.held):
        fold_encoders, id3m = on_all.on(fold.kept).with_fold_models(_class_folds(whole))
        branches |= fold_encoders
    return replaced(encoder, branches=branches), setnet, twin, id3m


def _class_folds(stage: Stage) -> np.ndarray:
    """With fewer seen classes than folds, each class is a fold."""
    classes = np.random.default_rng(stage.trainer.seed).permutation(len(stage.seen_vectors))
    return classes % stage.settings.id3m.folds


def _fit_id3m(stage: Stage) -> ID3M | None:
    if stage.settings.gate not in ("soft", "hard") or stage.settings.shots == 1:
        return None
    # Its weights must not depend on which method drew random numbers before it.
    keras.utils.set_random_seed(stage.trainer.seed)
    model = ID3M(_class_folds(stage), stage.feature_width, stage.settings.id3m.dropout)
    model.adapt(replace(stage, features=stage.features.only(model.reads)).sample())
    stage.train(model, stage.settings.id3m, "id3m")
    return model


def _score_scale(scorer: Scorer, features: Batch) -> float:
    """How far the best seen class stands above the average one, on average."""
    scores = scorer({kind: features[kind] for kind in scorer.reads}).numpy()
    return max(float(np.mean(scores.max(axis=1) - scores.mean(axis=1))), 1e-6)
