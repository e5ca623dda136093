"""Hold out classes, choose on them, refit on all seen classes."""

from dataclasses import dataclass, replace

import numpy as np

from zslkeras.config.precedence import changed
from zslkeras.config.settings import Settings
from zslkeras.network import Network
from zslkeras.support.errors import DivergedError
from zslkeras.support.layers import replaced
from zslkeras.training.choosing import Choice, choose
from zslkeras.training.feature_source import FeatureSource
from zslkeras.training.finetuning import end_to_end_steps
from zslkeras.training.fold_fit import FittedFold, fit_fold
from zslkeras.training.folds import Cost, Fold, TrainingSet, final_fold, validation_folds
from zslkeras.training.guarding import fit_guard
from zslkeras.training.stopping import STOPPED_AT
from zslkeras.training.trainer import Trainer
from zslkeras.training.trials import Trials


@dataclass(frozen=True, eq=False)
class Protocol:
    """One fit. It is handed training rows alone, so nothing it chooses can depend on a test row."""

    source: FeatureSource
    data: TrainingSet
    settings: Settings
    trainer: Trainer

    def fit_validation_folds(self) -> list[FittedFold]:
        settings = self.settings
        is_closed_form = settings.method == "prototypes" and settings.gate in ("stacking", "none")
        cost: Cost = "high" if self.source.start is not None else "low" if is_closed_form else "medium"
        folds = validation_folds(self.data, settings.validation, settings.seed, cost)
        return [
            self._fit(fold, f"validation-{i + 1}", f"Validation {i + 1}/{len(folds)}", i + 1, folds[i + 1 :])
            for i, fold in enumerate(folds)
        ]

    def choose(self, folds: list[FittedFold]) -> Choice:
        choice = choose(Trials(folds, self.data, self.settings.id3m.fnr), self.settings, self.source.trust)
        if stops := [fitted.best_epoch for fitted in folds if fitted.best_epoch]:
            choice = replace(choice, chosen={**choice.chosen, STOPPED_AT: round(np.mean(stops))})
        return choice

    def fit_final_fold(self, choice: Choice | None = None) -> FittedFold:
        """It trains for as many epochs as `choice` found best, if that stopped any training."""
        protocol = self
        if choice and (epochs := choice.chosen.get(STOPPED_AT)):
            self.trainer.progress.note(
                f"Validation did best after epoch {epochs}, so the final fit stops there."
            )
            protocol = replace(self, settings=changed(self.settings, {STOPPED_AT: epochs}))
        return protocol._fit(self._final_fold(), "final", "Final fit", 0, None)

    def finish(self, final: FittedFold, choice: Choice) -> Network:
        """The final fold's network, with all that was chosen."""
        network = final.at(self.settings.id3m.fnr)
        scorer = network.scorer.with_choices(choice.chosen)
        embeddings = scorer.embed_table(self.data.classes, self.data.seen)
        weights = (embeddings, *scorer.get_weights(), *network.detector.get_weights())
        if not all(np.isfinite(weight).all() for weight in weights):
            raise DivergedError("The fit gave weights that are not finite, so no model was saved.")
        network = replaced(network, scorer=scorer, gate=choice.gate, class_embeddings=embeddings)
        if self.settings.validation.cautious and choice.gate.kind in ("soft", "stacking"):
            network = replaced(network, guard=fit_guard(network, final.features, choice))
        return network

    def _final_fold(self) -> Fold:
        return final_fold(self.data, self.settings.validation, self.settings.seed)

    def _fit(self, fold: Fold, folder: str, title: str, number: int, later: list[Fold] | None) -> FittedFold:
        """`later` lists the validation folds still to come; it is None for the final fit."""
        remaining = [fold] if later is None else [fold, *later, self._final_fold()]
        steps_left = sum(end_to_end_steps(self.settings, each) for each in remaining)
        seed = int(np.random.default_rng([self.settings.seed, number]).integers(2**31))
        trainer = replace(self.trainer.within(folder, title), seed=seed)
        return fit_fold(self.source, self.data, fold, self.settings, trainer, steps_left)
