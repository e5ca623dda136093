import pytest

from zslkeras.data import DataSource, load_task
from zslkeras.data.sources.tfds import import_tfds
from zslkeras.support.errors import InputError


def test_tfds_looks_nothing_up_on_google_cloud():
    assert import_tfds().core.utils.gcs_utils._is_gcs_disabled


def test_a_data_set_is_prepared_on_request_and_pooled(drawn, tmp_path, monkeypatch):
    tfds = import_tfds()
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "cache"))
    paths = sorted(drawn.images.glob("*/*.png"))

    class DrawnShapes(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            label = tfds.features.ClassLabel(names=sorted({path.parent.name for path in paths}, reverse=True))
            features = tfds.features.FeaturesDict({"image": tfds.features.Image(), "label": label})
            return tfds.core.DatasetInfo(builder=self, features=features)

        def _split_generators(self, manager):
            return {
                "train": self._generate_examples(paths[:100]),
                "test": self._generate_examples(paths[100:]),
            }

        def _generate_examples(self, chosen):
            return ((str(path), {"image": path, "label": path.parent.name}) for path in chosen)

    options = {"classes": drawn.classes, "unseen": drawn.unseen, "data_dir": tmp_path / "tfds"}
    with pytest.raises(InputError, match="Add --download"):
        load_task(DataSource(dataset="tfds:drawn_shapes", **options))
    load_task(DataSource(dataset="tfds:drawn_shapes", download=True, **options))
    task = load_task(DataSource(dataset="tfds:drawn_shapes", **options))
    loaded = {
        path.read_bytes(): task.classes.names[label]
        for path, label in zip(task.images, task.labels, strict=True)
    }
    assert loaded == {path.read_bytes(): path.parent.name for path in paths}
    assert (task.name, task.seen.sum()) == ("drawn_shapes", 36)


@pytest.mark.parametrize(
    ("name", "message"),
    [("no_such_set", "not found"), ("huggingface:mnist", "no data set name"), ("iris", "no single image")],
)
def test_names_that_give_no_labelled_images(drawn, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        load_task(DataSource(dataset=f"tfds:{name}", classes=drawn.classes, data_dir=tmp_path))
