"""The headline, with each subject left out of the choice of the fusion's two weights.

python -m benchmarks.left_out [--draws N]

Each pair of factors on the default `fusion.names` and `fusion.transfer` is scored on validation rows. Each subject's
test rows are then scored with the pair that does best on the other subjects, beside the default pair.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import subjects
from benchmarks.common import record
from zslkeras.config.precedence import changed, resolve
from zslkeras.data.loading import task_for
from zslkeras.support.progress import Progress

FACTORS = [(1, 1), (0.5, 1), (0.7, 1), (1.4, 1), (2, 1), (1, 0.7), (1, 1.4)]


def h_by_factors(task, settings, factors):
    """The folds are fitted once. Validation classes move neither weight, so that the factors alone differ."""
    from zslkeras.extraction.extract import task_features
    from zslkeras.training.feature_source import prepare_source
    from zslkeras.training.folds import TrainingSet
    from zslkeras.training.protocol import Protocol
    from zslkeras.training.trainer import Trainer

    task = task_for(task, settings)
    source = prepare_source(task, settings, Progress())
    protocol = Protocol(source, TrainingSet.of(task, source.classes), settings, Trainer())
    folds, final, trust = protocol.fit_validation_folds(), protocol.fit_final_fold(), source.trust
    tested = task_features(source.encoder, task, task.test, settings.features.precision, Progress())
    for names, transfer in factors:
        weights = {
            "names": names * trust.names,
            "transfer": transfer * trust.transfer,
            "phrases": trust.phrases,
        }
        fixed = replace(protocol, settings=changed(settings, {"fusion": weights}))
        network = fixed.finish(final, fixed.choose(folds))
        yield subjects.h_of(task, tested.only(network.reads).gathered(network.classify)["logits"])


def mean_h(task, settings, size, draws, factors):
    tasks = (subjects.drawn(task, size, draw) for draw in range(min(subjects.DRAWS[size], draws)))
    return np.mean([list(h_by_factors(each, settings, factors)) for each in tasks], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4, help="of twelve classes; a quarter as many of all")
    draws = parser.parse_args().draws
    counts = {"all": max(draws // 4, 1), "12": draws}
    with subjects.shared_encoders():
        tasks = {subject: subjects.subject_task(subject) for subject in subjects.usual_subjects()}
        settings = {each: resolve({"about": subjects.about_of(each)}, kind="images")[1] for each in tasks}
        merits = {
            subject: sum(
                mean_h(subjects.from_training_rows(task), settings[subject], size, count, FACTORS)
                for size, count in counts.items()
            )
            for subject, task in tasks.items()
        }
        for subject, task in tasks.items():
            names, transfer = FACTORS[np.argmax(sum(merits[other] for other in tasks if other != subject))]
            for size, count in counts.items():
                h, usual = mean_h(task, settings[subject], size, count, [(names, transfer), (1, 1)]).tolist()
                row = {"subject": Path(subject).name, "classes": size, "names": names, "transfer": transfer}
                record(
                    "left_out",
                    [row | {"draws": count, "h": h, "default_h": usual}],
                    key=("subject", "classes"),
                )


if __name__ == "__main__":
    main()
