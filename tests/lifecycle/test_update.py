"""Updates, on vectors, where what each should give can be worked out."""

import errno
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import zslkeras
from tests.conftest import generated_task
from zslkeras import InputError, ZslError
from zslkeras.classifier import Classifier
from zslkeras.data.memory import rows_to_keep
from zslkeras.data.sources.feature_files import feature_rows, write_features

TASK = generated_task(seen=12, unseen=0, rows=30, noise=0.4)
NAMES = np.array(TASK.classes.names)
ROWS = [
    {"class": name, **{f"trait {letter}": value for letter, value in zip("abcdefgh", vector, strict=True)}}
    for name, vector in zip(NAMES.tolist(), TASK.classes.vectors.tolist(), strict=True)
]
PLACE = np.arange(len(TASK.labels)) % 30
FIRST, LATER = (TASK.labels < 8) & (PLACE < 10), (TASK.labels < 10) & (PLACE >= 10) & (PLACE < 20)
QUIET = {"export": False, "verbose": False}
QUICK = {"method": "prototypes", "gate": "stacking", "settings": {"validation.folds": 1}, **QUIET}


def vectors(chosen):
    return {"features": TASK.features[chosen], "labels": NAMES[TASK.labels[chosen]]}


def fit(chosen, out):
    return zslkeras.fit(**vectors(chosen), classes=ROWS, out=out, **QUICK)


def accuracy(model):
    answers = [each.classes[0] for each in model.predict_features(TASK.features[PLACE >= 20])]
    return 100 * np.mean(answers == NAMES[TASK.labels[PLACE >= 20]])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return zslkeras.load(fit(FIRST, tmp_path_factory.mktemp("first")).folder)


@pytest.fixture
def update(tmp_path):
    folders = (tmp_path / f"update-{number}" for number in range(10))
    return lambda model, **given: model.update(**given, out=next(folders), **QUIET)


def counts(model):
    return {each["name"]: (each["photos"], each["test_photos"]) for each in model.info()["classes"]}


def test_more_rows_give_what_a_fit_on_all_of_them_gives(first, update, tmp_path):
    updated, whole = update(first, **vectors(LATER)), fit(FIRST | LATER, tmp_path / "whole")
    assert updated.seen.tolist() == [True] * 10 + [False] * 2
    np.testing.assert_array_equal(updated.classes.vectors, whole.classes.vectors)
    assert counts(updated) == counts(whole)
    assert counts(updated)["class 0000"] == (16, 4)
    assert accuracy(updated) == pytest.approx(accuracy(whole), abs=3)

    # The earlier model is scored on the same rows, which neither learnt from.
    memory, told = updated.memory, updated.report["update"]
    labels, tested = memory.labels[memory.is_test], memory.features["pooled"][memory.is_test]
    hits = np.array([each.classes[0] for each in first.predict_features(tested)]) == NAMES[labels]
    assert told["before"] == pytest.approx(100 * np.mean([hits[labels == c].mean() for c in range(10)]))
    assert (told["test_photos"], told["changes"]) == (
        36,
        ["100 new photos of 10 classes, 20 of them held out."],
    )
    learnt = vectors(FIRST | LATER)
    assert zslkeras.load(updated.folder).evaluate(**learnt, verbose=False)["dataset"]["test_images"] == 36


def test_rows_that_come_again_count_once_and_may_change_class(first, update):
    with pytest.raises(InputError, match="nothing new"):
        update(first, **vectors(FIRST))
    given = vectors(FIRST)
    given["labels"][0] = "class 0001"
    updated = update(first, **given)
    assert updated.report["update"]["changes"] == ["1 earlier photo moved to another class."]
    assert [sum(counts(updated)[name]) for name in NAMES[:3]] == [9, 11, 10]


def test_two_more_rows_of_a_class_are_both_learnt(first, update):
    updated = update(first, **vectors((TASK.labels == 9) & (PLACE < 2)))
    assert counts(updated)["class 0009"] == (2, 0)


