"""Sorting photos, and the manual's way round the loop."""

import csv
import errno
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import zslkeras
from zslkeras import InputError, ZslError
from zslkeras.cli import app
from zslkeras.data import DataSource, load_task
from zslkeras.data.images import find_images
from zslkeras.data.sources.folders import folder_rows
from zslkeras.data.sources.sort_record import SortRecord
from zslkeras.lifecycle.sorting import sort
from zslkeras.opening import open_predictor
from zslkeras.support.progress import Progress

STALLING = """
import itertools, shutil
from zslkeras.cli import main

def copy_half_of_the_hundredth(source, target, numbers=itertools.count(1), copy=shutil.copy2):
    if next(numbers) < 100:
        return copy(source, target)
    target.write_bytes(source.read_bytes()[:200])
    print("stalled", flush=True)
    input()

shutil.copy2 = copy_half_of_the_hundredth
main()
"""


@pytest.fixture
def pile(shapes_folder, tmp_path):
    """Six photos of each of eight classes, with the same six file names."""
    for number, source in enumerate(sorted(shapes_folder["images"].iterdir())[::6]):
        shutil.copytree(source, tmp_path / "pile" / str(number), ignore=lambda _, names: sorted(names)[6:])
    return tmp_path / "pile"


def answers_in(folder):
    return csv.DictReader((folder / "answers.csv").read_text("utf-8-sig").splitlines())


def contents(folder):
    return sorted(file.read_bytes() for file in folder.rglob("*.png"))


def test_every_photo_is_copied_once_to_its_answer(image_model, pile):
    before, answers = contents(pile), image_model.predict(pile)
    (pile / "broken.jpg").write_bytes(b"no picture")
    result = image_model.sort(pile, to := pile / "sorted", sure=0.5, verbose=False)
    assert (result.copied, len(result.problems)) == (48, 1)
    assert contents(to) == before
    rows = {row["original"]: row for row in answers_in(to)}
    for each in answers:
        folder = "_unknown" if each.unknown else "_unsure" if each.probabilities[0] < 0.5 else each.classes[0]
        copy = to / rows[each.image]["copy"]
        assert (copy.parent.name, copy.read_bytes()) == (folder, Path(each.image).read_bytes())

    # A copy that the user has thrown away does not come back.
    copy.unlink()
    assert image_model.sort(pile, to, verbose=False).copied == 0
    assert len(contents(to)) == 47
    with pytest.raises(InputError, match="did not put there"):
        image_model.sort(pile / "0", pile / "1")


@pytest.mark.parametrize("failing", ["shutil.copy2", "zslkeras.data.sources.sort_record.SortRecord.add"])
def test_a_sort_that_the_disk_stops_is_finished_by_the_same_call(
    image_model, pile, tmp_path, monkeypatch, failing
):
    real, calls = shutil.copy2 if failing == "shutil.copy2" else SortRecord.add, []

    def filling(*arguments):
        calls.append(real)
        if len(calls) == 5:
            with (tmp_path / "to/.sorted.jsonl").open("a") as file:
                file.write('\n{"photo": "cut sh')
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(failing, filling)
    with pytest.raises(ZslError, match="same command resumes"):
        image_model.sort([pile / "0", pile / "1"], tmp_path / "to", verbose=False)
    assert image_model.sort([pile / "0", pile / "1"], tmp_path / "to", verbose=False).copied == 8
    assert contents(tmp_path / "to") == sorted(contents(pile / "0") + contents(pile / "1"))


def test_many_photos_are_sorted_through_the_cache_and_all_listed(image_model, shapes_folder, tmp_path):
    folders = sorted(shapes_folder["images"].iterdir())[::8]
    to = image_model.sort(folders, tmp_path, verbose=False).folder
    expected = {each.image: each.classes[0] for each in image_model.predict(folders)}
    assert [row["best_class"] == expected[row["original"]] for row in answers_in(to)] == [True] * 72


