"""TDCSS's `paper` recipe on one validation fold of cropped CUB, with ResNet-50 and sentence vectors."""

import tempfile
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
from scipy.stats import ortho_group

from benchmarks.bench import Bench
from benchmarks.common import over_seeds, record
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models.tdcss.reduction import principal_axes
from zslkeras.support.progress import ConsoleProgress
from zslkeras.support.sampling import some_of_each
from zslkeras.training.epoch_figures import validator
from zslkeras.training.folds import renumbered, validation_folds
from zslkeras.training.scorers import fit_tdcss
from zslkeras.training.stage import Stage

CUB = {
    "dataset": "cub",
    "semantics": "sentences",
    "backbone": "resnet50",
    "method": "tdcss",
    "recipe": "paper",
}
EVERY = 5

# About a sixtieth of the weights. Narrow layers need a higher rate; the decay for each step is the same.
AXES = 256
NARROW = {
    "extractor_widths": (192, 192),
    "factor_widths": (128, 128),
    "classifier_hidden": (96, 96),
    "reconstructor_hidden": (192, 192),
    "converter_hidden": (128, 128),
    "judge_hidden": (64,),
    "rate": 1e-3,
    "decay": 0.14,
    "epochs": 60,
}
ABLATIONS = {
    "whole": {},
    "no disentanglement": {"disentangle": False},
    "no edge samples": {"edge_samples": False},
    "no centre samples": {"centre_samples": False},
    "no converter gain": {"converter_gain": 1},
    "free edge samples, weights of 1": {"edge_reach": 0, "centre_weight": 1, "edge_weight": 1},
    "no average": {"averaged_epochs": 1},
}
NO_PART = dict.fromkeys(("disentangle", "centre_samples", "edge_samples"), False)
WATCHED = ("mutual_information", "centre_as_target")


def on_a_fold(bench, settings, progress=None, narrow=False):
    """A stage, and a function that gives a model's validation figures with no gate."""
    protocol = bench.protocol({f"tdcss.{name}": value for name, value in settings.items()}, progress)
    data, seed = protocol.data, protocol.settings.seed
    fold = validation_folds(data, protocol.settings.validation, 0, "high")[0]
    pooled = bench.source.rows.only(["pooled"]).batch(slice(None))["pooled"].astype("float32")
    vectors = data.classes.vectors
    if narrow:
        pooled, vectors = shortened(pooled, pooled[fold.kept]), shortened(vectors, vectors[fold.active])
    features, labels = FeatureRows.of({"pooled": pooled}), renumbered(data.labels, fold.seen)
    trainer = replace(protocol.trainer, seed=seed)
    stage = Stage(features, labels, vectors[fold.seen], vectors[fold.unseen], protocol.settings, trainer)
    keras.utils.set_random_seed(seed)
    return stage.take(fold.kept), validator(features, data.labels, vectors, fold, fold.scored, "none")


def shortened(rows, known):
    """In the span of the principal axes of the `known` rows, turned so that all values vary alike."""
    axes = principal_axes(known, min(AXES, len(known)))
    return (rows @ axes @ ortho_group.rvs(axes.shape[1], random_state=0)).astype("float32")


def curve(options):
    """300 epochs with no stopping."""
    record_curve(options, "whole", {"epochs": 300})


def information(options):
    """The start of `curve` without the mutual information term."""
    record_curve(options, "no information term", {"epochs": 20, "information_weight": 0})


def record_curve(options, variant, settings):
    bench = Bench(None, None, options.checkpoints, **CUB)
    for name, widths in bench.settings.tdcss:
        if isinstance(widths, tuple):
            settings[name] = [round(options.width * width) for width in widths]
    stage, figures = on_a_fold(bench, settings, ConsoleProgress())
    rows = np.random.default_rng(0).permutation(len(stage.labels))[: stage.settings.tdcss.batch_size]

    def validate(model):
        epoch = int(model.optimizer.iterations) // stage.settings.tdcss.batches
        if epoch % EVERY == 0:
            terms = model.get_metrics_result() | model.gradient_sizes(
                stage.features.batch(rows), stage.labels[rows]
            )
            row = {"variant": variant, "width": options.width, "epoch": epoch, **figures(model)}
            record(
                "papers_tdcss_curve",
                [row | {k: float(v) for k, v in terms.items()}],
                ["variant", "width", "epoch"],
            )
        return {}

    with tempfile.TemporaryDirectory() as logs:
        fit_tdcss(replace(stage, trainer=replace(stage.trainer, logs=Path(logs), validate=validate)))


def ablations(options):
    for variant, settings in ABLATIONS.items():
        narrow_study(options, variant, settings)


def few_images(options):
    for shots in (10, 5, 2):
        narrow_study(options, f"{shots} images a class", {"epochs": 25}, shots)
        narrow_study(options, f"{shots} images a class, no part", {"epochs": 25} | NO_PART, shots)


def narrow_study(options, variant, settings, shots=None):
    runs, bench = [], Bench(None, None, **CUB)
    for seed in range(options.seeds):
        bench.settings = bench.settings.model_copy(update={"seed": seed})
        stage, figures = on_a_fold(bench, NARROW | settings, narrow=True)
        model = fit_tdcss(stage.take(some_of_each(stage.labels, shots)) if shots else stage)
        terms = model.history.history
        watched = {name: np.mean(terms[name][-10:]) for name in WATCHED if name in terms}
        runs.append(figures(model) | watched)
    record("papers_tdcss", [{"variant": variant} | over_seeds(runs)], ["variant"])
