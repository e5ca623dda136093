"""CUB handled as a user's own data: folders and a CSV, descriptions, and added classes.

python -m benchmarks.own_data [folders] [descriptions] [added]
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import figures, fit_once, record
from zslkeras.classifier import Classifier
from zslkeras.data import DataSource, load_task
from zslkeras.data.new_classes import joined
from zslkeras.data.writing import write_csv
from zslkeras.evaluation import metrics
from zslkeras.support.progress import Progress
from zslkeras.training.adding import photo_features, with_classes


def raw_attributes(task):
    """CUB's own matrix, in percent, in the task's order of classes."""
    path = Path(os.environ["ZSLKERAS_DATA"], "CUB_200_2011/attributes/class_attribute_labels_continuous.txt")
    return np.loadtxt(path)[[int(name[:3]) - 1 for name in task.classes.names]]


def as_folders(task, table):
    unseen = [name for name, seen in zip(task.classes.names, task.seen, strict=True) if not seen]
    return fit_once(None, images=task.images[0].parents[1], classes=table, unseen=unseen)


def folders(task, scratch):
    rows = (
        [name, *values]
        for name, values in zip(task.classes.names, raw_attributes(task).tolist(), strict=True)
    )
    write_csv(scratch / "attributes.csv", ["class", *task.classes.columns], rows)
    yield {"case": "folders and a CSV", **figures(as_folders(task, scratch / "attributes.csv").report)}


def descriptions(task, scratch):
    """For each part of the bird, its common values: "black and white wing, dagger bill shape, ..."."""
    parts, values = np.transpose([column.removeprefix("has_").split("::") for column in task.classes.columns])
    rows = {}
    for name, shares in zip(task.classes.names, raw_attributes(task), strict=True):
        phrases = []
        for part in dict.fromkeys(parts):
            common = (parts == part) & (shares >= 0.6 * shares[parts == part].max())
            phrases.append(f"{' and '.join(values[common][:2])} {part}")
        text = "A bird with " + ", ".join(phrases).replace("_", " ").replace(" color", "")
        # The two crows come out alike, and a table may not describe two classes identically.
        rows[name] = f"{text}." if text in rows.values() else text
    write_csv(scratch / "descriptions.csv", ["class", "description"], rows.items())
    yield {"case": "descriptions only", **figures(as_folders(task, scratch / "descriptions.csv").report)}


def added(task, *_):
    later = np.random.default_rng(0).permutation(np.flatnonzero(~task.seen))[:25]
    yield {"case": "all classes at the fit", **figures(fit_once(task).report)}
    without = fit_once(task.with_classes(np.setdiff1d(np.arange(len(task.classes)), later)))
    table = task.classes.take(later)
    yield {"case": "25 classes added", **figures(without.add_classes(table).evaluate(task, verbose=False))}

    photo_rows = {
        name: np.flatnonzero(task.labels == c)[:5] for name, c in zip(table.names, later, strict=True)
    }
    photos = {name: [task.images[row] for row in rows] for name, rows in photo_rows.items()}
    for case, given in (
        ("25 added, 5 photos of each set aside", None),
        ("25 added and refined with those photos", photos),
    ):
        model = Classifier(
            with_classes(
                without.network,
                table,
                {name: photo_features(without.network, own) for name, own in (given or {}).items()},
            ),
            joined(without.classes, table),
            without.provenance,
        )
        index = np.array([model.classes.names.index(name) for name in task.classes.names])
        rest = replace(
            task, labels=index[task.labels], test=np.setdiff1d(task.test, list(photo_rows.values()))
        )
        outcome = model.score(rest, Progress())
        theirs = outcome.evidence.labels >= len(without.classes)
        own = metrics.accuracies(outcome.evidence.take(theirs), outcome.margin[theirs])["unseen"]
        yield {
            "case": case,
            **figures({"test": metrics.accuracies(outcome.evidence, outcome.margin)}),
            "u_of_added": own,
        }


def main():
    cases = {case.__name__: case for case in (folders, descriptions, added)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    arguments, task = parser.parse_args(), load_task(DataSource(dataset="cub"))
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.cases:
            record("own_data", list(cases[name](task, Path(scratch))), key=("case",))


if __name__ == "__main__":
    main()
