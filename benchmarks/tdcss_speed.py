"""TDCSS's training steps a second, beside eager PyTorch with the same layers, losses and batch.

python -m benchmarks.tdcss_speed --peer-python PATH
"""

import argparse
import json
import time
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from benchmarks.common import Row, machine, record, run_json
from zslkeras.config.precedence import resolve
from zslkeras.config.settings import TDCSSSettings
from zslkeras.models import TDCSS
from zslkeras.models.tdcss.networks import Perceptron
from zslkeras.training.scorers import new_tdcss

# The sizes of CUB with sentence vectors and a ResNet.
SEEN, UNSEEN, VALUES, WIDTH = 150, 50, 1024, 2048
STEPS = {"fast": 400, "paper": 14}


def our_seconds(model: TDCSS, rows: int, steps: int) -> list[float]:
    """Like the peer's, these leave out the making of a batch."""
    rng, step, seconds = np.random.default_rng(0), tf.function(model.train_step), []
    for _ in range(steps):
        batch = tf.constant(rng.random((rows, WIDTH), "float32")), tf.constant(rng.integers(SEEN, size=rows))
        started = time.perf_counter()
        step(batch)["loss"].numpy()
        seconds.append(time.perf_counter() - started)
    return seconds


def plan_for(model: TDCSS, settings: TDCSSSettings) -> Row:
    parts = {**vars(model), "critic": model.critic.judge}
    networks = {name: part.widths for name, part in parts.items() if isinstance(part, Perceptron)}
    sizes = {"seen": SEEN, "classes": SEEN + UNSEEN, "feature_width": WIDTH}
    objectives = [model.objectives(1), model.objectives(2)]
    return {**settings.model_dump(), **sizes, "networks": networks, "objectives": objectives}


def rate(seconds: Sequence[float]) -> float:
    return float(1 / np.median(seconds[len(seconds) // 5 :]))


def compare(recipe: str, peer_python: str) -> list[Row]:
    settings = resolve({"dataset": "cub", "method": "tdcss", "recipe": recipe})[1].tdcss
    vectors = np.random.default_rng(0).normal(size=(SEEN + UNSEEN, VALUES))
    model = new_tdcss(vectors[:SEEN], WIDTH, vectors[SEEN:], settings, rows=7057)
    run = {"rows": settings.rounds * settings.batch_size, "steps": STEPS[recipe]}
    ours, rows = rate(our_seconds(model, **run)), []
    for fused in (False, True):
        plan = json.dumps({**plan_for(model, settings), **run, "fused": fused})
        peer = run_json(peer_python, "benchmarks.peers.tdcss", plan)
        rows.append(
            {
                "recipe": recipe,
                "peer_optimizer": "fused" if fused else "default",
                "images_a_step": run["rows"],
                "steps_a_second": ours,
                "peer_steps_a_second": rate(peer["seconds"]),
                "ratio": ours / rate(peer["seconds"]),
                "tensorflow": tf.__version__,
                "torch": peer["version"],
                **machine(),
            }
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--recipes", nargs="+", choices=list(STEPS), default=list(STEPS))
    arguments = parser.parse_args()
    for recipe in arguments.recipes:
        record("tdcss_speed", compare(recipe, arguments.peer_python), ["recipe", "peer_optimizer"])
