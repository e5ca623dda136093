"""A user's defaults on several subjects, beside SigLIP 2 asked by name.

python -m benchmarks.subjects [FOLDER...] [--validation] [--shots N] [--codes] [--no-table] [--set KEY=VALUE]

A folder holds `photos.csv`, a manifest with a split, and `classes.csv`. With none given, it takes those under
$ZSLKERAS_DATA/subjects, and `birds`: 25 photos of each class of CUB (`birds-50` takes every fourth class).
Each subject is tried with all its classes and with 12, a quarter of them unseen, in fixed draws.
`--validation` reads no test row: use it to choose defaults. `benchmarks.truth` says what else is measured.
"""

import argparse
import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import truth
from benchmarks.common import record
from zslkeras.config.backbones import find_backbone
from zslkeras.config.precedence import parse_assignments, resolve
from zslkeras.config.settings import Settings
from zslkeras.data import ClassTable, DataSource, Task, load_task
from zslkeras.data.loading import task_for
from zslkeras.data.prompts import spoken
from zslkeras.support.progress import Progress
from zslkeras.support.sampling import evenly_spaced
from zslkeras.support.startup import load_tensorflow

ABOUT = {"aerial": "aerial views", "cards": "playing cards", "signs": "traffic signs", "grocery": "groceries"}
DRAWS = {"all": 4, "12": 20}


def subject_task(subject: str, has_table: bool = True) -> Task:
    if subject.startswith("birds"):
        cub = load_task(DataSource(dataset="cub"))
        by_name = np.argsort([str(image) for image in cub.images])
        rows = np.array([by_name[cub.labels[by_name] == label][:25] for label in range(len(cub.classes))])
        birds = replace(cub, train=rows[:, :18].ravel(), test=rows[:, 18:].ravel(), validation_classes=None)
        return birds.with_classes(np.argsort(birds.classes.names)[:: 4 if subject == "birds-50" else 1])
    folder = Path(subject)
    table = folder / "classes.csv" if has_table else None
    return load_task(DataSource(images=folder / "photos.csv", classes=table), words=True)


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


def without_table(task: Task) -> Task:
    return replace(task, classes=ClassTable(task.classes.names, task.classes.vectors[:, :0], ()))


def usual_subjects() -> list[str]:
    return [*map(str, sorted(Path(os.environ["ZSLKERAS_DATA"]).glob("subjects/*/"))), "birds"]


def about_of(subject: str) -> str:
    return ABOUT.get(name := Path(subject).name, name.partition("-")[0])


def some_photos(task: Task, rows: np.ndarray, most: int) -> list[Any]:
    return [task.images[row] for row in evenly_spaced(rows, most)]


@contextlib.contextmanager
def shared_encoders() -> Iterator[None]:
    """Fits then build each backbone, and checksum its weights, just once."""
    load_tensorflow()
    from zslkeras.encoders.encoder import ImageEncoder
    from zslkeras.training import feature_source

    build, identity, known = functools.cache(feature_source.build_encoder), ImageEncoder.identity, {}

    def known_identity(encoder: Any, stop: int | None = None) -> Any:
        key = (encoder.blocks[0], encoder.interpolation, encoder.close_up, stop)
        return known.get(key) or known.setdefault(key, identity(encoder, stop))

    with (
        mock.patch.object(
            feature_source, "build_encoder", lambda *given, progress, **named: build(*given, **named)
        ),
        mock.patch.object(ImageEncoder, "identity", known_identity),
    ):
        yield


def measure(
    task: Task, settings: Settings, strangers: dict[str, Any]
) -> tuple[dict[str, float], dict[str, Any]]:
    """Our H and the peer's with each prompt, and the facts for `benchmarks.truth`."""
    from zslkeras.classifier import Classifier
    from zslkeras.extraction.texts import text_vectors
    from zslkeras.training.run import train
    from zslkeras.training.trainer import Trainer

    task = task_for(task, settings)
    model = Classifier(*train(task, settings, Trainer(), for_test=True)[:3])
    outputs = truth.outputs_of(model, task, task.test)
    figures = {"zslkeras": h_of(task, outputs["logits"])}
    if prompts := model.provenance.prompts:
        images = np.float32(
            model.features_of(task, task.test).only(["aligned"]).batch(slice(None))["aligned"]
        )
        figures["peer, mean of prompts"] = h_of(task, images @ model.classes.words[:, 0].T)
        for number, (before, after) in enumerate(prompts.names):
            texts = [before + spoken(name) + after for name in task.classes.names]
            vectors = text_vectors(find_backbone(prompts.backbone), texts, Progress())
            figures[f"peer, prompt {number}"] = h_of(task, images @ vectors.T)
    return figures, truth.facts_of(model, task, outputs, figures["zslkeras"], strangers)


def compared(task: Task, size: str, draws: int, settings: Settings, foreign: list[Any]) -> dict[str, Any]:
    """A row of the results. `foreign` are photos of other subjects."""
    runs = []
    for part in (drawn(task, size, draw) for draw in range(draws)):
        unlisted = some_photos(task, task.test[part.labels[task.test] < 0], 200)
        strangers = {"other_subjects": foreign, "unlisted": unlisted}
        runs.append(measure(part, settings, {kind: photos for kind, photos in strangers.items() if photos}))
    each = {key: np.array([figures[key] for figures, _ in runs]) for key in runs[0][0]}
    ours = each.pop("zslkeras")
    # The peer is given the prompt that suits these very rows.
    peer = max(each.values(), key=np.mean, default=ours * np.nan)
    return {
        "draws": draws,
        "h": ours.mean(),
        "peer_h": peer.mean(),
        "difference_error": (ours - peer).std() / max(draws - 1, 1) ** 0.5,
        **truth.summed_up([facts for _, facts in runs]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--sizes", nargs="+", default=list(DRAWS))
    parser.add_argument("--draws", type=int, default=20, help="at most this many of each size")
    parser.add_argument("--shots", type=int)
    parser.add_argument("--codes", action="store_true", help="replace the class names by codes")
    parser.add_argument("--no-table", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    flags = {"codes": options.codes, "no table": options.no_table, f"{options.shots} shots": options.shots}
    variant = ", ".join([*(flag for flag, is_given in flags.items() if is_given), *options.set]) or "defaults"
    overrides, rows = parse_assignments(options.set), "validation" if options.validation else "test"
    others = {about_of(subject): subject_task(subject, has_table=False) for subject in usual_subjects()}

    with shared_encoders():
        from zslkeras.training.words import prompts_for, with_words

        for subject in options.subjects or usual_subjects():
            task, about = subject_task(subject), about_of(subject)
            task = from_training_rows(task) if options.validation else task
            task = coded(task) if options.codes else task
            task = without_table(task) if options.no_table else task
            given = {"about": None if overrides.get("words") is False else about, "shots": options.shots}
            settings = resolve(given, overrides, kind="images")[1]
            if settings.words:
                # All the texts at once, so that each draw finds its own in the cache.
                with_words(task.classes, prompts_for(settings), Progress())
            elif not task.classes.vectors.size:
                continue
            foreign = [
                photo
                for name, other in others.items()
                if name != about
                for photo in some_photos(other, other.train if options.validation else other.test, 30)
            ]
            for size in options.sizes:
                key = {"subject": Path(subject).name, "classes": size, "rows": rows, "variant": variant}
                figures = compared(task, size, min(DRAWS.get(size, 20), options.draws), settings, foreign)
                record("subjects", [key | figures], key=tuple(key))


if __name__ == "__main__":
    main()
