"""The default backbone on CUB's photos. Run with -s to see the figures."""

import numpy as np
import PIL.Image
import pytest

import zslkeras
from tests.serving.conftest import (
    LOADERS,
    assert_agrees,
    assert_portable,
    encoded,
    in_fresh_process,
    strings,
    turned,
)

pytestmark = [pytest.mark.real_data, pytest.mark.pretrained]

NEW_NAMES = ("Blåmeis", "青山雀 🐦")


@pytest.fixture(scope="module")
def cases(real_data, tmp_path_factory):
    """By name: a version, a batch of files, and what Python says of them."""
    folder = tmp_path_factory.mktemp("cub")
    options = {"shots": 3, "test": False, "settings": {"validation.folds": 1}, "verbose": False}
    model = zslkeras.fit("cub", data_dir=real_data, out=folder / "fitted", **options)
    paths = sorted(real_data.glob("CUB_200_2011/images/*/*.jpg"))[::23][:500]
    pictures = [PIL.Image.open(path).convert("RGB") for path in paths[::5]]
    batches = {
        "original": [path.read_bytes() for path in paths],
        "PNG": [encoded(picture, "PNG") for picture in pictures],
        "grey": [encoded(picture.convert("L")) for picture in pictures],
        "EXIF-rotated": [turned(picture) for picture in pictures],
    }
    found = {name: (model.folder / "1", batch, model.predict(batch)) for name, batch in batches.items()}

    table = model.classes.take(np.flatnonzero(~model.seen)[:2])
    blends = (0.8 * table.vectors + 0.2 * table.vectors[::-1]).astype("float32")
    extended = model.add_classes(type(table)(NEW_NAMES, blends, table.columns, table.encoding))
    version = extended.export(folder / "extended")
    for name, batch in (
        ("added classes, 1", batches["original"][:1]),
        ("added classes, 64", batches["original"][:64]),
    ):
        found[name] = (version, batch, extended.predict(batch))
    return found


@pytest.mark.parametrize("loader", LOADERS)
def test_the_saved_model_names_real_photos_as_python_does(cases, loader):
    requests = [
        (version, "serving_default", {"image_bytes": strings(batch)}) for version, batch, _ in cases.values()
    ]
    for (name, (_, _, predictions)), reply in zip(
        cases.items(), in_fresh_process(loader, requests), strict=True
    ):
        same = sum(
            row[0].decode() == p.classes[0] for row, p in zip(reply["classes"], predictions, strict=True)
        )
        gap = np.abs(reply["probabilities"] - [p.probabilities for p in predictions]).max()
        print(f"{loader}, {name}: top class equal on {same} of {len(predictions)}, largest gap {gap:.1e}")
        assert_agrees(reply, predictions)
    assert set(NEW_NAMES) & {name.decode() for name in reply["classes"].flat}
    assert_portable(requests[0][0])
