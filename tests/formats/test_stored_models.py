import io
import shutil
import subprocess
import sys
import textwrap
import tokenize
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import zslkeras
from tests.formats.make import outputs_of
from tests.serving.conftest import Served
from zslkeras.config.methods import METHODS
from zslkeras.storage.manifest import FORMAT_VERSION

HERE = Path(__file__).parent


def recorded(file):
    expected = dict(np.load(file.with_suffix(".npz")))
    return expected.pop("pixels" if "pixels" in expected else "features"), expected


def assert_gives_recorded_outputs(model, file):
    inputs, expected = recorded(file)
    for name, values in outputs_of(model, inputs).items():
        np.testing.assert_allclose(values, expected[name], atol=2e-3, err_msg=name)


@pytest.mark.parametrize(
    "file", sorted(HERE.glob("*/*.keras")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_a_stored_model_opens_whole_and_gives_the_outputs_it_gave(file, tmp_path):
    model = zslkeras.load(file)
    again = zslkeras.load(model.save(tmp_path))
    assert_gives_recorded_outputs(again, file)
    assert again.provenance == model.provenance
    # A weight that no file holds would start from other random numbers each time.
    for first, second in zip(model.network.get_weights(), again.network.get_weights(), strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", ["keras-hub", "paper", "turned"])
def test_a_format_1_model_exports(name, tmp_path):
    file = HERE / "1" / f"{name}.keras"
    model, (pixels, _) = zslkeras.load(file), recorded(file)
    reply = Served(model.export(tmp_path))("pixels", pixels=pixels)
    expected = [prediction.probabilities for prediction in model.predict(pixels)]
    np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-3)


def test_a_stored_model_is_updated_from_what_it_remembers(tmp_path):
    model = zslkeras.load(HERE / "2/prototypes.keras")
    updated = model.update(remove=[model.classes.names[0]], out=tmp_path, export=False, verbose=False)
    assert updated.info()["classes"] == model.info()["classes"][1:]


def test_todays_format_has_a_model_of_each_method():
    assert set(METHODS) <= {file.stem for file in HERE.glob(f"{FORMAT_VERSION}/*.keras")}


def test_a_model_that_lacks_a_weight_is_refused(tmp_path):
    with (
        zipfile.ZipFile(HERE / "2/setnet.keras") as whole,
        zipfile.ZipFile(tmp_path / "model.keras", "w") as cut,
    ):
        weights = io.BytesIO(whole.read("model.weights.h5"))
        with h5py.File(weights, "r+") as file:
            del file["vars/scorer.project.kernel"]
        cut.writestr("model.weights.h5", weights.getvalue())
        cut.writestr("config.json", whole.read("config.json"))
    with pytest.raises(zslkeras.InputError, match="weights that do not fit"):
        zslkeras.load(tmp_path)


def test_stored_models_open_after_attributes_arguments_and_classes_are_renamed(tmp_path):
    names = [
        "project",
        "squeeze",
        "normaliser",
        "centres",
        "landmarks",
        "closed_form",
        "Whitening",
        "ConvBlock",
    ]
    renamed = set()
    for source in shutil.copytree(Path(zslkeras.__file__).parent, tmp_path / "zslkeras").rglob("*.py"):
        lines = source.read_text().splitlines(keepends=True)
        for token in reversed(list(tokenize.generate_tokens(iter(lines.copy()).__next__))):
            if token.type == tokenize.NAME and token.string in names:
                renamed.add(token.string)
                row, column = token.start
                lines[row - 1] = f"{lines[row - 1][:column]}other_{lines[row - 1][column:]}"
        source.write_text("".join(lines))
    assert renamed == set(names)

    script = """
        import zslkeras
        from tests.formats.test_stored_models import HERE, assert_gives_recorded_outputs
        for file in HERE.glob("*/ensemble.keras"):
            model = zslkeras.load(file)
            assert_gives_recorded_outputs(model, file)
            print(file.parent.name, model.network.scorer.trained.other_project.name)
    """
    shutil.copytree(HERE.parent, tmp_path / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert sorted(done.stdout.splitlines()) == ["1 project", "2 project"], done.stderr[-2000:]
