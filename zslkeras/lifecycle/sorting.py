"""Copying photos into a folder for each class."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, count
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from zslkeras.classifier import Classifier
from zslkeras.data.images import content_digest, is_hidden
from zslkeras.data.names import counted
from zslkeras.data.sources.sort_record import (
    ANSWERS_FILE,
    ASIDE,
    RECORD_FILE,
    UNKNOWN,
    UNSURE,
    Placement,
    SortRecord,
)
from zslkeras.data.task import Task
from zslkeras.data.writing import check_output, write_csv
from zslkeras.evaluation.prediction import Prediction, ranked
from zslkeras.extraction.feature_rows import Batch
from zslkeras.lifecycle.review import most_telling
from zslkeras.lifecycle.updating import FEW_PHOTOS
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.progress import Forecast, Progress
from zslkeras.support.sampling import evenly_spaced

_PHOTOS_A_PASS = 512
_MOST_EMPTY_FOLDERS = 1000
_MOST_COMPARED, _MOST_ASKED = 2000, 200
_HEADER = ["copy", "answer", "best_class", "probability", "runner_up", "original"]


@dataclass(frozen=True)
class Sorted:
    folder: Path
    photos: dict[str, int]
    """How many this run and earlier ones put in each folder."""
    copied: int
    """By this run."""
    problems: list[str]
    """One for each file that could not be read."""


def sort(model: Classifier, files: Sequence[Path], to: Path, sure: float, progress: Progress) -> Sorted:
    if not 0 <= sure <= 1:
        raise InputError(f"--sure is a probability, from 0 to 1. Received: {sure}.")
    _check_folder(to)
    # The folder may lie inside the pile.
    inside = to.resolve()
    files = [
        file for file in dict.fromkeys(map(Path.absolute, files)) if not file.resolve().is_relative_to(inside)
    ]
    if not files:
        raise InputError(f"These photos lie in {to} itself. Give --to another folder.")
    try:
        to.mkdir(parents=True, exist_ok=True)
        with FileLock(to / ".lock", timeout=0):
            return _sort(model, files, to, sure, progress)
    except Timeout:
        raise InputError(
            f"Another zslkeras is sorting into {to}. Wait for it, or give --to another folder."
        ) from None
    except OSError as error:
        raise ZslError(
            f"Cannot write to {to}: {error.strerror}. Once that is put right, the same command resumes."
        ) from error


def _check_folder(to: Path) -> None:
    if to.is_file() or (
        to.is_dir()
        and not (to / RECORD_FILE).exists()
        and not all(is_hidden(each.name) for each in to.iterdir())
    ):
        raise InputError(f"{to} holds things that `sort` did not put there. Give --to a new or empty folder.")
    check_output(to / ANSWERS_FILE, "zslkeras sort", _holds_answers)


def _holds_answers(file: Path) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        return text.readline(1000).rstrip().split(",") == _HEADER


def _sort(model: Classifier, files: Sequence[Path], to: Path, sure: float, progress: Progress) -> Sorted:
    record = SortRecord.read(to) or SortRecord(to / RECORD_FILE)
    folder_of, done = record.folders_for(model.classes.names), len(record.placements)
    # Empty ones too, for photos to be dragged into.
    for folder in (*ASIDE, *(folder_of.values() if len(folder_of) <= _MOST_EMPTY_FOLDERS else ())):
        (to / folder).mkdir(exist_ok=True)
    placed, problems, waiting = {(each.photo, each.digest) for each in record.placements}, [], {}
    for file in files:
        try:
            if (str(file), digest := content_digest(file).hex()) not in placed:
                waiting[file] = digest
        except InputError as error:
            problems.append(str(error))
    if len(waiting) + len(problems) < len(files):
        progress.note(
            f"{counted(len(files) - len(waiting) - len(problems), 'photo')} had been sorted before."
        )

    taken = {(each.folder, each.file.casefold()) for each in record.placements}
    forecast = Forecast(progress, f"Sorting {counted(len(waiting), 'photo')}", len(waiting))
    for file, prediction in _predictions(model, list(waiting), progress):
        forecast.advance(1)
        if prediction.error:
            problems.append(prediction.error)
            continue
        (answer, runner_up), (first, second) = prediction.classes, prediction.probabilities
        folder = UNKNOWN if prediction.unknown else UNSURE if first < sure else folder_of[answer]
        name = _copy(file, to / folder, waiting[file], taken)
        record.add(
            Placement(str(file), waiting[file], folder, name, answer, first, runner_up, first - second)
        )
    write_csv(to / ANSWERS_FILE, _HEADER, map(_row, _worth_a_look(model, record.placements)))
    photos = Counter(each.folder for each in record.placements)
    return Sorted(to, dict(photos.most_common()), len(record.placements) - done, problems)


def _predictions(
    model: Classifier, files: Sequence[Path], progress: Progress
) -> Iterator[tuple[Path, Prediction]]:
    for part in batched(files, _PHOTOS_A_PASS, strict=False):
        predictions = None
        # Many go through the cache, where an update will find them. That takes only readable ones.
        if len(files) > FEW_PHOTOS:
            with suppress(InputError):
                outputs = _through_cache(model, part, progress)
                predictions = list(ranked(outputs, model.classes.names, np.arange(len(model.classes)), 2))
        precision = model.provenance.precision if len(files) > FEW_PHOTOS else "float32"
        yield from zip(
            part, predictions or model.iterate_predictions(part, 2, precision=precision), strict=True
        )


def _through_cache(model: Classifier, files: Sequence[Path], progress: Progress) -> Batch:
    """The network's outputs, and the "pooled" features."""
    rows, network = np.arange(len(files)), model.network
    features = model.features_of(Task("", model.classes, 0 * rows, rows[:0], rows, files), rows, progress)
    return features.only({"pooled", *network.reads}).gathered(
        lambda batch: network.classify(batch) | {"pooled": batch["pooled"]}
    )


