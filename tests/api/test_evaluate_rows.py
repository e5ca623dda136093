"""Which rows `evaluate` scores. The model is what it keeps of a fit, so nothing is trained here."""

import numpy as np
import PIL.Image
import pytest

import zslkeras
from tests.data.test_near_copies import NAMES, load, photo, shrunk, sides, write_photos
from zslkeras.data import fingerprints
from zslkeras.data.writing import write_csv
from zslkeras.evaluation.unlearnt_rows import evaluation_task
from zslkeras.support.errors import InputError

FITTED = {"backbone": "tiny", "dataset": {"name": "photos", "semantics": "names"}}


def evaluated(task, knows_looks=True, **data):
    marks = fingerprints.pack(fingerprints.row_marks(task, task.train))
    looks = fingerprints.pack(fingerprints.row_looks(task, task.train)) if knows_looks else ""
    return evaluation_task(data, task.classes, FITTED, marks, looks)


@pytest.fixture
def fitted(tmp_path):
    write_photos(tmp_path / "photos")
    return load(tmp_path / "photos", unseen="dog", seed=3)


def test_the_fits_folder_gives_its_test_rows_and_any_new_photo(fitted, tmp_path):
    for number in range(5):
        photo(100 + number).save(tmp_path / "photos" / "ant" / f"new {number}.jpg")
    task = evaluated(fitted, images=tmp_path / "photos")
    assert set(sides(task)[1]) == {*sides(fitted)[1], *tmp_path.glob("photos/ant/new*")}
    assert task.notes == (
        "Left out 24 images that the model learnt from, copies included.",
        "Scoring 21 images, of 45 in all.",
    )


def test_resized_training_photos_are_left_out(fitted, tmp_path):
    def small(path):
        return (
            tmp_path / "small" / f"00{len(path.parent.name)}.{path.parent.name.upper()}" / f"{path.stem}.png"
        )

    for path in fitted.images:
        shrunk(path, small(path))
    task = evaluated(fitted, images=tmp_path / "small")
    assert sides(task)[1] == list(map(small, sides(fitted)[1]))
    assert task.labels.tolist() == fitted.labels.tolist()
    assert len(evaluated(fitted, knows_looks=False, images=tmp_path / "small").test) == 40


def test_nothing_left_to_score_is_refused_with_the_reason(fitted, tmp_path):
    shrunk(sides(fitted)[0][0], tmp_path / "again" / "ant" / "a.jpg")
    with pytest.raises(InputError, match=r"no image to score. Left out 1 image that the model learnt from"):
        evaluated(fitted, images=tmp_path / "again")


@pytest.mark.parametrize("column", ["notes", "split"])
def test_a_manifest_with_sites_gives_the_fits_test_rows(tmp_path, column):
    files = write_photos(tmp_path / "photos")
    rows = [[path, path.parent.name, path.stem, "test" if path.stem in "01" else "train"] for path in files]
    write_csv(tmp_path / "m.csv", ["path", "class", "group", column], rows)
    fitted = load(tmp_path / "m.csv", unseen="dog")
    task = evaluated(fitted, images=tmp_path / "m.csv", unseen="dog")
    assert task.test.tolist() == fitted.test.tolist()
    assert "images from groups that the model learnt from." in task.notes[-2]


def test_features_need_a_table_only_to_name_numbered_labels(fitted, tmp_path):
    np.savez(tmp_path / "named.npz", features=np.eye(3), labels=["dog", "Ant", "dog"])
    assert evaluated(fitted, features=tmp_path / "named.npz").labels.tolist() == [3, 0, 3]
    np.savez(tmp_path / "numbered.npz", features=np.eye(3), labels=[0, 1, 3])
    with pytest.raises(InputError, match=r"'labels' are numbers.*--classes"):
        evaluated(fitted, features=tmp_path / "numbered.npz")
    write_csv(tmp_path / "t.csv", ["class"], [[name] for name in reversed(NAMES)])
    task = evaluated(fitted, features=tmp_path / "numbered.npz", classes=tmp_path / "t.csv")
    assert task.labels.tolist() == [3, 2, 0]


def test_a_class_that_the_model_lacks_is_named(fitted, tmp_path):
    (tmp_path / "photos" / "dog").rename(tmp_path / "photos" / "elk")
    with pytest.raises(InputError, match="The model lacks elk"):
        evaluated(fitted, images=tmp_path / "photos")


def test_a_saved_model_knows_its_photos_in_another_format(image_model, shapes_folder, tmp_path):
    for path in (
        shapes_folder["images"] / np.array(image_model.classes.names)[image_model.seen][0]
    ).iterdir():
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        PIL.Image.open(path).save(tmp_path / path.parent.name / f"{path.stem}.bmp")
    report = zslkeras.load(image_model.folder).evaluate(images=tmp_path, verbose=False)
    assert report["dataset"]["test_images"] == 2
