"""The papers' recipes as published, which need a GPU. It first times some steps here, and prints an estimate.

python -m benchmarks.papers.in_full [RUN...] [--estimate] [--data-dir DIR] [--download]

If stopped, the same command resumes. The figures go to benchmarks/results/papers_in_full.csv.
"""

import argparse
import time

import numpy as np
import tensorflow as tf

import zslkeras
from benchmarks.common import ROOT, figures, record
from zslkeras.config.precedence import resolve
from zslkeras.data.loading import task_for
from zslkeras.models import SetNet
from zslkeras.models.end_to_end import EndToEnd
from zslkeras.support.progress import ConsoleProgress, duration
from zslkeras.training.feature_source import encoder_for
from zslkeras.training.finetuning import end_to_end_steps
from zslkeras.training.folds import TrainingSet, final_fold, validation_folds
from zslkeras.training.scorers import new_tdcss
from zslkeras.training.trainer import build_optimizer

_TDCSS = {"method": "tdcss", "backbone": "xlsa17"}
RUNS = {
    **{f"setnet-{name}": {"dataset": name} for name in ("cub", "awa2", "sun")},
    **{f"tdcss-{name}": {"dataset": name, **_TDCSS} for name in ("awa1", "awa2")},
    **{f"tdcss-{name}": {"dataset": name, "semantics": "sentences", **_TDCSS} for name in ("cub", "flo")},
}
_TIMED_STEPS, _RESNET_WIDTH = 3, 2048


def seconds_a_step(model, inputs):
    batch = inputs, np.zeros(len(next(iter(inputs.values()))), "int32")
    step, batch = tf.function(model.train_step), tf.nest.map_structure(tf.constant, batch)
    step(batch)["loss"].numpy()
    started = time.perf_counter()
    for _ in range(_TIMED_STEPS):
        step(batch)["loss"].numpy()
    return (time.perf_counter() - started) / _TIMED_STEPS


def setnet_seconds(task, settings):
    data, thaw = TrainingSet.of(task), settings.thaw
    folds = validation_folds(data, settings.validation, 0, "high")
    folds.append(final_fold(data, settings.validation, 0))
    encoder = encoder_for(task, settings, ConsoleProgress())
    width, own = encoder.output_shapes()["pooled"][0], settings.setnet
    head = SetNet(task.classes.vectors[task.seen], width, own.maps, hidden=own.hidden, cosine=False)
    model = EndToEnd(encoder, head, 0, (encoder.crop,) * 2, thaw.mirror)
    model.compile(build_optimizer(thaw, 1), build_optimizer(thaw, 1))
    pixels = np.zeros((thaw.batch_size, encoder.size, encoder.size, 3), "uint8")
    return seconds_a_step(model, {"input": pixels}) * sum(end_to_end_steps(settings, fold) for fold in folds)


def tdcss_seconds(task, settings):
    """If no fit stops early."""
    own, vectors = settings.tdcss, task.classes.vectors
    fits = 1 + len(validation_folds(TrainingSet.of(task), settings.validation, 0, "medium"))
    model = new_tdcss(vectors[task.seen], _RESNET_WIDTH, vectors[~task.seen], own, 1)
    features = np.ones((own.rounds * own.batch_size, _RESNET_WIDTH), "float32")
    return seconds_a_step(model, {"pooled": features}) * fits * own.epochs * own.batches / own.rounds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", choices=list(RUNS), metavar="RUN", help=", ".join(RUNS))
    parser.add_argument("--estimate", action="store_true", help="train nothing")
    parser.add_argument("--backbone", help="in place of ResNet-101")
    parser.add_argument("--data-dir")
    parser.add_argument("--download", action="store_true", default=None)
    given = vars(parser.parse_args())
    names, only_estimate = given.pop("runs") or RUNS, given.pop("estimate")
    given = {key: value for key, value in given.items() if value is not None}
    runs = {name: {"recipe": "paper", **RUNS[name], **given} for name in names}
    for name, options in runs.items():
        source, settings = resolve(options)
        estimate = tdcss_seconds if settings.method == "tdcss" else setnet_seconds
        print(f"{name}: up to about {duration(estimate(task_for(source, settings), settings))} of training.")
    if only_estimate:
        return
    for name, options in runs.items():
        out = ROOT / "saved_models" / "-".join(["paper", name, *filter(None, [given.get("backbone")])])
        model = zslkeras.load(out) if (out / "model.keras").exists() else zslkeras.fit(**options, out=out)
        row = {"run": name, "backbone": model.report["backbone"], **figures(model.report)}
        record("papers_in_full", [row], ["run", "backbone"])


if __name__ == "__main__":
    try:
        main()
    except zslkeras.ZslError as error:
        raise SystemExit(error) from error
