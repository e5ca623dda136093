"""Features to a calibrated model, beside a class-normalised MLP in PyTorch, on CUB's dinov2-small features.

python -m benchmarks.training_speed --peer-python PATH
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.common import fit_once, machine, record, run_json
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import plain_features
from zslkeras.training.folds import TrainingSet, validation_folds

OURS = {
    "zslkeras --method prototypes --gate stacking": {"method": "prototypes", "gate": "stacking"},
    "zslkeras --method prototypes": {"method": "prototypes"},
    "zslkeras": {},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    python, bench = parser.parse_args().peer_python, Bench(dataset="cub")
    task, fold = (
        bench.task,
        validation_folds(TrainingSet.of(bench.task), bench.settings.validation, 0, costly=False)[0],
    )
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(
            file := Path(scratch, "task.npz"),
            features=plain_features(task, bench.settings, Progress()),
            **{name: getattr(task, name) for name in ("labels", "train", "test", "seen")},
            vectors=task.classes.vectors,
            fold_seen=fold.seen,
            fold_kept=task.train[fold.kept],
            fold_scored=task.train[fold.scored],
        )
        rows = [
            {"trainer": "class-normalised MLP", **run_json(python, "benchmarks.peers.class_normalised", file)}
        ]
    for name, options in OURS.items():
        report = fit_once("cub", **options).report
        figures = {key: report["test"][key] for key in ("zsl", "unseen", "seen", "h")}
        rows.append({"trainer": name, "seconds": report["seconds"]["training"], **figures})
    record("training_speed", [row | machine() for row in rows], key=("trainer",))


if __name__ == "__main__":
    main()
