"""Many fits on one task, training each head once however many gates it is tried with."""

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path

from zslkeras.classifier import Classifier
from zslkeras.config.precedence import changed, resolve
from zslkeras.data.loading import kind_of, task_for
from zslkeras.storage.manifest import Provenance
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.folds import TrainingSet
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer


class Bench:
    def __init__(self, task=None, settings=None, checkpoints=None, **options):
        """Given a folder for `checkpoints`, its fits outlast the process."""
        source, self.settings = resolve(options, settings, kind=task and kind_of(task))
        self.task = task_for(task or source, self.settings)
        self.source = prepare_source(self.task, self.settings, Progress())
        self._scratch = tempfile.TemporaryDirectory()
        self._checkpoints = Path(checkpoints or self._scratch.name)

    def protocol(self, overrides, progress=None):
        """Fits that differ only in their gate, FNR or number of fold models find each other's checkpoints."""
        settings = changed(self.settings, overrides)
        trained = settings.model_dump_json(exclude={"gate": True, "id3m": {"fnr", "folds"}})
        folder = self._checkpoints / hashlib.sha256(trained.encode()).hexdigest()[:16]
        trainer = Trainer(progress=progress or Progress(), checkpoints=folder)
        return Protocol(self.source, TrainingSet.of(self.task, self.source.classes), settings, trainer)

    def test(self, overrides):
        """The classifier, and its outcome on the test rows."""
        protocol = self.protocol(overrides)
        classifier = refitted(protocol, protocol.choose(protocol.fit_validation_folds()), self.task)
        return classifier, classifier.score(self.task, Progress())

    def validation(self, seed, run_as=None):
        """The validation figures. Given another bench to be `run_as`, held-out rows have that one's features."""
        protocol = self.protocol({"seed": seed})
        folds = protocol.fit_validation_folds()
        if run_as:
            folds = [replace(fold, features=run_as.source.rows) for fold in folds]
        return protocol.choose(folds).validation


def refitted(protocol, choice, task):
    precision, start = protocol.settings.features.precision, protocol.source.start
    provenance = Provenance(
        report={}, settings={}, precision=precision, trained_from_block=start, trained_on=""
    )
    return Classifier(
        protocol.finish(protocol.fit_final_fold(choice), choice), protocol.data.classes, provenance
    )
