"""What a batch costs the scheduler and the command, which no number of workers can take from them. Linux only.

python -m benchmarks.cluster MODEL [--batches 400]

A worker answers each batch with features that MODEL made once, so the traffic is real and no backbone need run.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import psutil

from benchmarks.common import machine, record
from tests.dask_cluster import cluster_in
from zslkeras.extraction.cluster import on_cluster
from zslkeras.extraction.dask_workers import BATCH_SIZE
from zslkeras.extraction.streams import Reader, Runtime
from zslkeras.opening import open_predictor
from zslkeras.support.progress import Progress


def replaying(features):
    return Runtime(lambda **pixels: features, BATCH_SIZE, rebuild=partial(replaying, features))


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--batches", type=int, default=400)
    arguments = parser.parse_args()
    predictor = open_predictor(arguments.model, "auto", Progress())
    with tempfile.TemporaryDirectory() as folder, cluster_in(Path(folder)) as cluster:
        workers = [cluster.add_worker() for _ in range(2)]
        photo = Path(folder, "photo.jpg")
        PIL.Image.fromarray(np.random.default_rng(0).integers(256, size=(375, 500, 3), dtype="uint8")).save(
            photo
        )
        predictor.reader.read([photo])
        started = time.process_time()
        features = predictor.reader.read([photo] * BATCH_SIZE).features
        seconds = {"worker": time.process_time() - started}
        # By its module's name, under which a worker can import it.
        from benchmarks.cluster import replaying

        replayed = replace(predictor, reader=Reader({}, partial(replaying, features)))
        with on_cluster(cluster.address, Progress()):
            list(replayed.predictions([photo] * 50 * BATCH_SIZE, 5, None))
            before = cpu_seconds(cluster.scheduler), time.process_time()
            list(replayed.predictions([photo] * arguments.batches * BATCH_SIZE, 5, None))
            seconds["scheduler"] = (cpu_seconds(cluster.scheduler) - before[0]) / arguments.batches
            seconds["command"] = (time.process_time() - before[1]) / arguments.batches
        assert all(worker.poll() is None for worker in workers)
    row = {"model": arguments.model.name, "batch_mb": sum(each.nbytes for each in features.values()) / 1e6}
    row |= {f"{name}_ms_a_batch": 1000 * each for name, each in seconds.items()}
    row |= {
        f"cores_the_{name}_feeds": int(seconds["worker"] / seconds[name]) for name in ("scheduler", "command")
    }
    record("cluster", [row | machine()], key=("model",))


if __name__ == "__main__":
    main()
