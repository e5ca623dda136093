"""Data in memory gives the task that the same data gives from files."""

import csv

import keras
import numpy as np
import pandas
import PIL.Image
import pytest

import zslkeras
from zslkeras import InputError
from zslkeras.config.precedence import resolve
from zslkeras.data import load_task, write_shapes


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("drawn"), images_per_class=5)


def task_of(**data):
    return load_task(resolve(data)[0])


def assert_same(task, expected):
    assert task.classes.names == expected.classes.names
    for ours, theirs in ((task, expected), (task.classes, expected.classes)):
        for name in {"labels", "train", "test", "vectors"} & vars(ours).keys():
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


def test_tables_and_manifests(drawn):
    expected = task_of(images=drawn.images, classes=drawn.classes)
    dicts = list(csv.DictReader(drawn.classes.open(encoding="utf-8-sig")))
    manifest = [{"path": path, "class": path.parent.name} for path in expected.images]
    frame = pandas.DataFrame(dicts)
    assert_same(task_of(images=manifest, classes=dicts), expected)
    assert_same(task_of(images=pandas.DataFrame(manifest), classes=frame), expected)
    assert_same(task_of(images=drawn.images, classes=frame.set_index("class").rename_axis(None)), expected)
    assert_same(task_of(images=drawn.images, classes=frame.set_index("class", drop=False)), expected)
    frame.loc[0, "colour"] = pandas.NA
    assert task_of(images=drawn.images, classes=frame).classes.rows[0]["colour"] == ""


def test_pictures_and_vectors(drawn):
    expected = task_of(images=drawn.images, classes=drawn.classes)
    pictures, names = (
        list(map(PIL.Image.open, expected.images)),
        [path.parent.name for path in expected.images],
    )
    batches = keras.utils.image_dataset_from_directory(drawn.images, image_size=(64, 64), shuffle=False)
    for given in (
        {"images": pictures, "labels": names},
        {"images": np.stack(pictures), "labels": expected.labels},
        {"images": batches},
        {"images": batches.unbatch().map(lambda x, y: (x, keras.ops.take(expected.labels[::5], y)))},
        {"images": {name: pictures[at : at + 5] for at, name in enumerate(names) if at % 5 == 0}},
        {"features": np.eye(len(names)), "labels": names},
    ):
        assert_same(task_of(**given, classes=drawn.classes), expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"images": np.zeros((2, 8, 8, 3), "uint8")}, "need `labels`"),
        ({"images": np.zeros((2, 8, 8, 3), "uint8"), "labels": ["a"]}, "2 pictures and 1 labels"),
        ({"features": np.eye(3)}, "need `labels`"),
        ({"images": "folder", "labels": ["a"]}, "A folder or a file has its own"),
        ({"classes": 3}, "Received: int"),
        ({"classes": [{"legs": 4}]}, "under the key 'class'"),
    ],
)
def test_bad_data_is_refused(drawn, given, message):
    with pytest.raises(InputError, match=message):
        task_of(**{"classes": drawn.classes} | given)


def test_a_model_in_a_notebook(image_model, drawn):
    frame = image_model.predict([next(drawn.images.glob("*/*")), b"no picture"], top=1).to_frame()
    assert list(frame) == ["image", "answer", "class_1", "probability_1", "p_unseen", "unknown", "error"]
    assert frame["error"].notna().tolist() == [False, True]
    row = {"class": "<b>", "shape": "circle", "colour": "red"}
    assert "49 classes" in image_model.add_classes(pandas.DataFrame([row]))._repr_html_()
    assert {"fit", "load", "InputError"} <= set(dir(zslkeras))
