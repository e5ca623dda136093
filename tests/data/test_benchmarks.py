"""Real split files where ZSLKERAS_DATA has them. Made-up files stand in for images and features."""

import shutil

import numpy as np
import pytest
import scipy.io

from zslkeras.data import DataSource, encode_rows, input_columns, load_task
from zslkeras.support.errors import InputError

# trainval, test seen, test unseen, training rows of the validation classes; seen, validation, unseen classes.
SIZES = {
    ("cub", "proposed"): (7057, 1764, 2967, 2355, 150, 50, 50),
    ("cub", "standard"): (8855, 0, 2933, 2961, 150, 50, 50),
    ("awa2", "proposed"): (23527, 5882, 7913, 7340, 40, 13, 10),
    ("awa2", "standard"): (30337, 0, 6985, 9581, 40, 13, 10),
    ("sun", "proposed"): (10320, 2580, 1440, 1040, 645, 65, 72),
    ("sun", "standard"): (12900, 0, 1440, 1280, 645, 64, 72),
    ("flo", "proposed"): (5631, 1403, 1155, 926, 82, 20, 20),
}


def sizes(task):
    seen_test = task.seen[task.labels[task.test]]
    validation = np.isin(task.labels[task.train], task.validation_classes)
    assert len(np.union1d(task.train, task.test)) == len(task.labels)
    rows = (len(task.train), seen_test.sum(), (~seen_test).sum(), validation.sum())
    return (*rows, task.seen.sum(), len(task.validation_classes), (~task.seen).sum())


def load(name, root, ready_features=False, **options):
    return load_task(DataSource(dataset=name, data_dir=root, **options), ready_features=ready_features)


def touch_all(folder, files):
    paths = [folder / file for file in files]
    for parent in {path.parent for path in paths}:
        parent.mkdir(parents=True, exist_ok=True)
    for path in paths:
        path.touch()


def optional(path):
    if not path.exists():
        pytest.skip(f"{path} is not there")
    return path


@pytest.fixture
def copied(benchmark_files, tmp_path):
    """The split files, in a folder that can be written to."""
    skipped = shutil.ignore_patterns("res101.mat", "JPEGImages", "jpg", "licenses", "ImageNet")
    for name in ("xlsa17", "standard_split", "cvpr18xian", "flowers102", "Animals_with_Attributes2"):
        shutil.copytree(
            optional(benchmark_files / name), tmp_path / name, ignore=skipped, copy_function=shutil.copyfile
        )
    for folder in tmp_path.rglob("*/"):
        folder.chmod(0o755)
    return tmp_path


@pytest.mark.real_data
@pytest.mark.parametrize("split", ["proposed", "standard"])
@pytest.mark.parametrize(("semantics", "width"), [("attributes", 312), ("sentences", 1024)])
def test_cub(benchmark_files, split, semantics, width):
    task = load("cub", benchmark_files, split=split, semantics=semantics)
    assert sizes(task) == SIZES["cub", split]
    assert task.classes.vectors.shape == (200, width)
    assert [task.classes.names[label] for label in task.labels] == [path.parent.name for path in task.images]
    folder = benchmark_files / ("xlsa17/data/CUB" if split == "proposed" else "standard_split/CUB")
    assert set(np.array(task.classes.names)[~task.seen]) == set(
        (folder / "testclasses.txt").read_text().split()
    )


@pytest.mark.real_data
@pytest.mark.parametrize("year", [None, 2017, 2019])
def test_cub_attributes_are_those_of_its_own_file_in_any_version(benchmark_files, copied, year):
    for name in ("CUB_200_2011", "attributes.txt"):
        (copied / name).symlink_to(benchmark_files / name)
    if year:
        older = optional(benchmark_files / f"other_copies/CUB_att_splits_{year}.mat")
        shutil.copyfile(older, copied / "xlsa17/data/CUB/att_splits.mat")
    task = load("cub", copied)
    assert sizes(task) == SIZES["cub", "proposed"]
    raw = np.loadtxt(copied / "CUB_200_2011/attributes/class_attribute_labels_continuous.txt")
    raw = raw[[int(name[:3]) - 1 for name in task.classes.names]]
    np.testing.assert_allclose(task.classes.vectors, raw / np.linalg.norm(raw, axis=1)[:, None], atol=1e-6)
    np.testing.assert_allclose(
        [column["high"] for column in input_columns(task.classes.encoding)], raw.max(axis=0)
    )
    added = encode_rows(
        [{"class": "new", **dict(zip(task.classes.columns, raw[7], strict=True))}], task.classes.encoding
    )
    np.testing.assert_allclose(added.vectors[0], task.classes.vectors[7], atol=1e-6)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "images"), [("awa2", "Animals_with_Attributes2/JPEGImages"), ("sun", "SUN/images")]
)
def test_awa2_and_sun_in_their_official_layouts(benchmark_files, copied, name, images):
    listing = optional(benchmark_files / f"other_copies/{name.upper()}_image_files.mat")
    official = scipy.io.loadmat(listing, simplify_cells=True)["image_files"]
    files = [path.split(f"/{images.split('/')[1]}/")[1] for path in official]
    touch_all(copied / images, files)
    for split in ("proposed", "standard"):
        task = load(name, copied, split=split)
        assert sizes(task) == SIZES[name, split]
        assert task.images == [copied / images / file for file in files]
    task.images[5].unlink()
    with pytest.raises(InputError, match=f"holds {len(files) - 1:,} images"):
        load(name, copied)
    shutil.copyfile(listing, copied / f"xlsa17/data/{name.upper()}/res101.mat")
    with pytest.raises(InputError, match=files[5]):
        load(name, copied)


