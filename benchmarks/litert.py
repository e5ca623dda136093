"""How often the commands, in LiteRT, give the SavedModel's top answer.

python -m benchmarks.litert SUBJECT [--count 200] [--precisions int8 float32]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import zslkeras
from benchmarks.common import record
from benchmarks.subjects import subject_task
from zslkeras.data import DataSource, load_task
from zslkeras.opening import open_predictor
from zslkeras.support.progress import Progress
from zslkeras.support.sampling import evenly_spaced


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", help="cub, or a folder as for benchmarks.subjects")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--precisions", nargs="+", default=["int8"])
    arguments = parser.parse_args()
    task = (
        load_task(DataSource(dataset="cub"))
        if arguments.subject == "cub"
        else subject_task(arguments.subject)
    )
    rows = evenly_spaced(task.test, arguments.count)
    files, truths = [task.images[row] for row in rows], np.array(task.classes.names)[task.labels[rows]]
    with tempfile.TemporaryDirectory() as folder:
        model = zslkeras.fit(
            task, method="prototypes", gate="stacking", out=folder, test=False, verbose=False
        )
        import tensorflow as tf

        saved = tf.saved_model.load(f"{folder}/1")
    replies = [
        saved.signatures["serving_default"](image_bytes=tf.constant([each.read_bytes()])) for each in files
    ]
    served = np.array([reply["classes"].numpy()[0, 0].decode() for reply in replies])
    is_sure = np.array([reply["probabilities"][0, 0] >= 0.8 for reply in replies])
    for precision in arguments.precisions:
        with tempfile.TemporaryDirectory() as folder:
            exported = model.export(Path(folder, "model.tflite"), precision, "litert")
            predictor, size = open_predictor(exported, "auto", Progress()), exported.stat().st_size
        answers = np.array([each.classes[0] for each in predictor.predictions(files, 1, None)])
        row = {
            "subject": Path(arguments.subject).name,
            "count": len(files),
            "classes": len(model.classes),
            "backbone": model.report["backbone"],
            "precision": precision,
            "mb": size / 1e6,
            "agreement": 100 * np.mean(answers == served),
            "agreement_where_sure": 100 * np.mean((answers == served)[is_sure]),
            "accuracy": 100 * np.mean(answers == truths),
            "saved_model_accuracy": 100 * np.mean(served == truths),
        }
        record("litert", [row], key=("subject", "backbone", "precision"))


if __name__ == "__main__":
    main()
