"""Does the bias chosen on validation classes survive the refit?

python -m benchmarks.bias_transfer [CLASSES...]

Tasks are drawn from the training rows of CUB's seen classes, a quarter of their classes unseen. The loss is the
H of the best bias for the scored rows, which no method could know, less the H of the chosen one.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.bench import Bench
from benchmarks.common import record
from benchmarks.setnet_studies import with_unseen
from benchmarks.yardsticks import best_possible_h
from zslkeras.data import DataSource, load_task
from zslkeras.data.splits import hold_out_rows
from zslkeras.evaluation import metrics

TASKS = {10: 24, 40: 4, 150: 3}


def drawn_task(cub, size, seed):
    rng = np.random.default_rng(seed)
    train, test = hold_out_rows(cub.train, cub.labels, None, 0.25, rng)
    classes = rng.permutation(np.flatnonzero(cub.seen))[:size]
    return with_unseen(replace(cub, train=train, test=test), classes, max(3, size // 4))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=list(TASKS))
    cub = load_task(DataSource(dataset="cub"))
    for size in parser.parse_args().sizes:
        results = {"soft": [], "stacking": []}
        for seed in range(TASKS.get(size, 3)):
            bench = Bench(drawn_task(cub, size, seed), seed=seed)
            for gate, runs in results.items():
                _, outcome = bench.test({"gate": gate})
                h = metrics.accuracies(outcome.evidence, outcome.margin)["h"]
                runs.append((h, best_possible_h(outcome.evidence, outcome.margin) - h))
        rows = [
            {
                "classes": size,
                "gate": gate,
                "tasks": len(runs),
                "h": h.mean(),
                "h_lost": lost.mean(),
                "most_lost": lost.max(),
            }
            for gate, runs in results.items()
            for h, lost in [np.transpose(runs)]
        ]
        record("bias_transfer", rows, key=("classes", "gate"))


if __name__ == "__main__":
    main()
