"""A running average of a model's weights over epochs."""

from typing import Any

from zslkeras.training.callbacks import Watcher


class RunningAverage(Watcher):
    """Between epochs, and after the last, the model holds the average of about its last `span` epochs' weights.

    Training goes on from the weights that it left. Keras's own average costs a pass over them at every step.
    """

    def __init__(self, span: int) -> None:
        super().__init__()
        self._span = span

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        for spare, weight in self.pairs:
            average = weight.numpy()
            weight.assign(spare)
            spare.assign(average)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # The first epochs are soon outgrown, so they are soon forgotten.
        share = max(1 / self._span, 2 / (epoch + 2))
        for spare, weight in self.pairs:
            average = spare + share * (weight - spare)
            spare.assign(weight)
            weight.assign(average)
