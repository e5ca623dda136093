import pytest

import zslkeras
from tests.encoders.test_siglip import write_tiny_siglip


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    """A backbone with a text side. Its weights are random, so names say nothing to it."""
    return str(write_tiny_siglip(tmp_path_factory.mktemp("siglip")))


@pytest.fixture
def fit(siglip, tmp_path):
    folders = (tmp_path / f"fit-{i}" for i in range(100))

    def fit(*task, settings=(), **options):
        options = {"backbone": siglip, "out": next(folders), "export": False, "verbose": False, **options}
        settings = {"features.precision": "float32", "validation.folds": 1, **dict(settings)}
        return zslkeras.fit(*task, settings=settings, **options)

    return fit