@pytest.mark.real_data
def test_flowers(copied):
    touch_all(copied / "flowers102/jpg", [f"image_{number:05d}.jpg" for number in range(1, 8190)])
    task = load("flo", copied)
    assert sizes(task) == SIZES["flo", "proposed"]
    oxford = scipy.io.loadmat(copied / "flowers102/imagelabels.mat")["labels"][0]
    assert [oxford[int(path.stem[6:]) - 1] - 1 for path in task.images] == task.labels.tolist()
    assert np.flatnonzero(~task.seen).tolist() == list(range(20))
    assert (task.semantics, task.classes.names[0]) == ("sentences", "pink primrose")


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "split", "folder", "expected"),
    [
        ("awa1", "proposed", "xlsa17/data/AWA1", (19832, 4958, 5685, 40, 13, 10)),
        ("awa1", "standard", "standard_split/AWA1", (24295, 0, 6180, 40, 13, 10)),
        ("apy", "proposed", "xlsa17/data/APY", (5932, 1483, 7924, 20, 5, 12)),
    ],
)
def test_benchmarks_without_images(copied, name, split, folder, expected):
    """Labels are made up to fit the class lists, so only sizes and the choice of classes are tested."""
    variables = scipy.io.loadmat(copied / folder / "att_splits.mat", simplify_cells=True)
    names = list(variables["allclasses_names"])
    labels = np.zeros(sum(expected[:3]), np.uint8)
    lists = {"trainval": "trainvalclasses", "test_seen": "trainvalclasses", "test_unseen": "testclasses"}
    if "val_loc" in variables:
        lists |= {"train": "trainclasses1", "val": "valclasses1"}
    for part, listing in lists.items():
        rows = variables.get(f"{part}_loc", np.ones(0)).astype(int) - 1
        classes = [names.index(n) + 1 for n in (copied / folder / f"{listing}.txt").read_text().split()]
        labels[rows] = np.resize(classes, len(rows))
    features = np.arange(2.0 * len(labels)).reshape(2, -1)
    scipy.io.savemat(
        copied / f"xlsa17/data/{name.upper()}/res101.mat", {"features": features, "labels": labels[:, None]}
    )
    task = load(name, copied, split=split)
    assert sizes(task)[:3] + sizes(task)[4:] == expected
    assert (task.features == features.T).all()
    assert "ResNet-101 features" in task.notes[0]


@pytest.fixture
def small_cub(tmp_path):
    """Four classes of two rows, with the classes out of folder order and a val_loc that holds a test row."""
    names = ["002.B", "003.C", "004.D", "001.A"]
    files = [f"{name}/{number}.jpg" for name in sorted(names) for number in (1, 2)]
    touch_all(tmp_path / "CUB_200_2011/images", files)
    (tmp_path / "CUB_200_2011/images.txt").write_text(
        "".join(f"{n} {f}\n" for n, f in enumerate(files[::-1], 1))
    )
    folder = tmp_path / "xlsa17/data/CUB"
    folder.mkdir(parents=True)
    split = {
        "trainval_loc": [3, 5, 7],
        "test_seen_loc": [4, 6, 8],
        "test_unseen_loc": [1, 2],
        "val_loc": [7, 8],
    }
    scipy.io.savemat(
        folder / "att_splits.mat", {"att": np.eye(4), "allclasses_names": np.array(names, object), **split}
    )
    scipy.io.savemat(folder / "res101.mat", {"features": np.eye(5, 8), "labels": [4, 4, 1, 1, 2, 2, 3, 3]})
    return tmp_path


@pytest.mark.parametrize("ready_features", [False, True])
def test_images_and_features_give_one_split(small_cub, ready_features):
    task = load("cub", small_cub, ready_features)
    assert task.labels.tolist() == [3, 3, 0, 0, 1, 1, 2, 2]
    assert (task.train.tolist(), task.test.tolist()) == ([2, 4, 6], [0, 1, 3, 5, 7])
    assert task.validation_classes.tolist() == [2]
    assert (task.images is None, task.features is None) == (ready_features, not ready_features)


def test_features_stand_in_for_absent_images(small_cub):
    shutil.rmtree(small_cub / "CUB_200_2011")
    assert "No images of cub" in load("cub", small_cub).notes[0]


def test_missing_and_damaged_files_are_named(small_cub, monkeypatch):
    with pytest.raises(InputError, match=r"sent_splits\.mat"):
        load("cub", small_cub, semantics="sentences")
    (small_cub / "CUB_200_2011/images/003.C/2.jpg").unlink()
    with pytest.raises(InputError, match=r"003\.C.2\.jpg"):
        load("cub", small_cub)
    (small_cub / "xlsa17/data/CUB/att_splits.mat").write_text("<html>")
    with pytest.raises(InputError, match=r"att_splits\.mat cannot be read"):
        load("cub", small_cub)
    monkeypatch.setenv("ZSLKERAS_DATA", str(small_cub / "elsewhere"))
    with pytest.raises(InputError, match=r"(?s)elsewhere.*xlsa17\.zip.*CUB_200_2011\.tgz.*--download"):
        load_task(DataSource(dataset="cub"))


def test_archives_saved_by_hand_are_unpacked(small_cub, tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    shutil.make_archive(root / "xlsa17", "zip", small_cub, "xlsa17")
    task = load("cub", root, ready_features=True, download=True)
    assert task.features.shape == (8, 5)
