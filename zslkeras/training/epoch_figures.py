"""Validation figures after each epoch, for TensorBoard. Nothing is chosen by them."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.gating.calibration import choose_gate
from zslkeras.gating.detector import no_evidence
from zslkeras.models import Scorer
from zslkeras.models.end_to_end import EndToEnd
from zslkeras.models.head import Head
from zslkeras.training.folds import Fold, renumbered
from zslkeras.training.trainer import Trainer

_ROWS = 512


def with_curves(
    features: FeatureRows, labels: np.ndarray, vectors: np.ndarray, fold: Fold, trainer: Trainer
) -> Trainer:
    """Have `trainer` score a sample of the fold's rows, with a plain bias that suits the sample."""
    if not (len(fold.scored) and trainer.logs):
        return trainer
    rows = np.sort(np.random.default_rng(0).permutation(fold.scored)[:_ROWS])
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
        figures = metrics.accuracies(evidence, choose_gate(evidence, "stacking").margin_of(evidence))
        return {name: value for name, value in figures.items() if value is not None}

    return replace(trainer, validate=validate)
