import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from zslkeras.data import ClassTable, DataSource, load_task
from zslkeras.data.new_classes import read_new_classes
from zslkeras.data.sources.feature_files import write_features
from zslkeras.data.sources.manifests import manifest_rows
from zslkeras.data.tables.reading import read_class_table
from zslkeras.data.writing import write_csv
from zslkeras.support.errors import InputError

SEEN, OTHER_SEEN, UNSEEN = "two_striped_red_circle", "one_solid_green_circle", "one_solid_red_circle"


def changed(source, **options):
    return DataSource(**source.model_dump() | options)


def files(task, rows):
    return {f"{task.images[row].parent.name}/{task.images[row].name}" for row in rows}


def unseen_names(task):
    return {name for name, seen in zip(task.classes.names, task.seen, strict=True) if not seen}


def manifest(own, header, extra):
    paths = sorted(own.images.glob("*/*.png"))
    rows = [[f"images\\{p.parent.name}\\{p.name}", p.parent.name, *extra(p)] for p in paths]
    write_csv(own.images.parent / "photos.csv", header, rows)
    return changed(own, images=own.images.parent / "photos.csv")


def test_folders_are_labelled_and_split(drawn):
    task = load_task(drawn)
    assert [task.classes.names[label] for label in task.labels] == [path.parent.name for path in task.images]
    assert unseen_names(task) == set((drawn.images.parent / "unseen.txt").read_text().split())
    assert np.bincount(task.labels[task.test]).tolist() == np.where(task.seen, 1, 5).tolist()
    assert sorted([*task.train, *task.test]) == list(range(240))
    assert task.test.tolist() == load_task(drawn).test.tolist() != load_task(drawn, seed=1).test.tolist()


def test_the_order_of_the_table_changes_no_split(own):
    before = load_task(own)
    header, *rows = own.classes.read_text("utf-8").splitlines()
    own.classes.write_text("\n".join([header, *reversed(rows)]), "utf-8")
    after = load_task(own)
    assert after.test.tolist() == before.test.tolist()
    assert (after.classes.vectors[::-1] == before.classes.vectors).all()


def test_a_class_with_no_folder_is_unseen(own):
    shutil.rmtree(own.images / SEEN)
    task = load_task(changed(own, unseen=None))
    assert unseen_names(task) == {SEEN}
    assert task.seen[task.labels[task.test]].all()
    assert f"no images, so not tested: {SEEN}" in task.notes[-1]


@pytest.mark.parametrize("unseen", [f"{SEEN.upper()}, one solid red circle", (SEEN, UNSEEN)])
def test_ways_to_name_unseen_classes(drawn, unseen):
    assert unseen_names(load_task(changed(drawn, unseen=unseen))) == {SEEN, UNSEEN}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_unseen_classes_in_any_encoding(own, encoding):
    own.classes.write_text(own.classes.read_text("utf-8").replace(UNSEEN, "zèbre"), "utf-8")
    (own.images / UNSEEN).rename(own.images / "zèbre")
    Path(own.unseen).write_text(f"zèbre\n{SEEN}\n", encoding)
    assert unseen_names(load_task(own)) == {"zèbre", SEEN}


def test_folders_as_people_keep_them(own):
    folder = (own.images / SEEN).rename(own.images / "007.Two Striped Red Circle")
    (folder / "trip").mkdir()
    (folder / "000.png").rename(folder / "trip" / "été.PNG")
    for stray in (own.images / ".DS_Store", folder / "Thumbs.db", folder / "._001.png", own.images / "x.jpg"):
        stray.write_bytes(b"junk")
    task = load_task(own)
    assert (task.labels == task.classes.names.index(SEEN)).sum() == 5
    assert any("x.jpg" in note for note in task.notes)