def test_a_sort_that_is_killed_loses_nothing_and_the_same_command_finishes_it(
    image_model, shapes_folder, tmp_path
):
    pile, to = shapes_folder["images"], tmp_path / "killed"
    before = contents(pile)
    # Not `model.sort`, for this also leaves the conversion in the cache.
    sort(
        open_predictor(image_model.folder, "auto", Progress()),
        find_images([pile]),
        tmp_path / "whole",
        0.8,
        Progress(),
    )
    arguments = ["sort", image_model.folder, pile, "--to", to, "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STALLING, *arguments], **pipes) as process:
        assert process.stdout.readline() == b"stalled\n"
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert len(copied := contents(to)) == 99
    assert set(copied) <= set(before)

    done = subprocess.run([sys.executable, "-m", "zslkeras", *arguments], capture_output=True, check=True)
    assert json.loads(done.stdout)["copied"] == len(before) - 99
    assert contents(to) == contents(pile) == before
    assert list(answers_in(to)) == list(answers_in(tmp_path / "whole"))


def test_no_photo_is_named_twice_to_order_the_answers(image_model, shapes_folder, tmp_path):
    named, predictor = [], image_model.predictor()

    def head(features):
        named.extend(features["pooled"])
        return predictor.head(features)

    files = find_images(sorted(shapes_folder["images"].iterdir())[::8])
    sort(replace(predictor, head=head), files, tmp_path, 0.8, Progress())
    assert len(named) == len(files) == 72
    leads = {each.photo: each.lead for each in SortRecord.read(tmp_path).placements()}
    listed = [leads[row["original"]] for row in answers_in(tmp_path) if row["answer"] != "(unknown)"]
    assert listed != sorted(listed)


def test_any_name_gets_a_folder_of_its_own_that_reads_back_as_it(pile, tmp_path):
    names = [
        "../up",
        "_unknown",
        "C",
        "C++",
        "C#",
        "a/b",
        "a-b",
        "a:b",
        "CON",
        ".",
        "train",
        "Thumbs.db",
        "é" * 150,
    ]
    (to := tmp_path / "to").mkdir()
    folder_of = SortRecord(to / ".sorted.jsonl").folders_for(names)
    assert [folder_of[name] for name in ("C++", "a-b", "a/b", "_unknown")] == [
        "C++",
        "a-b",
        "a-b (2)",
        "_unknown (2)",
    ]
    for folder, photo in zip(
        [*folder_of.values(), "_unknown", "mine"], sorted(pile.rglob("*.png")), strict=False
    ):
        (to / folder).mkdir()
        shutil.copy(photo, to / folder)
    assert sorted(folder_rows(to).class_names) == sorted([*names, "mine"])


def test_a_photo_left_where_sort_put_it_is_never_scored(image_model, shapes_folder, pile, tmp_path):
    to = image_model.sort(pile, tmp_path / "to", sure=0, verbose=False).folder
    (to / "mine").mkdir()
    for number, photo in enumerate(sorted(to.glob("[!_]*/*.png"))[::8][:5]):
        photo.rename(to / "mine" / f"{number}.png")
    task = load_task(DataSource(images=to), words=True)
    assert [task.images[row].parent.name for row in task.test] == ["mine"]
    shutil.rmtree(to / "mine")
    folder = next(to.glob("[!_]*/*.png")).parent
    folder.rename(to / folder.name.upper())
    with pytest.raises(InputError, match="lie where `sort` put them"):
        image_model.evaluate(images=to)


def test_the_manual_goes_round_the_loop(siglip, pile, tmp_path, monkeypatch, request):
    page = (request.config.rootpath / "docs/loop.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(
        pile,
        "more-photos",
        ignore=lambda _, names: sorted(set(names) - {"7"} - {n for n in names if "." in n}),
    )
    Path("more-photos/7").rename("more-photos/fox")
    shutil.rmtree(pile / "7")
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        _, *command = shlex.split(line, comments=True)
        if command[0] == "fit":
            command += [
                "--backbone",
                siglip,
                "--set",
                "features.precision=float32",
                "--set",
                "validation.folds=1",
            ]
        result = CliRunner().invoke(app, command + ["--no-export"] * (command[0] in ("fit", "update")))
        assert result.exit_code == 0, result.exception
        if command[0] == "sort":
            # The user's part: each of three kinds of drawing goes to a class of its own.
            for row in answers_in(Path("sorted")):
                name = dict(zip("012", ["cat", "dog", "okapi"], strict=True)).get(
                    Path(row["original"]).parent.name
                )
                copy = Path("sorted", row["copy"])
                copy.rename(Path("sorted", name, "moved " + copy.name)) if name else copy.unlink()
    shutil.rmtree(pile)
    assert re.search(r"puppy +name, photos +\d", result.stdout)
    model = zslkeras.load("pets-3")
    assert {each["name"]: each["photos"] + each["test_photos"] for each in model.info()["classes"]} == {
        "cat": 6,
        "fox": 6,
        "puppy": 6,
        "tapir": 0,
    }
    assert repr(model).startswith("<zslkeras model names: 4 classes, 3 of them seen")