def test_classes_are_renamed_removed_added_and_described_anew(first, update):
    rows = [{"class": "Zebra", "Trait_A": 0.25}, ROWS[11] | {"class": "new", "trait b": 0}]
    updated = update(first, rename={"class 0000": "zebra"}, remove="class 0001,class 0011", classes=rows)
    assert updated.classes.names == (*NAMES[2:11].tolist(), "new", "zebra")
    assert updated.classes.rows[-1] == first.classes.rows[0] | {"trait a": "0.25"}
    assert counts(updated)["zebra"] == counts(first)["class 0000"]
    assert updated.predict_features(TASK.features[25])[0].classes[0] == "zebra"
    assert zslkeras.load(updated.folder).info()["history"] == [
        "Added: new. Removed: class 0001, class 0011. Renamed: class 0000 to zebra. Described anew: zebra."
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"remove": "class 001"}, "Did you mean"),
        ({"rename": {"class 0000": "Class_0001"}}, "another class's"),
        ({"names": "okapi"}, "okapi must have a row"),
        ({"remove": NAMES[:6].tolist()}, "needs photos of 3 classes"),
    ],
)
def test_a_bad_update_is_refused_and_leaves_nothing(first, update, tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        update(first, **given)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_loses_nothing_and_the_same_call_finishes(first, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Classifier, "save", full)
        with pytest.raises(ZslError, match="same command resumes"):
            first.update(**vectors(LATER), out=tmp_path, **QUIET)
    assert not (tmp_path / "model.keras").exists()
    assert first.update(**vectors(LATER), out=tmp_path, **QUIET).seen.sum() == 10


def test_a_kill_while_saving_loses_nothing_and_the_same_call_finishes(first, tmp_path):
    script = """
import os, signal, sys
import zslkeras
model = zslkeras.load(sys.argv[1])
from zslkeras.reporting import results
results.write_summary = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
model.update(remove="class 0003", out=sys.argv[2], export=False, verbose=False)
"""
    out, stored = tmp_path / "out", (first.folder / "model.keras").read_bytes()
    assert subprocess.run([sys.executable, "-c", script, first.folder, out], check=False).returncode == -9
    assert list(out.rglob("model.keras")) == [out / "unfinished" / "results" / "model.keras"]
    assert (first.folder / "model.keras").read_bytes() == stored
    first.update(remove="class 0003", out=out, **QUIET)
    assert len(zslkeras.load(out).classes) == 11
    assert not (out / "unfinished").exists()


def test_a_model_that_cannot_be_updated_says_what_to_do(image_model, request):
    with pytest.raises(InputError, match=r"backbone was trained.*Fit again"):
        image_model.update(remove="x")
    old = zslkeras.load(request.config.rootpath / "tests/formats/1/ready-features.keras")
    assert old.info()["can_update"] is False
    with pytest.raises(InputError, match=r"earlier release.*Fit once more"):
        old.update(remove="x")


def test_numbers_count_the_rows_of_the_table_that_comes_with_them(first, update):
    given = {"features": TASK.features[TASK.labels == 9], "labels": np.zeros(30, int), "classes": [ROWS[9]]}
    assert counts(update(first, **given))["class 0009"] == (24, 6)


def test_old_and_removed_names_are_remembered(first, update):
    renamed = zslkeras.load(update(first, rename={"class 0000": "zebra"}, remove="class 0001").folder)
    later = update(renamed, **vectors(LATER))
    assert (counts(later)["zebra"], {"class 0000", "class 0001"} & counts(later).keys()) == ((16, 4), set())
    back = update(later, **vectors(TASK.labels == 1), names="class 0001", classes=[ROWS[1]])
    assert sum(counts(back)["class 0001"]) == 30


def test_an_unseen_class_becomes_seen_by_its_own_test_rows(update, tmp_path):
    options = {"classes": ROWS, **QUICK}
    model = zslkeras.fit(**vectors(FIRST), unseen="class 0007", out=tmp_path / "fit", **options)
    assert counts(update(model, **vectors(FIRST)))["class 0007"] == (8, 2)


def test_guesses_give_way_in_the_memory_and_stay_guesses_in_a_file(tmp_path):
    rows = np.arange(200)
    task = replace(TASK, labels=0 * rows, train=rows, test=rows[:0], is_guess=rows % 10 > 0)
    kept = rows_to_keep(task, with_test=True)
    assert (len(kept), task.is_guess[kept].sum()) == (64, 44)
    write_features(tmp_path / "f.npz", task, np.eye(200))
    assert feature_rows(tmp_path / "f.npz", ()).is_guess.sum() == 180
