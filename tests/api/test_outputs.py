"""Outputs replace nothing but their own kind, and any console can take what is printed."""

import io
import os
import sys

import numpy as np
import pytest

import zslkeras
from tests.conftest import generated_task
from zslkeras.cli import main
from zslkeras.cli.printing import print_report
from zslkeras.data.sources.feature_files import write_features
from zslkeras.explain import figure
from zslkeras.explain.figure_files import check_figure_path
from zslkeras.support.errors import InputError
from zslkeras.support.startup import load_tensorflow


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["zslkeras", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code

    return run


@pytest.fixture
def photo(shapes_folder):
    return min(shapes_folder["images"].glob("*/000.png"))


@pytest.mark.parametrize(
    ("line", "name", "contents"),
    [
        ("predict absent PHOTO --csv", "classes.csv", b"class,legs\nant,6\n"),
        (
            "predict absent PHOTO --csv",
            "a.csv",
            b"image,class_1,probability_1,p_unseen,unknown,error,truth\n",
        ),
        ("predict absent PHOTO --csv", "model.keras", b"PK\xff\xfe\0"),
        ("explain absent PHOTO --out", "holiday.jpg", b"\xff\xd8"),
        ("evaluate absent --images absent --scores", "own.npz", None),
        ("features --images absent --out", "own.npz", None),
        ("features --images absent --out", "text.npz", b"words"),
    ],
)
def test_a_users_file_is_refused_before_any_work(run, photo, tmp_path, capsys, line, name, contents):
    np.savez(own := io.BytesIO(), features=np.eye(2), labels=["a", "b"], split=["train", "test"])
    (tmp_path / name).write_bytes(contents := contents or own.getvalue())
    assert run(*(photo if word == "PHOTO" else word for word in line.split()), name) == 2
    assert f"{name} exists and is not an earlier output" in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == contents


def test_predictions_replace_predictions(run, image_model, photo, tmp_path):
    (tmp_path / "out.csv").touch()
    assert [
        run("predict", image_model.folder, photo, "--csv", "out.csv", "--top", top) for top in (3, 1)
    ] == [0, 0]
    assert "class_2" not in (tmp_path / "out.csv").read_text("utf-8")


def test_arrays_replace_only_those_of_the_same_command(quick_fit, tmp_path, capsys):
    task = generated_task()
    model = quick_fit(task, method="prototypes", gate="none")
    for _ in range(2):
        write_features(tmp_path / "features.npz", task, task.features)
        model.evaluate(features=tmp_path / "features.npz", scores=tmp_path / "scores.npz", verbose=False)
    assert np.load(tmp_path / "scores.npz")["scores"].shape == (16 * 5 + 4 * 20, 20)
    with pytest.raises(InputError, match="not an earlier output of `zslkeras evaluate`"):
        model.evaluate(task, scores=tmp_path / "features.npz")
    with pytest.raises(InputError, match="not an earlier output of `zslkeras features`"):
        write_features(tmp_path / "scores.npz", task, task.features)
    with pytest.raises(InputError, match="cannot be written"):
        model.evaluate(task, scores=tmp_path / "features.npz" / "below.npz")

    print_report(model.report)
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert "predict_features" in last_line
    assert "IMAGE" not in last_line


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".svg", ".pdf"])
def test_a_figure_may_replace_a_figure(tmp_path, suffix):
    with figure.drawing(path := tmp_path / f"figure{suffix}", "title", "subtitle"):
        pass
    check_figure_path(path, None)


def test_a_fit_spares_a_folder_of_the_users_called_unfinished(tmp_path):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished" / "novel.txt").write_text("It was")
    with pytest.raises(InputError, match=r"unfinished/novel\.txt, which would be lost"):
        zslkeras.fit("shapes", out=tmp_path)


def test_a_console_that_lacks_a_letter_shows_its_code(run, image_model, photo, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert run("predict", image_model.folder, photo.copy(tmp_path / "é猫.png").name) == 0
    assert run("list", "backbones") == 0
    console.flush()
    assert console.buffer.getvalue().startswith(b"\xe9\\u732b.png:")


@pytest.mark.parametrize(
    ("asked", "expected"), [({}, "true"), ({"TF_FORCE_GPU_ALLOW_GROWTH": "false"}, "false")]
)
def test_gpu_memory_grows_unless_the_user_says_otherwise(monkeypatch, asked, expected):
    monkeypatch.setattr(os, "environ", dict(asked))
    load_tensorflow()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == expected
