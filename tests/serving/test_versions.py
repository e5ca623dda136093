import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from typer.testing import CliRunner

from tests.serving.conftest import Served, assert_portable, meta_graph
from zslkeras.cli import app
from zslkeras.serving.versions import next_version
from zslkeras.support.errors import InputError, ZslError

# Dies with the weights and the graph on disk, and the warm-up requests yet to come.
KILLED_EXPORT = """
import os, signal, sys, zslkeras
model = zslkeras.load(sys.argv[1])
from zslkeras.serving import saved_model
saved_model.write_warmup = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
model.export(sys.argv[2])
"""


def write_something(folder):
    folder.mkdir()
    (folder / "saved_model.pb").touch()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_version_from_fit_is_portable_and_open_to_another_user(image_model):
    version = image_model.folder / "1"
    assert_portable(version)
    assert version.stat().st_mode == image_model.folder.stat().st_mode
    assert not [path for path in image_model.folder.iterdir() if path.name.startswith(".")]


def test_each_weight_and_the_backbones_graph_are_stored_once(image_model):
    version = image_model.folder / "1"
    checkpoint = tf.train.load_checkpoint(str(version / "variables/variables"))
    stored = [
        np.asarray(checkpoint.get_tensor(name)).tobytes() for name in checkpoint.get_variable_to_shape_map()
    ]
    kernels = [block.conv.kernel.numpy().tobytes() for block in image_model.network.image_encoder.blocks]
    assert [stored.count(kernel) for kernel in kernels] == [1] * len(kernels)
    assert sum(map(len, stored)) < 1.05 * sum(weight.nbytes for weight in image_model.network.get_weights())
    ops = [
        node.op for function in meta_graph(version).graph_def.library.function for node in function.node_def
    ]
    assert (ops.count("Conv2D"), ops.count("ExtractJpegShape")) == (len(kernels), 1)


def test_the_command_adds_the_version_above_the_highest(image_model, files, tmp_path):
    for name in ("9", "010", "notes"):
        (tmp_path / name).mkdir()
    result = CliRunner().invoke(app, ["export", str(image_model.folder), "--to", str(tmp_path), "--json"])
    assert json.loads(result.stdout) == {
        "folder": str(tmp_path / "11"),
        "version": 11,
        "precision": "float32",
    }
    assert Served(tmp_path / "11")(image_bytes=files[:2])["classes"].shape == (2, 5)


def test_a_bad_base_path_is_refused_before_tensorflow_loads(image_model):
    command = [sys.executable, "-X", "importtime", "-m", "zslkeras", "export", image_model.folder, "--to"]
    for name, complaint in (("1", "itself a version"), ("model.keras", "is a file")):
        done = subprocess.run([*command, image_model.folder / name], capture_output=True, text=True)
        assert done.returncode == 2
        assert complaint in done.stderr
        assert "tensorflow" not in done.stderr


def test_an_unknown_precision_or_an_unwritable_folder_is_refused(image_model, tmp_path):
    with pytest.raises(InputError, match="float32, bfloat16"):
        image_model.export(tmp_path / "base", "int8")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        next_version(tmp_path / "file" / "base", write_something)


def test_a_full_disk_leaves_nothing(image_model, tmp_path, monkeypatch):
    def fill_up(root, folder, *_):
        write_something(Path(folder))
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fill_up)
    with pytest.raises(ZslError, match="No space left"):
        image_model.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_exports_at_the_same_time_get_numbers_of_their_own(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda _: next_version(tmp_path, write_something), range(64)))
    assert sorted(int(version.name) for version in versions) == list(range(1, 65))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_leaves_earlier_versions_as_they_were_and_no_new_one(image_model, tmp_path):
    first = next_version(tmp_path, write_something)
    before = contents(first)
    done = subprocess.run([sys.executable, "-c", KILLED_EXPORT, image_model.folder, tmp_path])
    assert done.returncode == -signal.SIGKILL
    (leftover,) = set(tmp_path.iterdir()) - {first}
    assert leftover.name.startswith(".partial")
    assert list(leftover.rglob("saved_model.pb"))
    assert contents(first) == before

    assert next_version(tmp_path, write_something).name == "2"
    assert leftover.exists()  # It is so new that it might be another export's.
    os.utime(leftover, (0, 0))
    next_version(tmp_path, write_something)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2", "3"]
