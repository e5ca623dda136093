"""The quick start's bias with few images, and how many photos its model calls unknown.

python -m benchmarks.quick_start [SHOTS...]
"""

import argparse

import numpy as np

from benchmarks import truth
from benchmarks.common import fit_once, record
from benchmarks.subjects import some_photos, subject_task, usual_subjects
from zslkeras.config.settings import Settings
from zslkeras.data import DataSource
from zslkeras.data.loading import task_for


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shots", nargs="*", default=["all", "5"])
    subjects = (subject_task(subject, has_table=False) for subject in usual_subjects())
    photos = [photo for task in subjects for photo in some_photos(task, task.train, 40)]
    task = task_for(DataSource(dataset="shapes"), Settings())
    for shots in parser.parse_args().shots:
        model = fit_once("shapes", shots=None if shots == "all" else int(shots))
        outputs, test = truth.outputs_of(model, task, task.test), model.report["test"]
        facts = truth.summed_up([truth.facts_of(model, task, outputs, test["h"], {})])
        flagged = 100 * np.mean([prediction.unknown for prediction in model.predict(photos)])
        row = {"shots": shots, "seen": test["seen"], "h": test["h"], "unknown_photos": float(flagged)}
        record("quick_start", [row | facts], key=("shots",))


if __name__ == "__main__":
    main()