def test_train_and_test_folders(own):
    for path in list(own.images.glob("*/*.png")):
        side = "test" if path.stem == "000" or path.parent.name == UNSEEN else "train"
        (own.images.parent / "split" / side / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(own.images.parent / "split" / side / path.parent.name / path.name)
    task = load_task(changed(own, images=own.images.parent / "split", unseen=None))
    assert (unseen_names(task), len(task.test)) == ({UNSEEN}, 47 + 5)


def test_misspelt_names_get_the_nearest_match(own):
    with pytest.raises(InputError, match=f"(?s)--unseen.*Did you mean '{UNSEEN}'"):
        load_task(changed(own, unseen="one_solid_red_circel"))
    (own.images / SEEN).rename(own.images / "two_stripd_red_circle")
    with pytest.raises(InputError, match=f"'two_stripd_red_circle'. Did you mean '{SEEN}'"):
        load_task(own)


def test_too_few_seen_classes(drawn):
    with pytest.raises(InputError, match=r"2 classes to train on.*At least 3"):
        load_task(changed(drawn, unseen=tuple(sorted(path.name for path in drawn.images.iterdir())[2:])))


def test_a_fitted_model_may_be_given_test_rows_alone(own):
    source = manifest(own, ["path", "class", "split"], lambda p: ["test"])
    assert len(load_task(source, encoding=load_task(own).classes.encoding).test) == 240


def test_copies_are_never_on_both_sides(own):
    for path in list((own.images / SEEN).iterdir()):
        shutil.copy(path, path.with_stem(f"copy of {path.stem}"))
    shutil.copy(own.images / UNSEEN / "000.png", own.images / OTHER_SEEN / "misfiled.png")
    for seed in range(3):
        task = load_task(own, seed=seed)
        train, test = ({task.images[row].read_bytes() for row in rows} for rows in (task.train, task.test))
        assert not train & test
        assert len(task.train) + len(task.test) == len(task.images) - 5 - 2
    assert any("misfiled.png" in note for note in task.notes)


def test_a_manifest_keeps_groups_together_and_joins_them_by_copies(own):
    shutil.copy(own.images / SEEN / "000.png", own.images / SEEN / "002.png")
    source = manifest(own, ["Path", "Class", "Group"], lambda p: [f"{p.parent.name} {int(p.stem) // 2}"])
    task = load_task(source)
    assert task.name == "photos"
    assert not set(task.groups[task.train]) & set(task.groups[task.test])
    sizes = {
        name: sorted(np.unique(task.groups[task.labels == n], return_counts=True)[1])
        for n, name in enumerate(task.classes.names)
    }
    assert (sizes[SEEN], sizes[OTHER_SEEN]) == ([1, 4], [1, 2, 2])


def test_a_manifest_gives_its_own_split(own):
    shutil.copy(own.images / SEEN / "004.png", own.images / SEEN / "000.png")
    source = manifest(own, ["path", "class", "split"], lambda p: ["Test" if p.stem == "004" else "train"])
    task = load_task(changed(source, unseen=None))
    assert files(task, task.test) == {f"{name}/004.png" for name in task.classes.names}
    assert len(task.train) == 48 * 4 - 1
    assert f"{SEEN}/000.png" not in files(task, task.train)


def test_manifest_faults(own):
    with pytest.raises(InputError, match="row 2, column 'split': 'tset'"):
        load_task(manifest(own, ["path", "class", "split"], lambda p: ["tset"]))
    with pytest.raises(InputError, match="no column 'class'"):
        load_task(manifest(own, ["path", "kind"], lambda p: []))
    with pytest.raises(InputError, match=r"(?s)5 classes with no row.*'001' \(row 3\)"):
        load_task(manifest(own, ["path", "folder", "class"], lambda p: [p.stem]))
    source = manifest(own, ["path", "class"], lambda p: [])
    for name in (SEEN, UNSEEN):
        (own.images / name / "001.png").unlink()
    with pytest.raises(InputError, match=f"(?s)2 images not found.*{UNSEEN}.*{SEEN}"):
        load_task(source)


def test_the_example_table():
    table = read_class_table(Path(__file__).parents[2] / "examples/animals.csv")
    zebra = dict(zip(table.columns, table.vectors[0].tolist(), strict=True))
    assert zebra["weight"] == pytest.approx((350.5 - 58.4) / (3600 - 58.4))
    assert (zebra["legs"], zebra["has tail"], zebra["swims"], zebra["coat: striped"]) == (1, 1, 0, 1)


def test_the_guide_runs(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs/data.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        exec(code, names)
    assert names["task"].seen.sum() == 36


def test_photos_of_new_classes(drawn):
    names = [path.name.replace("_", " ") for path in drawn.images.iterdir()]
    known = ClassTable(("old",), np.ones((1, 1), "float32"), ("value",))
    _, found = read_new_classes(known, None, [*names, "no folder"], drawn.images, None, words=True)
    assert found.keys() == set(names)
    assert found[SEEN.replace("_", " ")] == sorted((drawn.images / SEEN).iterdir())
    with pytest.raises(InputError, match="1 class with no row"):
        read_new_classes(known, None, names[1:], drawn.images, None, words=True)


def test_written_features_read_back_with_the_same_split(own, tmp_path):
    shutil.copy(own.images / SEEN / "000.png", own.images / SEEN / "copy.png")
    task = load_task(own, seed=4)
    features = np.random.default_rng(0).normal(size=(241, 6)).astype(np.float16)
    write_features(tmp_path / "f.npz", task, features)
    again = load_task(DataSource(features=tmp_path / "f.npz", classes=own.classes), seed=5)
    assert again.images is None
    originals = [row for row, path in enumerate(task.images) if path.name != "copy.png"]
    assert (again.features == features[originals]).all()
    assert again.labels.tolist() == task.labels[originals].tolist()
    for part in ("train", "test"):
        assert [originals[row] for row in getattr(again, part)] == getattr(task, part).tolist()


def test_features_in_the_layout_of_res101(drawn, tmp_path):
    features, labels = np.random.default_rng(0).normal(size=(7, 96)), np.arange(96, dtype=np.uint8) % 48
    scipy.io.savemat(tmp_path / "res101.mat", {"features": features, "labels": labels[:, None] + 1})
    task = load_task(changed(drawn, images=None, features=tmp_path / "res101.mat"))
    np.testing.assert_allclose(task.features, features.T, rtol=1e-6)
    assert task.labels.tolist() == labels.tolist()
    assert task.seen.sum() == 36


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.eye(3)}, "no array 'labels'"),
        ({"features": np.eye(4), "labels": [0, 1, 2]}, "a row for each of the 3"),
        ({"features": [[1.0], [np.nan]], "labels": [0, 1]}, "vector 1"),
        ({"features": np.eye(3), "labels": [1, 2, 3]}, "from 0 or from 1"),
        ({"features": np.eye(3), "labels": [0, 1, 48]}, "numbered 0 to 47"),
        ({"features": np.eye(2), "labels": np.array(["a", "b"], object)}, "dtype=str"),
        ({"features": np.eye(2), "labels": [0, 1], "split": ["train"]}, "'split' has 1"),
        ({"features": np.eye(2), "labels": [0, 1], "split": ["train", "tset"]}, "'tset' is no split"),
    ],
)
def test_feature_file_faults(drawn, tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_task(DataSource(features=tmp_path / "f.npz", classes=drawn.classes))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the data"),
        ({"dataset": "cubs"}, "Did you mean 'cub'"),
        ({"dataset": "cub", "images": "x"}, "Keep one"),
        ({"dataset": "cub", "unseen": "x"}, "its own class table"),
        ({"dataset": "awa2", "semantics": "sentences"}, "no sentences"),
        ({"dataset": "flo", "split": "standard"}, "no standard split"),
        ({"dataset": "shapes", "split": "standard"}, "for the benchmarks"),
        ({"dataset": "tfds:mnist"}, "needs --classes"),
        ({"images": "x", "classes": "y", "download": True}, "--download is for"),
        ({"images": "x", "classes": "nowhere.csv"}, "nowhere.csv is not found"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(InputError, match=message):
        load_task(DataSource(**options))


def test_loading_and_complaining_import_nothing_slow(drawn, tmp_path):
    (tmp_path / "words.csv").write_text("class,description\na,A round thing\nb,A square thing\n")
    script = f"""
import contextlib, sys
from zslkeras.data import DataSource, load_task
for options in dict(dataset="cub", data_dir="."), dict(images={str(drawn.images)!r}, classes="words.csv"):
    with contextlib.suppress(ValueError):
        load_task(DataSource(**options))
        sys.exit("no complaint")
assert "scipy" not in sys.modules
load_task(DataSource.model_validate_json({drawn.model_dump_json()!r}))
slow = {{"tensorflow", "keras", "tensorflow_datasets", "sklearn", "pandas"}}
print(sorted(slow & set(sys.modules)))
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == "[]"


def test_names_like_formulas_read_back_from_a_written_manifest(own, tmp_path):
    names, photos = ["-20%", "=a", "'tis"], sorted((own.images / SEEN).iterdir())
    write_csv(tmp_path / "labels.csv", ["path", "class"], zip(photos, names, strict=False))
    assert list(manifest_rows(tmp_path / "labels.csv").class_names) == names
