import os
from pathlib import Path

import pytest

from zslkeras.data import write_shapes


@pytest.fixture
def benchmark_files():
    folder = os.environ.get("ZSLKERAS_DATA")
    if not folder:
        pytest.skip("ZSLKERAS_DATA does not name a folder of benchmark files")
    return Path(folder)


@pytest.fixture
def own(tmp_path):
    """Shapes as a user's folders and table, five images a class."""
    return write_shapes(tmp_path / "own", images_per_class=5)
