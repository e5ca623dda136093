"""All that a method may learn from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zslkeras.config.settings import Schedule, Settings
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.models.head import Head
from zslkeras.models.setnet import SetNet
from zslkeras.models.statistics import ClassStatistics
from zslkeras.support.sampling import evenly_spaced
from zslkeras.training.stopping import BestEpoch
from zslkeras.training.trainer import Trainer, build_optimizer, steps_per_epoch

_SAMPLE_ROWS = 512
_STATISTICS_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Stage:
    """The training rows of a validation fold, or of the final fit. Every seen class has at least one."""

    features: FeatureRows
    """ "pooled" and, unless the features came ready, "map"."""
    labels: np.ndarray
    """For each row, its index in `seen_vectors`."""
    seen_vectors: np.ndarray
    unseen_vectors: np.ndarray
    """In a validation fold these are the held-out classes' alone. There may be none."""
    settings: Settings
    trainer: Trainer
    tuned_setnet: SetNet | None = None
    """The SetNet that was trained together with the backbone, if one was."""
    stopping: BestEpoch | None = None
    """In a validation fold, what ends TDCSS's training if `tdcss.patience` is set."""

    @property
    def feature_width(self) -> int:
        return self.features.shape("pooled")[0]

    def take(self, rows: np.ndarray) -> Stage:
        return replace(self, features=self.features.take(rows), labels=self.labels[rows])

    def sample(self) -> Batch:
        """Some rows spread over the data, to set a model's normalisers from."""
        return self.features.batch(evenly_spaced(np.arange(len(self.labels)), _SAMPLE_ROWS))

    @cached_property
    def statistics(self) -> ClassStatistics:
        return self.statistics_of("pooled")

    def statistics_of(self, kind: str) -> ClassStatistics:
        vectors = (batch[kind] for batch in self.features.only([kind]).batches(_STATISTICS_BATCH))
        labels = np.split(self.labels, range(_STATISTICS_BATCH, len(self.labels), _STATISTICS_BATCH))
        return ClassStatistics.gather(zip(vectors, labels, strict=True), len(self.seen_vectors))

    def train(self, model: Head, schedule: Schedule, name: str) -> None:
        """Compile `model` with the optimizer that `schedule` describes, and fit it on these rows."""
        model.compile(build_optimizer(schedule, len(self.labels)))
        views, steps = [self.features.only(model.reads)], steps_per_epoch(len(self.labels), schedule)
        self.trainer.fit(model, views, self.labels, schedule.batch_size, steps, schedule.epochs, name)
