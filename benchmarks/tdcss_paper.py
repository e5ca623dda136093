"""Trains TDCSS's `paper` recipe on one validation fold for a fixed time, and records its curve.

python -m benchmarks.tdcss_paper --minutes 60
"""

import argparse
import tempfile
import time
from pathlib import Path

import keras
import numpy as np

from benchmarks.common import machine, record
from benchmarks.yardsticks import best_possible_h
from zslkeras.config.precedence import resolve
from zslkeras.data.loading import task_for
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models import TDCSS
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.folds import TrainingSet, renumbered, validation_folds
from zslkeras.training.scorers import fit_tdcss
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import Trainer

EVERY = 5


def main(minutes: float, **options: str) -> None:
    whole_image = {"features.crop": 1.0}
    data_source, settings = resolve({**options, "recipe": "paper", "method": "tdcss"}, whole_image)
    task = task_for(data_source, settings)
    source, data = prepare_source(task, settings, Progress()), TrainingSet.of(task)
    pooled = source.rows.only(["pooled"]).batch(slice(None))["pooled"].astype("float32")
    fold = validation_folds(data, settings.validation, settings.seed, costly=True)[0]
    active = fold.active
    labels = renumbered(data.labels[fold.scored], active)
    no_detector = dict.fromkeys(("signals", "clearance", "familiarity"), np.zeros(len(labels)))
    started, cpu_started = time.monotonic(), time.process_time()

    def validate(model: TDCSS) -> dict[str, float]:
        epoch = int(model.optimizer.iterations) // settings.tdcss.batches
        if epoch % EVERY == 0:
            scores = model.score(pooled[fold.scored], data.vectors[active]).numpy()
            evidence = Evidence.of(scores, fold.seen[active], labels, no_detector)
            row = {
                **options,
                "rows_scored": "validation",
                "epoch": epoch,
                **metrics.accuracies(evidence, evidence.lead),
                "h_at_best_bias": best_possible_h(evidence, evidence.lead),
                **{name: float(value) for name, value in model.get_metrics_result().items()},
                "seconds": round(time.monotonic() - started),
                "cpu_seconds": round(time.process_time() - cpu_started),
            }
            record("tdcss_paper", [row | machine()], [*options, "epoch"])
            model.stop_training = row["seconds"] > 60 * minutes
        return {}

    keras.utils.set_random_seed(settings.seed)
    with tempfile.TemporaryDirectory() as logs:
        trainer = Trainer(logs=Path(logs), validate=validate)
        vectors = data.vectors[fold.seen], data.vectors[fold.unseen]
        features, own_labels = FeatureRows.of({"pooled": pooled}), (np.cumsum(fold.seen) - 1)[data.labels]
        fit_tdcss(Stage(features, own_labels, *vectors, settings, trainer).take(fold.kept))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cub")
    parser.add_argument("--semantics", default="sentences")
    parser.add_argument("--backbone", default="resnet50")
    parser.add_argument("--minutes", type=float, default=60)
    main(**vars(parser.parse_args()))
