"""Many fits on one task, training each head once however many gates it is tried with."""

import tempfile
from pathlib import Path

from zslkeras.classifier import Classifier
from zslkeras.config.precedence import changed, resolve
from zslkeras.data.loading import task_for
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.folds import TrainingSet
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer


class Bench:
    def __init__(self, task=None, settings=None, **options):
        source, self.settings = resolve(options, settings)
        self.task = task_for(task or source, self.settings)
        self.source = prepare_source(self.task, self.settings, Progress())
        self._checkpoints = tempfile.TemporaryDirectory()

    def protocol(self, overrides):
        """Fits that differ only in their gate, FNR or number of fold models find each other's checkpoints."""
        trained = {
            key: value for key, value in overrides.items() if key not in ("gate", "id3m.fnr", "id3m.folds")
        }
        trainer = Trainer(checkpoints=Path(self._checkpoints.name) / str(hash(str(trained))))
        return Protocol(self.source, TrainingSet.of(self.task), changed(self.settings, overrides), trainer)

    def test(self, overrides):
        """The classifier, and its outcome on the test rows."""
        protocol = self.protocol(overrides)
        choice = protocol.choose(protocol.fit_validation_folds())
        provenance = {"precision": self.settings.features.precision}
        classifier = Classifier(protocol.refit(choice, self.task.classes, provenance))
        return classifier, classifier.score(self.task, Progress())
