"""How a class fares that is sent to `new_classes` with its row and no words.

python -m benchmarks.nameless FOLDER... [--validation]

Each unseen class in turn loses its words. Beside it is the same class in a model on the same backbone that reads none.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import record
from benchmarks.subjects import ABOUT, drawn, from_training_rows, subject_task
from zslkeras.config.precedence import resolve
from zslkeras.data.loading import task_for
from zslkeras.support.startup import load_tensorflow


def unseen_accuracies(task, options):
    """The mean accuracy of the unseen classes: as fitted, and as each is sent with no words."""
    from zslkeras.classifier import Classifier
    from zslkeras.training.run import train
    from zslkeras.training.trainer import Trainer

    _, settings = resolve({"backbone": "siglip2-base", "method": "prototypes", **options}, kind="images")
    task = task_for(task, settings)
    model = Classifier(*train(task, settings, Trainer(), for_test=True)[:3])
    network, labels = model.network, task.labels[task.test]
    observed = model.features_of(task, task.test).only(network.reads).gathered(network.classify)
    embeddings = network.scorer.embed_classes(task.classes.vectors)
    sent = observed["embedding"] @ embeddings.numpy().T - network.guard(embeddings).numpy()
    accuracies = []
    for label in np.flatnonzero(~task.seen):
        scores = np.where(np.arange(len(task.classes)) == label, sent, observed["scores"])
        both = (observed["logits"], network.gate.decide(scores, network.seen, observed)["logits"].numpy())
        accuracies.append([100 * np.mean(logits[labels == label].argmax(axis=1) == label) for logits in both])
    return np.mean(accuracies, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+", type=Path)
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    load_tensorflow()
    for subject in options.subjects:
        task = subject_task(str(subject))
        tasks = [
            drawn(from_training_rows(task) if options.validation else task, "all", draw) for draw in range(2)
        ]
        named, nameless = np.mean(
            [unseen_accuracies(each, {"about": ABOUT.get(subject.name)}) for each in tasks], axis=0
        )
        without = np.mean([unseen_accuracies(each, {"words": False})[0] for each in tasks])
        row = {"subject": subject.name, "rows": "validation" if options.validation else "test"}
        record(
            "nameless",
            [row | {"with_words": named, "sent_without": nameless, "no_words_model": without}],
            key=tuple(row),
        )


if __name__ == "__main__":
    main()
