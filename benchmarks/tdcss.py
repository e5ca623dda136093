"""TDCSS on CUB: its ablations, the number of target classes, and what it adds to the default ensemble.

python -m benchmarks.tdcss ablations|targets|ensemble [--only NAME ...] [--seeds 3]
"""

import argparse
from collections.abc import Iterator

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.bench import refitted
from benchmarks.common import Row, over_seeds, record
from zslkeras.config.methods import register_method
from zslkeras.config.precedence import resolve
from zslkeras.data import Task
from zslkeras.data.loading import task_for
from zslkeras.evaluation import metrics
from zslkeras.models import Ensemble
from zslkeras.models.scorer import Chosen
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.fold_fit import FittedFold
from zslkeras.training.folds import TrainingSet
from zslkeras.training.protocol import Protocol
from zslkeras.training.scorers import fit_ensemble, fit_tdcss
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import Trainer

ALONE = {"dataset": "cub", "semantics": "sentences", "backbone": "resnet50", "method": "tdcss"}
JOINED = {"dataset": "cub", "semantics": "attributes", "backbone": "dinov2-small", "method": "ensemble+tdcss"}
OWN_OUTPUT = {"features.depth": 0, "features.close_up": False}
ONE_FOLD = {"validation.folds": 1, "gate": "stacking"}
SHARES = (0.0, 0.15, 0.3, 0.5, 1.0)

STUDIES: dict[str, tuple[Row, dict[str, Row]]] = {
    "ablations": (
        ALONE,
        {
            "whole": {},
            "no-disentanglement": {"tdcss.disentangle": False},
            "no-edge": {"tdcss.edge_samples": False},
            "no-centre": {"tdcss.centre_samples": False},
        },
    ),
    "targets": (
        {**ALONE, "backbone": "dinov2-small"},
        {str(count): {"tdcss.targets": count, **ONE_FOLD} for count in (1, 2, 8, 32, "all")},
    ),
    "ensemble": (JOINED, {f"{shots}-shots": {"shots": shots} for shots in (10, 2)}),
}
SCORED_ON_TEST_ROWS = ("whole", "no-disentanglement", "no-edge", "no-centre")


class Joined(Ensemble):
    """TDCSS at a fixed `weight` beside the default ensemble, which makes its choices as usual."""

    def choices(self) -> dict[str, tuple[float, ...]]:
        return self.closed_form.choices()

    def with_choices(self, chosen: Chosen) -> Joined:
        return replaced(self, closed_form=self.closed_form.with_choices(chosen))


def fit_joined(stage: Stage) -> Joined:
    default = fit_ensemble(stage)
    return Joined(fit_tdcss(stage), default)


def accuracies(figures: Row) -> Row:
    return {name: figures[name] for name in ("zsl", "unseen", "seen", "h")}


def probes(fitted: FittedFold, labels: np.ndarray) -> Row:
    """The share of held-out seen images whose class a linear probe finds from each factor."""
    kept, held = fitted.fold.kept, fitted.fold.held
    known, new = (
        fitted.features.only(["pooled"]).take(rows).gathered(fitted.network.scorer.factors)
        for rows in (kept, held)
    )
    fits = {name: LinearDiscriminantAnalysis().fit(known[name], labels[kept]) for name in known}
    return {f"probe_{name}": 100 * fit.score(new[name], labels[held]) for name, fit in fits.items()}


def measure(task: Task, protocol: Protocol, test: bool) -> Iterator[tuple[tuple[str, str, float], Row]]:
    """Figures, each under (the rows scored, the gate, TDCSS's share of the score)."""
    folds, gate = protocol.fit_validation_folds(), protocol.settings.gate
    if protocol.settings.method == JOINED["method"]:
        for share in SHARES:
            for fold in folds:
                fold.network.scorer.weight = share
            yield ("validation", gate, share), accuracies(protocol.choose(folds).validation)
        return
    choice = protocol.choose(folds)
    yield ("validation", gate, 1.0), accuracies(choice.validation) | probes(folds[0], protocol.data.labels)
    if test:
        outcome = refitted(protocol, choice, task).score(task, Progress())
        yield ("test", gate, 1.0), metrics.accuracies(outcome.evidence, outcome.margin)
        yield ("test", "none", 1.0), metrics.accuracies(outcome.evidence, outcome.evidence.lead)


def run(study: str, variant: str, seeds: int) -> list[Row]:
    options, variants = STUDIES[study]
    runs: dict[tuple[str, str, float], list[Row]] = {}
    # Alone, TDCSS reads a backbone as the paper does. Beside the ensemble, it reads what that does.
    features = {} if options is JOINED else OWN_OUTPUT
    for seed in range(seeds):
        data, settings = resolve({**options, "seed": seed}, features | variants[variant])
        task = task_for(data, settings)
        protocol = Protocol(
            prepare_source(task, settings, Progress()), TrainingSet.of(task), settings, Trainer()
        )
        for key, figures in measure(task, protocol, variant in SCORED_ON_TEST_ROWS):
            runs.setdefault(key, []).append(figures)
    return [
        {"variant": variant, **options, "rows_scored": rows, "gate": gate, "tdcss_share": share}
        | over_seeds(each)
        for (rows, gate, share), each in runs.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=list(STUDIES))
    parser.add_argument("--only", nargs="+", help="some of the study's variants")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    register_method(JOINED["method"], fit_joined)
    for variant in arguments.only or STUDIES[arguments.study][1]:
        rows = run(arguments.study, variant, arguments.seeds)
        record(f"tdcss_{arguments.study}", rows, ["variant", "rows_scored", "gate", "tdcss_share"])
