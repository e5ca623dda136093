"""Validation figures after each epoch, for TensorBoard and for stopping."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tensorflow as tf

from zslkeras.config.settings import Settings
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.gating.calibration import choose_gate
from zslkeras.gating.detector import no_evidence
from zslkeras.models import Scorer
from zslkeras.models.end_to_end import EndToEnd
from zslkeras.models.head import Head
from zslkeras.training.folds import Fold, renumbered
from zslkeras.training.stopping import BestEpoch
from zslkeras.training.trainer import Trainer

_ROWS = 512


def with_curves(
    features: FeatureRows, labels: np.ndarray, vectors: np.ndarray, fold: Fold, trainer: Trainer
) -> Trainer:
    """Have `trainer` score a sample of the fold's rows, with a plain bias that suits the sample."""
    if not (len(fold.scored) and trainer.logs):
        return trainer
    rows = np.sort(np.random.default_rng(0).permutation(fold.scored)[:_ROWS])
    return replace(trainer, validate=validator(features, labels, vectors, fold, rows, "stacking"))


def best_epoch(
    features: FeatureRows, labels: np.ndarray, vectors: np.ndarray, fold: Fold, settings: Settings
) -> BestEpoch | None:
    """Judges by H on all the fold's scored rows, or by ZSL if no seen image could be held out."""
    if not (settings.method == "tdcss" and settings.tdcss.patience and len(fold.scored)):
        return None
    gate = "stacking" if settings.gate in ("soft", "stacking") else "none"
    validate = validator(features, labels, vectors, fold, fold.scored, gate)

    def merit(model: Head) -> float:
        figures = validate(model)
        return figures.get("h", figures["zsl"])

    return BestEpoch(merit, settings.tdcss.patience)


def validator(
    features: FeatureRows, labels: np.ndarray, vectors: np.ndarray, fold: Fold, rows: np.ndarray, gate: str
) -> Callable[[Head], dict[str, float]]:
    """Gives a model's accuracies on `rows`, behind a `gate` that is fitted to them."""
    sample, active = features.take(rows), fold.active
    labels = renumbered(labels[rows], active)

    def validate(model: Head) -> dict[str, float]:
        scorer = model.head if isinstance(model, EndToEnd) else model
        if not (isinstance(scorer, Scorer) and all(kind in sample for kind in model.reads)):
            return {}

        def embed(batch: Batch) -> dict[str, tf.Tensor]:
            inputs = batch if model is scorer else model.encoder.run_from(model.start, batch["input"])
            return {"embedding": scorer.embed_images(inputs)}

        embeddings = sample.only(model.reads).gathered(embed, 128)["embedding"]
        scores = tf.matmul(embeddings, scorer.embed_classes(vectors[active]), transpose_b=True).numpy()
        evidence = Evidence.of(scores, fold.seen[active], labels, no_evidence(0.0 * rows))
        figures = metrics.accuracies(evidence, choose_gate(evidence, gate).margin_of(evidence))
        return {name: value for name, value in figures.items() if value is not None}

    return validate
