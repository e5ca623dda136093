"""A user's defaults on several subjects, beside SigLIP 2 asked by name.

python -m benchmarks.subjects [FOLDER...] [--validation] [--shots N] [--codes] [--set KEY=VALUE]

A folder holds `photos.csv`, a manifest with a split, and `classes.csv`. With none given, it takes those under
$ZSLKERAS_DATA/subjects, and `birds`: 25 photos of each class of CUB (`birds-50` takes every fourth class).
Each subject is tried with all its classes and with 12, a quarter of them unseen, in fixed draws.
`--validation` reads no test row: use it to choose defaults.
"""

import argparse
import functools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.common import record
from zslkeras.config.backbones import find_backbone
from zslkeras.config.precedence import parse_assignments, resolve
from zslkeras.data import DataSource, Task, load_task
from zslkeras.data.loading import task_for
from zslkeras.data.prompts import spoken
from zslkeras.support.progress import Progress
from zslkeras.support.startup import load_tensorflow

ABOUT = {"aerial": "aerial views", "cards": "playing cards", "signs": "traffic signs", "grocery": "groceries"}
DRAWS = {"all": 4, "12": 20}


def subject_task(subject: str) -> Task:
    if subject.startswith("birds"):
        cub = load_task(DataSource(dataset="cub"))
        by_name = np.argsort([str(image) for image in cub.images])
        rows = np.array([by_name[cub.labels[by_name] == label][:25] for label in range(len(cub.classes))])
        birds = replace(cub, train=rows[:, :18].ravel(), test=rows[:, 18:].ravel(), validation_classes=None)
        return birds.with_classes(np.argsort(birds.classes.names)[:: 4 if subject == "birds-50" else 1])
    folder = Path(subject)
    return load_task(DataSource(images=folder / "photos.csv", classes=folder / "classes.csv"), words=True)


def from_training_rows(task: Task) -> Task:
    """The last third of each class's training rows, in whole groups, stand in for its test rows."""
    groups = np.arange(len(task.labels)) if task.groups is None else task.groups
    own = (task.train[task.labels[task.train] == label] for label in range(len(task.classes)))
    is_held = np.isin(
        groups[task.train], np.concatenate([groups[rows[-round(len(rows) / 3) :]] for rows in own])
    )
    return replace(task, train=task.train[~is_held], test=task.train[is_held])


def drawn(task: Task, size: str, draw: int) -> Task:
    count = len(task.classes) if size == "all" else int(size)
    task = task.with_classes(np.random.default_rng([draw, count]).permutation(len(task.classes))[:count])
    is_unseen = task.labels[task.train] < round(count / 4)
    return replace(task, train=task.train[~is_unseen], test=np.union1d(task.test, task.train[is_unseen]))


def coded(task: Task) -> Task:
    codes = np.random.default_rng(0).permutation(9000)[: len(task.classes)] + 1000
    return replace(task, classes=replace(task.classes, names=tuple(f"QX{code}" for code in codes)))


def h_of(task: Task, scores: np.ndarray) -> float:
    """Worked out here, apart from the package's metrics."""
    labels = task.labels[task.test]
    hits = np.bincount(labels, scores.argmax(axis=1) == labels, len(task.classes))
    counts = np.bincount(labels, minlength=len(task.classes))
    seen, unseen = (
        np.mean((hits / np.maximum(counts, 1))[side & (counts > 0)]) for side in (task.seen, ~task.seen)
    )
    return float(200 * seen * unseen / (seen + unseen + 1e-12))


def measure(task: Task, about: str, shots: int | None, overrides: dict[str, Any]) -> dict[str, float]:
    """Our H, that of our names alone, and the peer's with each prompt."""
    from zslkeras.classifier import Classifier
    from zslkeras.extraction.texts import text_vectors
    from zslkeras.training.run import train
    from zslkeras.training.trainer import Trainer

    has_words = overrides.get("words") is not False
    _, settings = resolve({"about": about if has_words else None, "shots": shots}, overrides, kind="images")
    task = task_for(task, settings)
    model = Classifier(*train(task, settings, Trainer(), for_test=True)[:3])
    features = model.features_of(task, task.test).only(model.network.reads)
    figures = {"zslkeras": h_of(task, features.gathered(model.network.classify)["logits"])}
    if has_words:
        images = np.float32(features.batch(slice(None))["aligned"])
        figures["peer, mean of prompts"] = h_of(task, images @ model.classes.words[:, 0].T)
        for number, (before, after) in enumerate(model.provenance.prompts.names):
            texts = [before + spoken(name) + after for name in task.classes.names]
            vectors = text_vectors(find_backbone(model.provenance.prompts.backbone), texts, Progress())
            figures[f"peer, prompt {number}"] = h_of(task, images @ vectors.T)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--sizes", nargs="+", default=list(DRAWS))
    parser.add_argument("--draws", type=int, help="at most this many of each size")
    parser.add_argument("--shots", type=int)
    parser.add_argument("--codes", action="store_true", help="replace the class names by codes")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    subjects = options.subjects or [
        *map(str, sorted(Path(os.environ["ZSLKERAS_DATA"]).glob("subjects/*/"))),
        "birds",
    ]
    variant = ", ".join(
        [*["codes"] * options.codes, *[f"{options.shots} shots"] * bool(options.shots), *options.set]
    )

    load_tensorflow()
    from zslkeras.training import feature_source
    from zslkeras.training.words import prompts_for, with_words

    build = functools.cache(feature_source.build_encoder)
    with mock.patch.object(
        feature_source, "build_encoder", lambda *given, progress, **named: build(*given, **named)
    ):
        for subject in subjects:
            name, task = Path(subject).name, subject_task(subject)
            task = from_training_rows(task) if options.validation else task
            task = coded(task) if options.codes else task
            about, overrides = ABOUT.get(name, name.partition("-")[0]), parse_assignments(options.set)
            if overrides.get("words") is not False:
                # All the texts at once, so that each draw finds its own in the cache.
                with_words(task.classes, prompts_for(resolve({"about": about}, overrides)[1]), Progress())
            for size in options.sizes:
                draws = range(min(DRAWS.get(size, 20), options.draws or 20))
                runs = [measure(drawn(task, size, draw), about, options.shots, overrides) for draw in draws]
                each = {key: np.array([run[key] for run in runs]) for key in runs[0]}
                ours = each.pop("zslkeras")
                # The peer is given the prompt that suits these very rows.
                peer = max(each.values(), key=np.mean, default=ours * np.nan)
                row = {
                    "subject": name,
                    "classes": size,
                    "rows": "validation" if options.validation else "test",
                    "variant": variant or "defaults",
                    "draws": len(runs),
                    "h": ours.mean(),
                    "peer_h": peer.mean(),
                    "difference_error": (ours - peer).std() / max(len(runs) - 1, 1) ** 0.5,
                }
                record("subjects", [row], key=("subject", "classes", "rows", "variant"))


if __name__ == "__main__":
    main()
