"""The keras-tuner oracle and tuner."""

import contextlib
import gc
import io
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np
import tensorflow as tf
from keras_tuner.engine.base_tuner import BaseTuner
from keras_tuner.engine.trial import Trial, TrialStatus
from tensorboard.plugins.hparams import api as hparams

from zslkeras.config.precedence import changed
from zslkeras.config.settings import Settings
from zslkeras.data.task import Task
from zslkeras.support.errors import DivergedError
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.finetuning import has_twin
from zslkeras.training.fold_fit import FittedFold
from zslkeras.training.folds import TrainingSet
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer
from zslkeras.tuning.search_folder import TrialResult
from zslkeras.tuning.space import Space, without_idle

_FIGURES = ("zsl", "unseen", "seen", "h")
_NEED_NO_TRAINING: dict[str, Any] = {
    "gate": True,
    "id3m": {"fnr"},
    "ensemble": True,
    "fusion": True,
    "unseen_share": True,
    "setnet": {"hub"},
    "prototypes": {"ridge", "hub", "prior"},
}
_RANDOM_SHARE = 0.2
_DRAWS = 500


def _number(trial: Trial) -> int:
    return int(trial.trial_id) + 1


def _values_of(trial: Trial) -> dict[str, Any]:
    # Values travel as JSON text: keras-tuner allows one type in a choice, and rounds floats between processes.
    return {key: json.loads(text) for key, text in trial.hyperparameters.values.items()}


class _Oracle(keras_tuner.Oracle):
    """Tries the starting settings first. Then it mostly changes the best trial in a setting or two, which
    finds more in a few dozen trials than chance does, and often needs no training."""

    def __init__(self, space: Space, settings: Settings, max_trials: int) -> None:
        declared = keras_tuner.HyperParameters()
        for key, values in space.items():
            declared.Choice(key, [json.dumps(value) for value in values])
        objective = keras_tuner.Objective("objective", "max")
        super().__init__(
            objective, max_trials, declared, seed=1, max_consecutive_failed_trials=max_trials + 1
        )
        self._space, self._settings = space, settings

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        rng = np.random.default_rng([self._settings.seed, len(self.trials)])
        tried = [_values_of(trial) for trial in self.trials.values()]
        start = {key: choices[0] for key, choices in self._space.items()}
        values = best = _values_of(self.get_best_trials()[0]) if tried else start
        for _ in range(_DRAWS):
            if values not in tried:
                texts = {key: json.dumps(value) for key, value in values.items()}
                return {"status": TrialStatus.RUNNING, "values": texts}
            count = len(self._space) if rng.random() < _RANDOM_SHARE else rng.integers(1, 3)
            keys = rng.permutation(list(self._space))[:count].tolist()
            drawn = {key: self._space[key][rng.integers(len(self._space[key]))] for key in keys}
            values = without_idle(best | drawn, self._space, self._settings)
        return {"status": TrialStatus.STOPPED, "values": None}


class Search(BaseTuner):
    """Scores each trial by its validation H. It never sees a test row."""

    def __init__(
        self, protocol: Protocol, space: Space, max_trials: int, folder: Path, progress: Progress
    ) -> None:
        self._protocol, self._folder, self._progress = protocol, folder, progress
        self._max_trials = max_trials
        self._best: tuple[float, str, list[FittedFold]] = (-1, "", [])
        self._divergence: str | None = None
        self._own_oracle = _Oracle(space, protocol.settings, max_trials)
        with contextlib.redirect_stdout(io.StringIO()):  # It announces a reload there.
            super().__init__(self._own_oracle, directory=str(folder), project_name="trials")

    def run(self) -> list[TrialResult]:
        """Run the trials that are left, and return those known here: a worker knows none."""
        finished = len(self._own_oracle.end_order)
        if finished:
            self._progress.note(f"Resuming after {finished} finished trials.")
        try:
            if finished < self._max_trials:
                self.search(verbose=0)
        except keras_tuner.errors.FatalError as fatal:
            raise (fatal.__cause__ or fatal) from None
        trials = sorted(self._own_oracle.trials.values(), key=_number)
        return [_result(t) for t in trials if t.status in (TrialStatus.COMPLETED, TrialStatus.FAILED)]

    def run_trial(self, trial: Trial, **_: Any) -> dict[str, float]:
        started, values, self._divergence = time.monotonic(), _values_of(trial), None
        title = f"Trial {_number(trial)}/{self._max_trials}"
        try:
            figures = self._validate(changed(self._protocol.settings, values))
        except DivergedError as error:
            self._divergence = str(error)
            self._progress.note(f"{title} diverged.")
            return {"objective": 0.0}
        except Exception as error:
            raise keras_tuner.errors.FatalError from error
        finally:
            keras.utils.clear_session(free_memory=False)
            gc.collect()
        self._log(trial, values, figures)
        name = "H" if "h" in figures else "ZSL"
        self._progress.note(f"{title}: validation {name} {figures['objective']:.1f}")
        return {**figures, "seconds": time.monotonic() - started}

    def on_trial_end(self, trial: Trial) -> None:
        # Raising FailedTrialError would do the same, but print a traceback.
        if self._divergence:
            trial.status, trial.message = TrialStatus.FAILED, self._divergence
        super().on_trial_end(trial)

    def _validate(self, settings: Settings) -> dict[str, float]:
        # Heads are trained with ID3M whatever the gate, so that they serve every gate.
        trained = settings if has_twin(settings) else settings.model_copy(update={"gate": "soft"})
        key = trained.model_dump_json(exclude=_NEED_NO_TRAINING) + trained.gate
        _, best_key, folds = self._best
        if key != best_key:
            folds = replace(self._protocol, settings=trained).fit_validation_folds()
        validation = replace(self._protocol, settings=settings).choose(folds).validation
        figures = {name: value for name, value in validation.items() if value is not None}
        figures["objective"] = figures.get("h", figures["zsl"])
        if figures["objective"] > self._best[0]:
            self._best = (figures["objective"], key, folds)
        return figures

    def _log(self, trial: Trial, values: dict[str, Any], figures: dict[str, float]) -> None:
        name = f"trial-{_number(trial)}"
        writer = tf.summary.create_file_writer(str(self._folder / "logs" / name))
        with writer.as_default(step=0):
            hparams.hparams(values, trial_id=name)
            for figure in set(figures) - {"objective"}:
                tf.summary.scalar(f"validation/{figure}", figures[figure])
        writer.close()


def run_search(
    task: Task, settings: Settings, space: Space, max_trials: int, folder: Path, progress: Progress
) -> list[TrialResult]:
    source = prepare_source(task, settings, progress)
    protocol = Protocol(source, TrainingSet.of(task, source.classes), settings, Trainer())
    return Search(protocol, space, max_trials, folder, progress).run()


def _result(trial: Trial) -> TrialResult:
    if trial.status == TrialStatus.FAILED:
        return TrialResult(_number(trial), _values_of(trial), None, None)
    figures = {name: trial.metrics.get_last_value(name) for name in _FIGURES if trial.metrics.exists(name)}
    return TrialResult(_number(trial), _values_of(trial), figures, trial.metrics.get_last_value("seconds"))
