"""What the fused optimizer saves on a training step, beside Keras's own AdamW.

python -m benchmarks.optimizer
"""

import time

import numpy as np

from benchmarks.common import machine, record
from zslkeras.config.precedence import resolve
from zslkeras.config.settings import Schedule
from zslkeras.support.startup import load_tensorflow

CLASSES, VALUES, WIDTH, ROWS, REPEATS = 150, 312, 384, 128, 5


def main():
    load_tensorflow()
    import keras
    import tensorflow as tf

    from zslkeras.models import TDCSS, SetNet
    from zslkeras.models.optimizer import FusedAdamW

    rng = np.random.default_rng(0)
    vectors = rng.random((CLASSES, VALUES))
    features = {
        "pooled": rng.random((ROWS, WIDTH), "float32"),
        "map": rng.random((ROWS, 64, WIDTH), "float32"),
    }
    batches = tf.data.Dataset.from_tensors((features, rng.integers(CLASSES, size=ROWS))).repeat()
    paper = resolve({"recipe": "paper", "method": "tdcss"})[1].tdcss
    paper = paper.model_dump(exclude={*Schedule.model_fields, "batches", "patience", "averaged_epochs"})
    cases = {
        "SetNet": (lambda: SetNet(vectors, WIDTH), 30),
        "TDCSS, fast": (lambda: TDCSS(vectors, WIDTH, vectors[:50] + 1), 100),
        "TDCSS, paper": (lambda: TDCSS(vectors, WIDTH, vectors[:50] + 1, **paper), 2),
    }
    for name, (build, steps) in cases.items():
        models, times = {"fused": build(), "keras": build()}, {"fused": [], "keras": []}
        for model, optimizer in zip(models.values(), (FusedAdamW, keras.optimizers.AdamW), strict=True):
            model.compile(optimizer(keras.optimizers.schedules.CosineDecay(1e-4, 1000), weight_decay=0.1))
        for _ in range(REPEATS):
            for kind, model in models.items():
                started = time.perf_counter()
                model.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0)
                times[kind].append(1000 * (time.perf_counter() - started) / steps)
        row = {
            "model": name,
            **{f"{kind}_milliseconds": min(own) for kind, own in times.items()},
            **machine(),
        }
        record("optimizer", [row], key=("model",))


if __name__ == "__main__":
    main()
