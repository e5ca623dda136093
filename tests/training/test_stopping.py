"""Stopping at the best epoch and averaging weights, on a model whose one weight counts its steps."""

import keras
import numpy as np
import pytest

from tests.conftest import generated_task
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models.head import Head
from zslkeras.training.averaging import RunningAverage
from zslkeras.training.callbacks import Checkpoint
from zslkeras.training.stopping import BestEpoch
from zslkeras.training.trainer import Trainer


class Counter(Head):
    def __init__(self):
        super().__init__(["loss"])
        self.count = self.add_weight(shape=(), initializer="zeros")
        self.compile(keras.optimizers.SGD())

    def train_step(self, data):
        self.count.assign_add(1)
        return self.track({"loss": 0.0})


def counted(watchers, epochs, folder=None):
    model, rows = Counter(), [FeatureRows.of({"pooled": np.zeros((2, 1))})]
    Trainer(checkpoints=folder).fit(model, rows, np.zeros(2, int), 2, 1, epochs, "count", watchers=watchers)
    return float(model.count.numpy())


def test_training_goes_on_from_its_own_weights_and_ends_with_their_average():
    # Epochs 1 to 4 count for 1, 2/3, 1/2 and 1/2 of the average so far.
    expected = ((1 / 3 + 2 * 2 / 3) / 2 + 3 / 2) / 2 + 4 / 2
    assert counted([RunningAverage(2)], 4) == pytest.approx(expected)


def test_a_broken_fit_still_ends_at_the_best_epoch_and_is_not_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "least_seconds", 0)
    monkeypatch.setattr(Checkpoint, "most_share", float("inf"))
    judged = []

    def merit(model):
        judged.append(count := int(model.count.numpy()))
        if judged == [1, 2, 3, 4]:
            raise KeyboardInterrupt
        return -abs(count - 2)

    with pytest.raises(KeyboardInterrupt):
        counted([BestEpoch(merit, patience=3)], 50, tmp_path)
    for _ in range(2):
        stopping = BestEpoch(merit, patience=3)
        assert counted([stopping], 50, tmp_path) == stopping.epoch == 2
    assert judged == [1, 2, 3, 4, 4, 5]


def test_the_refit_trains_for_the_epochs_that_validation_chose(quick_fit, monkeypatch):
    planned, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda *args, **more: planned.append(args[6]) or fit(*args, **more))
    parts = dict.fromkeys(("tdcss.disentangle", "tdcss.centre_samples", "tdcss.edge_samples"), False)
    settings = {**parts, "tdcss.epochs": 200, "tdcss.patience": 2, "tdcss.one_cycle": False}
    chosen = quick_fit(generated_task(), settings, method="tdcss", gate="none").report["chosen"]
    assert planned == [200, chosen["tdcss.epochs"]]
    assert chosen["tdcss.epochs"] < 100
