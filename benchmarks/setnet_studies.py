"""The SetNet paper's studies, on CUB with the frozen default backbone.

python -m benchmarks.setnet_studies [maps] [diversity] [folds] [fnr] [gates] [separable] [--seeds 3]

K, lambda and the number of folds are studied on validation classes. The gates and the FNR, whose defaults are
not taken from here, are scored on the test rows.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.bench import Bench
from benchmarks.common import record
from benchmarks.papers.setnet import overlap
from zslkeras.data import DataSource, load_task
from zslkeras.evaluation.metrics import FALSE_NEGATIVE_RATES
from zslkeras.evaluation.report import summarise

SETNET = {"method": "setnet", "gate": "stacking"}
ON_VALIDATION = {
    "maps": [{**SETNET, "setnet.maps": k} for k in (1, 2, 4, 6, 8, 10)],
    "diversity": [{**SETNET, "setnet.diversity_weight": x} for x in (0, 0.01, 0.1, 0.2, 0.4, 0.8, 1)],
    "folds": [{"method": "prototypes", "gate": "hard", "id3m.folds": folds} for folds in (2, 3, 5, 8)],
}
ON_TEST = {
    "gates": [{"gate": gate} for gate in ("soft", "stacking", "hard", "none")],
    "fnr": [{"gate": "hard", "id3m.fnr": rate} for rate in (*FALSE_NEGATIVE_RATES[::2], 0.19)],
    "separable": [{"gate": gate} for gate in ("soft", "stacking", "hard")],
}


def separable_task(seed):
    """One species from each of 28 kinds of bird, 8 of them unseen, all from CUB's seen classes. Unrelated
    classes are easy to tell apart, and hard to predict from one another."""
    task, rng = load_task(DataSource(dataset="cub")), np.random.default_rng(seed)
    by_kind = {
        task.classes.names[c].rsplit("_", 1)[-1].lower(): c
        for c in rng.permutation(np.flatnonzero(task.seen))
    }
    return with_unseen(task, rng.permutation(list(by_kind.values()))[:28], 8)


def with_unseen(task, classes, unseen):
    """Keep `classes`, and move the rows of the first `unseen` of them to the test set."""
    task = task.with_classes(classes)
    moved = task.labels[task.train] < unseen
    test = np.union1d(task.test, task.train[moved])
    return replace(task, train=task.train[~moved], test=test, validation_classes=None)


def on_validation(bench, overrides):
    protocol = bench.protocol(overrides)
    folds = protocol.fit_validation_folds()
    figures = {name: protocol.choose(folds).validation[name] for name in ("zsl", "h")}
    return figures | overlap(folds[0])


def on_test(bench, overrides):
    summary = summarise(bench.test(overrides)[1])
    test, detection = summary["test"], summary["detection"]
    return {
        **{name: test[name] for name in ("zsl", "unseen", "seen", "h", "ece", "p_unseen_ece")},
        "hard_gate_fnr": detection["hard_gate_fnr"],
        "auroc": detection["auroc"],
        **{f"{name}_auroc": detection[name]["auroc"] for name in ("id3m", "max_softmax")},
    }


def main():
    studies = {**ON_VALIDATION, **ON_TEST}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    results = defaultdict(list)
    for seed in range(arguments.seeds):
        cub = Bench(dataset="cub", seed=seed)
        for study in arguments.studies:
            bench = Bench(separable_task(seed), seed=seed) if study == "separable" else cub
            for overrides in studies[study]:
                figures = (on_test if study in ON_TEST else on_validation)(bench, overrides)
                results[study, " ".join(f"{key}={value}" for key, value in overrides.items())].append(figures)
    rows = [
        {
            "study": study,
            "settings": settings,
            "rows_scored": "test" if study in ON_TEST else "validation",
            "seeds": len(runs),
            **{
                name: np.mean([run[name] for run in runs])
                for name, value in runs[0].items()
                if value is not None
            },
            "h_deviation": np.std([run["h"] for run in runs], ddof=1) if len(runs) > 1 else None,
        }
        for (study, settings), runs in results.items()
    ]
    record("setnet_studies", rows, key=("study", "settings"))


if __name__ == "__main__":
    main()
