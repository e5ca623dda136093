"""Copying photos into a folder for each class. This needs no TensorFlow."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from zslkeras.data.images import fresh_digest, is_hidden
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
from zslkeras.data.writing import check_csv_path, write_csv
from zslkeras.evaluation.prediction import Prediction, ranked
from zslkeras.extraction.streams import threads_at_hand
from zslkeras.lifecycle.ledger import Ledger
from zslkeras.lifecycle.review import most_telling
from zslkeras.predictor import Predictor
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.files import remove_partials
from zslkeras.support.progress import Forecast, Progress

_LEAST_A_PASS, _PHOTOS_A_THREAD = 512, 128
# An update finds these in the cache. Millions would fill the disk.
_MOST_CACHED = 20_000
_MOST_EMPTY_FOLDERS = 1000
_FEWEST_COMPARED, _MOST_COMPARED, _MOST_ASKED = 49, 2000, 200
_HEADER = ["copy", "answer", "best_class", "probability", "runner_up", "original"]

type _Photo = tuple[Path, str]
"""A file and its digest."""


@dataclass(frozen=True)
class Sorted:
    folder: Path
    photos: dict[str, int]
    """How many this run and earlier ones put in each folder."""
    copied: int
    """By this run."""
    problems: list[str]
    """One for each file that could not be read."""


def check_sort(to: Path, sure: float) -> None:
    if not 0 <= sure <= 1:
        raise InputError(f"--sure is a probability, from 0 to 1. Received: {sure}.")
    if to.is_file() or (
        to.is_dir()
        and not (to / RECORD_FILE).exists()
        and not all(is_hidden(each.name) for each in to.iterdir())
    ):
        raise InputError(f"{to} holds things that `sort` did not put there. Give --to a new or empty folder.")
    check_csv_path(to / ANSWERS_FILE, "zslkeras sort", lambda titles: titles == _HEADER)


def sort(predictor: Predictor, files: Iterable[Path], to: Path, sure: float, progress: Progress) -> Sorted:
    check_sort(to, sure)
    # The folder may lie inside the pile.
    inside = to.resolve()
    outside = (file.absolute() for file in files if not file.resolve().is_relative_to(inside))
    if (first := next(outside, None)) is None:
        raise InputError(f"These photos lie in {to} itself. Give --to another folder.")
    try:
        to.mkdir(parents=True, exist_ok=True)
        with FileLock(to / ".lock", timeout=0):
            record = SortRecord.read(to) or SortRecord(to / RECORD_FILE)
            with closing(Ledger(record.placements())) as ledger:
                return _Sort(predictor, to, record, ledger).run(chain([first], outside), sure, progress)
    except Timeout:
        raise InputError(
            f"Another zslkeras is sorting into {to}. Wait for it, or give --to another folder."
        ) from None
    except (OSError, sqlite3.OperationalError) as error:
        place = f"{to}: {error.strerror}" if isinstance(error, OSError) else f"the temporary folder: {error}"
        raise ZslError(
            f"Cannot write to {place}. Once that is put right, the same command resumes."
        ) from error


@dataclass(eq=False)
class _Sort:
    predictor: Predictor
    to: Path
    record: SortRecord
    ledger: Ledger
    sample: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """The pooled features and probabilities of the known photos with the lowest digests, which is a fair draw."""

    def run(self, files: Iterable[Path], sure: float, progress: Progress) -> Sorted:
        folder_of, problems, copied = self.record.folders_for(self.predictor.names), [], 0
        remove_partials(self.to / ANSWERS_FILE)
        # Empty ones too, for photos to be dragged into.
        for folder in (*ASIDE, *(folder_of.values() if len(folder_of) <= _MOST_EMPTY_FOLDERS else ())):
            (self.to / folder).mkdir(exist_ok=True)
        for file in files:
            try:
                self.ledger.give(file, fresh_digest(file).hex())
            except InputError as error:
                problems.append(str(error))
        if before := self.ledger.count(waiting=False):
            progress.note(f"{counted(before, 'photo')} had been sorted before.")

        for (file, digest), prediction in self._predictions(progress):
            if prediction.error:
                problems.append(prediction.error)
                continue
            (answer, runner_up), (first, second) = prediction.classes, prediction.probabilities
            folder = UNKNOWN if prediction.unknown else UNSURE if first < sure else folder_of[answer]
            name = self._copy(file, folder, digest)
            placement = Placement(str(file), digest, folder, name, answer, first, runner_up, first - second)
            self.record.add(placement)
            self.ledger.add(placement)
            copied += 1
        telling = dict.fromkeys(self._most_telling())
        rest = (each for each in self.ledger.by_doubt() if each not in telling)
        write_csv(self.to / ANSWERS_FILE, _HEADER, map(_row, chain(telling, rest)))
        return Sorted(self.to, self.ledger.photos_by_folder(), copied, problems)

    def _predictions(self, progress: Progress) -> Iterator[tuple[_Photo, Prediction]]:
        """Of the waiting photos, in their order, which decides the numbers of copies that share a name."""
        total, done = self.ledger.count(waiting=True), 0
        forecast = Forecast(progress, job := f"Sorting {counted(total, 'photo')}", total)
        with progress.steps(job, total) as advance:
            waiting = self.ledger.waiting()
            while photos := list(islice(waiting, max(_LEAST_A_PASS, _PHOTOS_A_THREAD * threads_at_hand()))):
                answers = {}
                for index, prediction in self._named(photos, keep=done < _MOST_CACHED):
                    answers[index] = prediction
                    advance(1)
                    forecast.advance(1)
                    if len(self.sample) > _MOST_COMPARED + _LEAST_A_PASS:
                        self.sample = {
                            each: self.sample[each] for each in sorted(self.sample)[:_MOST_COMPARED]
                        }
                yield from ((photo, answers[index]) for index, photo in enumerate(photos))
                done += len(photos)

    def _named(self, photos: Sequence[_Photo], keep: bool) -> Iterator[tuple[int, Prediction]]:
        """In any order. Known photos join the sample."""
        predictor, problems = self.predictor, dict[int, str]()
        files, digests = [file for file, _ in photos], [bytes.fromhex(digest) for _, digest in photos]
        for indices, features in predictor.features(files, digests, problems, keep):
            outputs = predictor.head(features)
            for row in np.flatnonzero(~outputs["unknown"]):
                point = outputs["pooled"][row].copy(), outputs["probabilities"][row].copy()
                self.sample[photos[indices[row]][1]] = point
            answers = ranked(outputs, predictor.names, np.arange(len(predictor.names)), 2)
            yield from zip(indices.tolist(), answers, strict=True)
        yield from ((index, Prediction(None, error=problem)) for index, problem in problems.items())

    def _copy(self, file: Path, folder: str, digest: str) -> str:
        """Returns the copy's name: the file's own if that is free. It appears whole, and replaces nothing."""
        (self.to / folder).mkdir(exist_ok=True)
        while True:
            number = self.ledger.next_number(folder, file.name)
            name = file.name if number == 1 else f"{file.stem[:100]} ({number}){file.suffix}"
            if self.ledger.is_taken(folder, name):
                continue
            if not os.path.lexists(target := self.to / folder / name):
                (partial := self.to / ".partial").unlink(missing_ok=True)
                shutil.copy2(file, partial)
                partial.rename(target)
                return name
            # A run may have been stopped between making this copy and recording it.
            if target.is_file() and fresh_digest(target).hex() == digest:
                return name

    def _most_telling(self) -> list[Placement]:
        """Only photos that an earlier run placed are named again for this, and mostly from the cache."""
        at_hand = (each for each in self.ledger.known_by_digest() if Path(each.photo).is_file())
        compared = sorted(islice(at_hand, _MOST_COMPARED), key=lambda each: each.lead)
        if len(compared) < _FEWEST_COMPARED:
            return []
        earlier = [(Path(each.photo), each.digest) for each in compared if each.digest not in self.sample]
        list(self._named(earlier, keep=True))
        if not (compared := [each for each in compared if each.digest in self.sample]):
            return []
        pooled, probabilities = map(
            np.stack, zip(*(self.sample[each.digest] for each in compared), strict=True)
        )
        return [compared[index] for index in most_telling(pooled, probabilities, _MOST_ASKED)]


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
