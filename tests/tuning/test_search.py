import csv
import json
import os
import socket
import subprocess
import sys
import tomllib

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zslkeras
from tests.conftest import QUICK, generated_task
from zslkeras.config.precedence import resolve
from zslkeras.config.settings import Settings
from zslkeras.data.sources.feature_files import write_features
from zslkeras.data.writing import write_csv
from zslkeras.support.errors import InputError
from zslkeras.training.protocol import Protocol
from zslkeras.tuning.space import search_space

TASK = generated_task(noise=1.5)
ONLY = {key: [] for key in search_space(Settings(), {})}


def tune(folder, space, task=TASK, **options):
    options = {"method": "prototypes", "export": False, "verbose": False, **options}
    return zslkeras.tune(task, space={**ONLY, **space}, settings=QUICK, out=folder, **options)


@pytest.fixture
def trainings(monkeypatch):
    counted, train = [], Protocol.fit_validation_folds
    monkeypatch.setattr(
        Protocol, "fit_validation_folds", lambda self: counted.append(self.settings) or train(self)
    )
    return counted


def test_the_space_starts_from_the_settings_and_follows_the_config():
    asked = {
        "setnet": {"maps": [], "rate": {"min": 1e-4, "max": 1e-1, "log": True}},
        "id3m.folds": {"min": 2, "max": 4},
    }
    space = search_space(Settings(), asked)
    assert "setnet.maps" not in space
    assert space["setnet.rate"] == [5e-3, 1e-4, 3.16e-4, 1e-3, 3.16e-3, 1e-2, 3.16e-2, 1e-1]
    assert space["id3m.folds"] == [5, 2, 3, 4]
    with pytest.raises(InputError, match=r"Did you mean 'setnet\.maps'"):
        search_space(Settings(), {"setnet.mapz": [1]})


@pytest.mark.parametrize("method", ["ensemble", "setnet", "prototypes", "tdcss"])
def test_every_default_value_is_a_valid_setting(method):
    settings = Settings(method=method)
    space = search_space(settings, {})
    assert search_space(settings, space) == space


def test_gates_and_rates_reuse_one_training_and_the_winner_is_refitted(tmp_path, trainings):
    result = tune(tmp_path, {"gate": ["stacking", "hard"], "id3m.fnr": [0.05, 0.19]})
    tried = {(trial.settings["gate"], trial.settings["id3m.fnr"]) for trial in result.trials}
    assert tried == {("soft", 0.11), ("stacking", 0.11), ("hard", 0.11), ("hard", 0.05), ("hard", 0.19)}
    assert result.trials[0].settings == {"gate": "soft", "id3m.fnr": 0.11}
    assert len(trainings) == 2  # The search's, and the winner's own fit.
    assert result.best.validation["h"] == max(trial.validation["h"] for trial in result.trials)
    assert result.classifier.report["validation"]["h"] == pytest.approx(result.best.validation["h"])
    assert tomllib.loads((tmp_path / "config.toml").read_text())["gate"] == result.best.settings["gate"]
    assert len(list(csv.DictReader((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines()))) == 5
    events = EventAccumulator(str(tmp_path / "logs" / "trial-1")).Reload()
    assert events.PluginTagToContent("hparams")
    assert "validation/h" in events.Tags()["tensors"]


def test_a_stopped_search_keeps_its_trials_and_refuses_other_data(tmp_path, trainings, monkeypatch):
    space = {"prototypes.shrinkage": [0.1, 0.9, 1.0]}
    choose = Protocol.choose

    def stop_in_the_third(self, folds):
        if len(trainings) == 3:
            raise KeyboardInterrupt
        return choose(self, folds)

    monkeypatch.setattr(Protocol, "choose", stop_in_the_third)
    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path, space)
    assert len(tune(tmp_path, space).trials) == 4
    assert len(trainings) == 3 + 2 + 1
    assert tune(tmp_path, space).classifier.folder == tmp_path / "model"
    assert len(trainings) == 6
    with pytest.raises(InputError, match="other data"):
        tune(tmp_path, space, generated_task(seed=1))


def test_a_diverged_trial_costs_only_itself_but_bad_input_stops_the_search(tmp_path, monkeypatch):
    result = tune(tmp_path / "a", {"id3m.rate": [1e30, 1e-3]})
    assert {trial.settings["id3m.rate"]: trial.validation is None for trial in result.trials} == {
        1e-2: False,
        1e30: True,
        1e-3: False,
    }

    def refuse(self):
        raise InputError("bad data")

    monkeypatch.setattr(Protocol, "fit_validation_folds", refuse)
    with pytest.raises(InputError, match="bad data"):
        tune(tmp_path / "b", {"id3m.rate": [1e-3]})
    assert len(list(tmp_path.glob("b/trials/trial_*"))) == 1


def test_a_chief_and_two_workers_complete_a_search(tmp_path):
    write_features(tmp_path / "f.npz", TASK, TASK.features)
    rows = (
        [name, *vector]
        for name, vector in zip(TASK.classes.names, TASK.classes.vectors.tolist(), strict=True)
    )
    write_csv(tmp_path / "classes.csv", ["class", *TASK.classes.columns], rows)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": str(free.getsockname()[1])}
    arguments = (
        "tune --features f.npz --classes classes.csv --method prototypes --max-trials 6 --no-export --json"
    )
    arguments += " --set validation.folds=1 --set id3m.epochs=2"
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "zslkeras", *arguments.split()],
            cwd=tmp_path,
            env={**os.environ, **address, "KERASTUNER_TUNER_ID": name},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for name in ("chief", "worker1", "worker2")
    ]
    try:
        outputs = [process.communicate(timeout=240) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert len(json.loads(outputs[0][0])["trials"]) == 6
    assert sum(err.count("validation H") for _, err in outputs[1:]) == 6


def test_a_search_of_the_paper_recipe_varies_only_what_acts():
    space = search_space(resolve({"recipe": "paper"})[1], {})
    assert not {"setnet.rate", "setnet.decay", "setnet.scale"} & set(space)
    assert space["thaw.rate"] == [5e-4, 2.5e-4, 1e-3]
