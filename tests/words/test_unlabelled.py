import shutil

import numpy as np
import pytest

import zslkeras
from tests.serving.conftest import Served, assert_agrees, assert_portable
from zslkeras import InputError
from zslkeras.data import write_shapes
from zslkeras.training import unlabelled

PIXELS = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype="uint8")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Six classes of 16 photos under all/, and the first six of each under labelled/ too."""
    root = tmp_path_factory.mktemp("photos")
    for source in sorted(write_shapes(root / "drawn", images_per_class=16).images.iterdir())[::8]:
        shutil.copytree(source, root / "all" / source.name)
        shutil.copytree(source, root / "labelled" / source.name, ignore=lambda _, names: sorted(names)[6:])
    return root


def test_a_pile_is_learnt_from_saved_served_and_never_scored(fit, photos, monkeypatch):
    # Random weights tell nothing of when a pile helps.
    monkeypatch.setattr(unlabelled, "LEAST_EVENNESS", 0)
    monkeypatch.setattr(unlabelled, "_MOST_LOSS", 100)
    model = zslkeras.load(fit(images=photos / "labelled", unlabelled=photos / "all", export=True).folder)
    assert model.report["unlabelled"] == {"photos": 60, "used": True}
    assert 0 <= model.report["evidence"]["unlabelled"] <= 100
    assert model.evaluate(images=photos / "all", verbose=False)["dataset"]["test_images"] == 6

    served = Served(model.folder / "1")
    assert_portable(served.version)
    assert_agrees(served("pixels", pixels=PIXELS), model.predict(PIXELS))
    before, after = (each.network(PIXELS)["scores"] for each in (model, model.add_classes(names="okapi")))
    np.testing.assert_allclose(after[:, :-1], before, atol=1e-5)
    updated = model.update(names="okapi", out=photos / "updated", export=False, verbose=False)
    assert (updated.network.shift, "is dropped" in updated.report["update"]["changes"][-1]) == (None, True)


def test_a_pile_of_one_class_changes_nothing(fit, photos, monkeypatch):
    monkeypatch.setattr(unlabelled, "_FEWEST_PHOTOS", 5)
    plain, model = (
        fit(images=photos / "labelled", unlabelled=pile) for pile in (None, min(photos.glob("all/*")))
    )
    assert any("not used: they fall in too few" in warning for warning in model.report["warnings"])
    assert model.predict(PIXELS) == plain.predict(PIXELS)


def test_a_pile_needs_words(shapes_folder):
    with pytest.raises(InputError, match="needs a model that reads words"):
        zslkeras.fit(**shapes_folder, backbone="tiny", unlabelled=shapes_folder["images"])
