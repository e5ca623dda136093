"""A class-normalised MLP (Skorokhodov and Elhoseiny, ICLR 2021), written from the paper's description.

python -m benchmarks.peers.class_normalised TASK.npz

Its factor on seen classes' scores is chosen on validation classes, and it is then refitted, as ours is.
"""

import json
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

HIDDEN, EPOCHS, BATCH, SCALE = 1024, 50, 256, 25


def trained_scores(features, labels, vectors, seen, rows):
    """Train on `rows`, and score every row against every class."""
    embedder = nn.Sequential(
        nn.Linear(vectors.shape[1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN),
        nn.BatchNorm1d(HIDDEN, affine=False), nn.ReLU(), nn.BatchNorm1d(HIDDEN, affine=False),
        nn.Linear(HIDDEN, features.shape[1]),
    )  # fmt: skip
    nn.init.normal_(embedder[-1].weight, std=(HIDDEN * features.shape[1]) ** -0.5)
    optimizer = torch.optim.Adam(embedder.parameters(), 5e-4, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, EPOCHS // 2, 0.1)
    targets = (seen.cumsum(0) - 1)[labels]
    for _ in range(EPOCHS):
        for batch in rows[torch.randperm(len(rows))].split(BATCH):
            optimizer.zero_grad()
            cross_entropy(
                SCALE * features[batch] @ normalize(embedder(vectors[seen])).T, targets[batch]
            ).backward()
            optimizer.step()
        schedule.step()
    with torch.no_grad():
        return features @ normalize(embedder.eval()(vectors)).T


def accuracies(scores, labels, seen, factor):
    def mean_over_classes(guesses, rows):
        counts = torch.bincount(labels[rows])
        return 100 * float(
            (torch.bincount(labels[rows], (guesses == labels)[rows].float()) / counts)[counts > 0].mean()
        )

    guesses = torch.where(seen, factor * scores, scores).argmax(1)
    u, s = mean_over_classes(guesses, ~seen[labels]), mean_over_classes(guesses, seen[labels])
    zsl = mean_over_classes(scores.masked_fill(seen, -9).argmax(1), ~seen[labels])
    return {"zsl": zsl, "unseen": u, "seen": s, "h": 2 * u * s / (u + s)}


def main(path):
    task = {name: torch.from_numpy(values) for name, values in np.load(path).items()}
    torch.manual_seed(0)
    started = time.perf_counter()
    features, labels = normalize(task["features"]), task["labels"]
    vectors = normalize(task["vectors"]) * task["vectors"].shape[1] ** 0.5
    scores = trained_scores(features, labels, vectors, task["fold_seen"], task["fold_kept"])
    scores[:, ~task["seen"]] = -9
    held = (scores[task["fold_scored"]], labels[task["fold_scored"]], task["fold_seen"])
    factor = max(np.linspace(0.5, 1.1, 31), key=lambda factor: accuracies(*held, factor)["h"])
    scores = trained_scores(features, labels, vectors, task["seen"], task["train"])
    seconds = time.perf_counter() - started
    print(
        json.dumps(
            {
                "seconds": seconds,
                **accuracies(scores[task["test"]], labels[task["test"]], task["seen"], factor),
            }
        )
    )


if __name__ == "__main__":
    main(sys.argv[1])
