"""Scrambling the test rows of a fit on images changes nothing that it learns or chooses."""

from dataclasses import replace

import numpy as np
import pytest

from tests.encoders.test_backbones import random_network
from tests.encoders.test_siglip import write_tiny_siglip
from zslkeras.data import DataSource, load_task

BRIEF = {"features.precision": "float32", "thaw.epochs": 1, "thaw.least_steps": 0, "setnet.least_steps": 0}


def frozen(folder):
    random_network("dinov2").save_to_preset(folder)
    return {"backbone": str(folder), "settings": BRIEF | {"features.size": 28}}


def fine_tuned(folder):
    return frozen(folder) | {"finetune": True}


def with_words(folder):
    return {"backbone": str(write_tiny_siglip(folder)), "settings": BRIEF}


@pytest.mark.parametrize("kind", [frozen, fine_tuned, with_words])
def test_test_images_and_their_labels_change_nothing(kind, shapes_folder, quick_fit, tmp_path):
    task, rng = (
        load_task(DataSource(**shapes_folder)).with_classes(np.arange(0, 48, 3)),
        np.random.default_rng(0),
    )
    labels, images = task.labels.copy(), list(task.images)
    labels[task.test] = rng.permutation(labels[task.test])
    for row in task.test:
        images[row] = task.images[task.test[0]]
    options = kind(tmp_path / "preset") | {"method": "prototypes", "gate": "stacking"}
    first, second = (
        quick_fit(each, **options) for each in (task, replace(task, labels=labels, images=images))
    )

    assert first.report["test"] != second.report["test"]
    for key in ("chosen", "validation", "evidence", "close_up", "backbone"):
        assert first.report[key] == second.report[key]
    for ours, theirs in zip(first.network.get_weights(), second.network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
