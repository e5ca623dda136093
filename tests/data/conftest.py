import os
from pathlib import Path

import pytest

from zslkeras.data import DataSource, write_shapes


@pytest.fixture
def benchmark_files():
    folder = os.environ.get("ZSLKERAS_DATA")
    if not folder:
        pytest.skip("ZSLKERAS_DATA does not name a folder of benchmark files")
    return Path(folder)


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Shapes as a user's folders and table, five images a class. Tests must not change it."""
    return write_shapes(tmp_path_factory.mktemp("drawn"), images_per_class=5)


@pytest.fixture
def own(drawn, tmp_path):
    """A copy of `drawn` to change."""
    folder = drawn.images.parent.copy(tmp_path / "own")
    return DataSource(
        images=folder / "images", classes=folder / "classes.csv", unseen=str(folder / "unseen.txt")
    )
