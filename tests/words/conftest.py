import pytest

import zslkeras


@pytest.fixture
def fit(siglip, tmp_path):
    folders = (tmp_path / f"fit-{i}" for i in range(100))

    def fit(*task, settings=(), **options):
        options = {"backbone": siglip, "out": next(folders), "export": False, "verbose": False, **options}
        settings = {"features.precision": "float32", "validation.folds": 1, **dict(settings)}
        return zslkeras.fit(*task, settings=settings, **options)

    return fit
