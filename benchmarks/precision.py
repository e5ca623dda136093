"""What int8 and the input's size change in validation H, on CUB with the default backbone.

python -m benchmarks.precision [--shots 10] [--seeds 3]

Every variant has the same images and, for a seed, the same folds.
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.bench import Bench
from benchmarks.common import record
from zslkeras.data import DataSource, load_task
from zslkeras.data.splits import keep_shots

VARIANTS = {
    "float32": {"features.precision": "float32"},
    "int8": {"features.precision": "int8"},
    "int8 at 168 pixels": {"features.precision": "int8", "features.size": 168},
}


def validation_figures(benches, seed):
    figures = {name: bench.validation(seed) for name, bench in benches.items()}
    return figures | {"trained on int8, run in float32": benches["int8"].validation(seed, benches["float32"])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    task = keep_shots(load_task(DataSource(dataset="cub")), arguments.shots, seed=0)
    benches = {
        name: Bench(task, {**settings, "features.close_up": False}) for name, settings in VARIANTS.items()
    }
    runs = defaultdict(list)
    for seed in range(arguments.seeds):
        figures = validation_figures(benches, seed)
        for name, own in figures.items():
            runs[name].append((own["zsl"], own["h"], own["h"] - figures["float32"]["h"]))
    rows = [
        {
            "variant": name,
            "shots": arguments.shots,
            "seeds": arguments.seeds,
            "zsl": zsl.mean(),
            "h": h.mean(),
            "h_change": change.mean(),
            "h_change_deviation": change.std(ddof=1) if len(change) > 1 else None,
        }
        for name, figures in runs.items()
        for zsl, h, change in [np.transpose(figures)]
    ]
    record("precision", rows, key=("variant",))


if __name__ == "__main__":
    main()
