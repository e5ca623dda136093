import os
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from threadpoolctl import threadpool_limits

import zslkeras
from zslkeras.data import ClassTable, Task, write_shapes
from zslkeras.support.startup import load_tensorflow

# Each worker has about one core, on which threads would only wait for each other. The processes that a test
# starts must have as many, or their sums would round otherwise.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
threadpool_limits(1, "blas")
load_tensorflow()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZSLKERAS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ZSLKERAS_DATA"):
        pytest.skip("ZSLKERAS_DATA does not point at the benchmark files")
    return Path(os.environ["ZSLKERAS_DATA"])


@pytest.fixture(scope="session")
def shapes_folder(tmp_path_factory):
    """`shapes` as a user's own data: the keyword arguments that name it."""
    source = write_shapes(tmp_path_factory.mktemp("shapes"), images_per_class=12)
    return {"images": source.images, "classes": source.classes, "unseen": source.unseen}


@pytest.fixture(scope="session")
def image_model(shapes_folder, tmp_path_factory):
    """A default model on `tiny`, briefly trained and exported. Tests must not change its folder."""
    root = tmp_path_factory.getbasetemp()
    # Parallel workers have one parent folder, and share the model through it.
    out = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "shared" / "shapes"
    settings = {"thaw.least_steps": 200, "thaw.epochs": 2, "id3m.epochs": 2}
    with FileLock(out.with_suffix(".lock")):
        if out.exists():
            return zslkeras.load(out)
        return zslkeras.fit(**shapes_folder, backbone="tiny", settings=settings, out=out, verbose=False)


def generated_task(seen=16, unseen=4, rows=20, width=24, noise=0.6, seed=0):
    """Ready features that are a linear function of the class vectors, plus noise."""
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(seen + unseen, 8)).astype("float32")
    labels = np.repeat(np.arange(seen + unseen), rows)
    features = (vectors @ rng.normal(size=(8, width)))[labels] + 2 * noise * rng.normal(
        size=(len(labels), width)
    )
    is_test = (labels >= seen) | (np.arange(len(labels)) % rows >= 0.75 * rows)
    names = tuple(f"class {i:04d}" for i in range(seen + unseen))
    table = ClassTable(names, vectors, tuple(f"value {i}" for i in range(8)))
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    return Task("generated", table, labels, train, test, features=features.astype("float32"))


QUICK = {
    "validation.folds": 1,
    "setnet.epochs": 2,
    "setnet.rate": 0.02,
    "setnet.least_steps": 60,
    "id3m.epochs": 2,
}


@pytest.fixture
def quick_fit(tmp_path):
    """Fit a task in a few seconds, in a folder of its own."""
    folders = (tmp_path / f"fit-{i}" for i in range(100))

    def fit(task, settings=(), **options):
        options = {"out": next(folders), "export": False, "verbose": False, **options}
        return zslkeras.fit(task, settings={**QUICK, **dict(settings)}, **options)

    return fit


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    """A backbone with a text side. Its weights are random, so names say nothing to it."""
    from tests.encoders.test_siglip import write_tiny_siglip

    return str(write_tiny_siglip(tmp_path_factory.mktemp("siglip")))