def _copy(file: Path, folder: Path, digest: str, taken: set[tuple[str, str]]) -> str:
    """Returns the copy's name: the file's own if that is free. It appears whole, and replaces nothing."""
    folder.mkdir(exist_ok=True)
    for number in count(1):
        name = file.name if number == 1 else f"{file.stem[:100]} ({number}){file.suffix}"
        if (folder.name, name.casefold()) in taken:
            continue
        if not os.path.lexists(target := folder / name):
            (partial := folder.parent / ".partial").unlink(missing_ok=True)
            shutil.copy2(file, partial)
            partial.rename(target)
        # A run may have been stopped between making this copy and recording it.
        elif not (target.is_file() and content_digest(target).hex() == digest):
            continue
        taken.add((folder.name, name.casefold()))
        return name
    raise AssertionError("The numbers never run out.")


def _worth_a_look(model: Classifier, placements: Sequence[Placement]) -> list[Placement]:
    """The most telling photos, then the closest calls. Unknown pictures come last."""
    by_doubt = sorted(placements, key=lambda each: (each.folder == UNKNOWN, each.lead))
    known = np.flatnonzero([each.folder != UNKNOWN and Path(each.photo).is_file() for each in by_doubt])
    first: list[int] = []
    if len(sample := evenly_spaced(known, _MOST_COMPARED)) > FEW_PHOTOS:
        with suppress(InputError):
            outputs = _through_cache(model, [Path(by_doubt[row].photo) for row in sample], Progress())
            first = sample[most_telling(outputs["pooled"], outputs["probabilities"], _MOST_ASKED)].tolist()
    return [by_doubt[row] for row in dict.fromkeys([*first, *range(len(by_doubt))])]


def _row(each: Placement) -> list[object]:
    answer = {UNKNOWN: "(unknown)", UNSURE: "(unsure)"}.get(each.folder, each.answer)
    return [
        f"{each.folder}/{each.file}",
        answer,
        each.answer,
        round(each.probability, 6),
        each.runner_up,
        each.photo,
    ]
