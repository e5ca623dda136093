from pathlib import Path

import numpy as np
import pytest

import zslkeras
from tests.formats.make import outputs_of
from zslkeras.config.methods import METHODS
from zslkeras.storage.manifest import FORMAT_VERSION

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "file", sorted(HERE.glob("*/*.keras")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_a_stored_model_opens_and_gives_the_outputs_it_gave(file):
    expected = np.load(file.with_suffix(".npz"))
    for name, values in outputs_of(
        zslkeras.load(file), expected.get("pixels", expected.get("features"))
    ).items():
        np.testing.assert_allclose(values, expected[name], atol=2e-3, err_msg=name)


def test_todays_format_has_a_model_of_each_method():
    assert set(METHODS) <= {file.stem for file in HERE.glob(f"{FORMAT_VERSION}/*.keras")}
