"""Kills, full disks, rivals and damaged files: no finished work is lost, and no half model looks whole."""

import errno
import json
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import zslkeras
from tests.conftest import QUICK, generated_task
from zslkeras.classifier import Classifier
from zslkeras.data import write_shapes
from zslkeras.storage.model_folder import claim
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.progress import Progress

KILLED_RUNS = """
import os, pathlib, signal, sys
import zslkeras
from tests.conftest import QUICK, generated_task
from zslkeras.training.callbacks import Checkpoint

def die_at(owner, name, when):
    original = getattr(owner, name)
    def dying(*args):
        return os.kill(os.getpid(), signal.SIGKILL) if when(*args) else original(*args)
    setattr(owner, name, dying)

def second_epoch_of(model):
    return Checkpoint, "on_epoch_end", lambda self, epoch, logs: epoch == 1 and str(self._path).endswith(model)

Checkpoint.least_seconds, Checkpoint.most_share = 0, float("inf")
os.chdir(sys.argv[1])
die_at(*{
    "validation": second_epoch_of("validation-1/setnet.npz"),
    "final": second_epoch_of("final/id3m.npz"),
    "moving": (pathlib.Path, "replace", lambda path, target: target.parts[-2:] == ("generated", "model.keras")),
}[sys.argv[2]])
zslkeras.fit(generated_task(), settings=QUICK, export=False)
"""


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def test_a_run_killed_at_each_stage_ends_as_an_unbroken_one(tmp_path, quick_fit, monkeypatch):
    folder, said = tmp_path / "saved_models" / "generated", ""
    for stage in ("validation", "final", "moving"):
        killed = subprocess.run(
            [sys.executable, "-c", KILLED_RUNS, tmp_path, stage], capture_output=True, text=True
        )
        assert killed.returncode == -signal.SIGKILL, killed.stderr[-2000:]
        said += killed.stderr
        with pytest.raises(InputError, match="no model"):
            zslkeras.load(folder)
    assert "Validation 1/1, setnet: resuming after epoch 1 of 2" in said
    assert "Final fit, id3m: resuming after epoch 1 of 2" in said

    monkeypatch.chdir(tmp_path)
    resumed, unbroken = (
        zslkeras.fit(generated_task(), settings=QUICK, export=False),
        quick_fit(generated_task()),
    )
    assert resumed.folder.resolve() == folder
    assert not (folder / "unfinished").exists()
    for ours, theirs in zip(resumed.network.get_weights(), unbroken.network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_full_disk_keeps_the_training_for_the_next_run(tmp_path, quick_fit, monkeypatch):
    def no_space(self, folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    options = {"out": tmp_path / "model", "method": "setnet", "gate": "none"}
    with monkeypatch.context() as patch, pytest.raises(ZslError, match=r"No space left.*resumes"):
        patch.setattr(Classifier, "save", no_space)
        quick_fit(generated_task(), **options)
    assert not (tmp_path / "model" / "model.keras").exists()

    (damaged,) = tmp_path.glob("model/unfinished/*/*/validation-1/setnet.npz")
    damaged.write_bytes(damaged.read_bytes()[:500])
    progress = Notes()
    assert quick_fit(generated_task(), verbose=progress, **options).report["test"]["zsl"] > 80
    assert [note for note in progress.notes if "resuming" in note] == [
        "Final fit, setnet: resuming after epoch 2 of 2."
    ]


def test_two_fits_at_once_never_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claim(None, "birds", "same run") as first, claim(None, "birds", "same run") as second:
        assert (first.path.name, second.path.name) == ("birds", "birds-2")
        with pytest.raises(InputError, match="at work"), claim(first.path, "birds", "another run"):
            pass


def test_a_model_cut_short_or_changed_is_refused(image_model, tmp_path):
    whole = (image_model.folder / "model.keras").read_bytes()
    middle = len(whole) // 2
    for damaged in (whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
        (tmp_path / "model.keras").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            zslkeras.load(tmp_path)


def test_a_model_in_a_newer_format_asks_for_an_upgrade(image_model, tmp_path):
    config = json.loads(zipfile.ZipFile(image_model.folder / "model.keras").read("config.json"))
    config["config"]["format_version"] += 1
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
    with pytest.raises(InputError, match="Upgrade zslkeras"):
        zslkeras.load(tmp_path)


def test_unreadable_training_and_test_images_are_named_together_before_training(tmp_path, quick_fit):
    data = write_shapes(tmp_path / "data", images_per_class=3)
    unseen = Path(data.unseen).read_text().split()
    seen = next(folder.name for folder in data.images.iterdir() if folder.name not in unseen)
    for name in (seen, unseen[0]):
        (data.images / name / "001.png").write_text(name)
    with pytest.raises(InputError, match="2 images cannot be read") as raised:
        quick_fit(None, images=data.images, classes=data.classes, unseen=unseen, backbone="tiny")
    assert seen in str(raised.value) and unseen[0] in str(raised.value)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
