"""The loop on several subjects: unlabelled photos, updates, and which photos are worth labelling.

python -m benchmarks.loop [unlabelled] [updates] [labelling] [--subjects FOLDER...] [--validation]

Each subject's test photos are halved into a pile and fresh photos. `--validation` takes training photos for them.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import subjects
from benchmarks.common import record
from zslkeras.config.precedence import resolve
from zslkeras.data.loading import task_for
from zslkeras.support.progress import Progress

_DRAWS, _LABELS = 3, 100


def fitted(task, about):
    from zslkeras.lifecycle.fitting import fit_once
    from zslkeras.model import Model
    from zslkeras.training.trainer import Trainer

    settings = resolve({"about": about}, kind="images")[1]
    return fit_once(Model, task_for(replace(task, test=task.test[:0]), settings), settings, Trainer(), False)[
        0
    ]


def updated(model, task, rows, split=""):
    names = np.array(task.classes.names)[task.labels[rows]].tolist()
    manifest = [{"path": task.images[row], "class": name} for row, name in zip(rows, names, strict=True)]
    for entry, row in zip(manifest, rows, strict=True):
        entry["split"] = split
        entry["group"] = "" if task.group_names is None else task.group_names[row]
    with tempfile.TemporaryDirectory() as folder:
        return model.update(manifest, out=folder, export=False, verbose=False)


def outputs(model, task, rows):
    return model.features_of(task, rows).only(model.network.reads).gathered(model.network.classify)


def accuracy(model, task, rows):
    answers = np.array(model.classes.names)[outputs(model, task, rows)["logits"].argmax(axis=1)]
    return 100 * float(np.mean(answers == np.array(task.classes.names)[task.labels[rows]]))


def halves(task, rows):
    by_class = rows[np.argsort(task.labels[rows], kind="stable")]
    return by_class[::2], by_class[1::2]


def with_pile(model, images):
    """As a fit with `--unlabelled` ends, for a model of names alone."""
    from zslkeras.extraction.extract import extract
    from zslkeras.training.unlabelled import adapted

    pile = extract(model.network.encoder, images, model.provenance.precision, Progress())
    return type(model)(adapted(model.network, pile, None).network, model.classes, model.provenance)


def unlabelled(task, about, foreign):
    pile, fresh = halves(task, task.test)
    named = fitted(replace(task, train=task.train[:0]), about)
    every, few = np.union1d(task.train, task.test), max(len(task.classes) // 10, 3)
    commonest = every[task.labels[every] == 0]
    piles = {
        "names alone": pile,
        "few classes": every[task.labels[every] < few],
        "mostly one class": np.union1d(commonest, subjects.evenly_spaced(pile, len(commonest) // 2)),
        "a third foreign": pile,
    }
    for case, rows in piles.items():
        strangers = foreign[: len(rows) // 2] if "foreign" in case else []
        model, others = (
            with_pile(named, [task.images[row] for row in rows] + strangers),
            np.setdiff1d(fresh, rows),
        )
        before, after = ([accuracy(each, task, part) for part in (rows, others)] for each in (named, model))
        yield case, before, after

    runs = []
    for part in (subjects.drawn(task, "all", draw) for draw in range(_DRAWS)):
        part = part.with_classes(np.argsort(part.classes.names))
        models = (
            fitted(replace(part, unlabelled=given), about)
            for given in (None, [task.images[row] for row in pile])
        )
        runs.append(
            [
                [
                    subjects.h_of(replace(part, test=rows), outputs(model, part, rows)["logits"])
                    for rows in (pile, fresh)
                ]
                for model in models
            ]
        )
    yield "H, with labelled photos", *np.mean(runs, axis=0).tolist()


def updates(task, about, _):
    """The first model has half the photos of half the classes, and is given the rest. `before` is a fit on all."""
    first = halves(task, task.train[task.labels[task.train] % 2 == 0])[0]
    model = updated(fitted(replace(task, train=first), about), task, np.setdiff1d(task.train, first), "train")
    yield (
        "a new fit, then an update",
        *([accuracy(each, task, task.test)] for each in (fitted(task, about), model)),
    )


def labelling(task, about, _):
    """`before` labels photos at random, and `after` those that answers.csv lists first."""
    named = fitted(replace(task, train=task.train[:0]), about)
    with tempfile.TemporaryDirectory() as folder:
        named.sort([task.images[row] for row in task.train], folder, verbose=False)
        listed = [
            line.rpartition(",")[2]
            for line in Path(folder, "answers.csv").read_text("utf-8-sig").splitlines()[1:]
        ]
    row_of = {str(task.images[row].absolute()): row for row in task.train}
    choices = [np.random.default_rng(draw).permutation(task.train)[:_LABELS] for draw in range(_DRAWS)]
    choices.append(np.array([row_of[path] for path in listed[:_LABELS]]))
    *by_chance, asked = (accuracy(updated(named, task, rows), task, task.test) for rows in choices)
    yield "no label, then 100 at random", [accuracy(named, task, task.test)], [np.mean(by_chance)]
    yield "100 at random, then the first 100", [np.mean(by_chance)], [asked]


def main():
    cases = {case.__name__: case for case in (unlabelled, updates, labelling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--subjects", nargs="+", default=[*subjects.usual_subjects()[:-1], "birds-50"])
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    others = {subjects.about_of(each): subjects.subject_task(each, False) for each in options.subjects}
    with subjects.shared_encoders():
        for subject in options.subjects:
            task, about = subjects.subject_task(subject), subjects.about_of(subject)
            task = subjects.from_training_rows(task) if options.validation else task
            foreign = [
                subjects.some_photos(own, own.train, 100) for name, own in others.items() if name != about
            ]
            foreign = [photo for some in zip(*foreign, strict=False) for photo in some]
            for case, before, after in (
                row for name in options.cases for row in cases[name](task, about, foreign)
            ):
                key = {
                    "subject": Path(subject).name,
                    "case": case,
                    "rows": "validation" if options.validation else "test",
                }
                figures = zip(
                    ("before", "after", "fresh_before", "fresh_after"),
                    np.transpose([before, after]).ravel().tolist(),
                    strict=False,
                )
                record("loop", [key | dict(figures)], key=tuple(key))


if __name__ == "__main__":
    main()
