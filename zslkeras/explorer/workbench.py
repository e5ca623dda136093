"""The workbench's state, and what changes it. TensorFlow is loaded in the background, after the page is up."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from zslkeras import api
from zslkeras.data.names import counted
from zslkeras.data.writing import write_csv
from zslkeras.explorer import saving
from zslkeras.explorer.answers import Answers, read
from zslkeras.explorer.jobs import Jobs
from zslkeras.explorer.pile import Photo, photos_in, store_photo, stored_photos
from zslkeras.explorer.teaching import Teacher, improvement
from zslkeras.explorer.work import NONE, Facts, Step, Work
from zslkeras.explorer.work_folder import WorkFolder
from zslkeras.opening import open_model
from zslkeras.serving.litert.converted import Converted
from zslkeras.storage.model_file import MODEL_FILE, ModelFile
from zslkeras.support.errors import InputError
from zslkeras.support.startup import load_tensorflow

if TYPE_CHECKING:
    from zslkeras.model import Model

OPENING, READING, UPDATING = "Opening the model", "Reading photos", "Updating the model"

_SECONDS_AHEAD, _SECONDS_BETWEEN_WRITES = 3, 20


class Workbench:
    """Its private methods that touch a model run on the thread of `jobs`."""

    def __init__(
        self, folder: WorkFolder, start: ModelFile | None, title: str, pile: Path | None, backbone: str | None
    ) -> None:
        self.folder, self.start, self.title, self._pile, self._backbone = folder, start, title, pile, backbone
        self.jobs, self._lock = Jobs(), threading.RLock()
        self._reading: Iterator[Answers] | None = None
        self._read_folder()

    def _read_folder(self) -> None:
        self.work = self.folder.read_work()
        self.answers = self.folder.read_answers(self.work.updates)
        found, self.notes = photos_in(self._pile, self.folder.path) if self._pile else ([], [])
        self.photos = {photo.id: photo for photo in (*found, *stored_photos(self.folder.photos))}
        self.teacher: Teacher | None = None
        self.model: Model | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self.start or self.work.names)

    @property
    def news(self) -> int:
        """How many changes the model has yet to learn."""
        return self.teacher.news(self.work.learnt, self.work.facts) if self.teacher else 0

    def ready(self) -> tuple[Teacher, Model]:
        if not (self.teacher and self.model):
            raise InputError("The model is not open yet. Try again in a moment.")
        return self.teacher, self.model

    def change(self, changed: Callable[[Work], Work]) -> Work:
        """Nothing counts until it is on disk."""
        with self._lock:
            self.folder.write(work := changed(self.work))
            self.work = work
        return work

    def open(self) -> None:
        if self.has_begun:
            self.jobs.start(OPENING, self._open)
        else:
            # It takes seconds, which can pass while the names are typed.
            self.jobs.prepare(load_tensorflow)

    def begin(self, names: list[str], about: str) -> None:
        if self.start or self.work.facts.classes or self.jobs.titles:
            raise InputError("This workbench has begun already. Reload the page.")
        self.jobs.failure = None
        self.change(lambda work: work.but(names=tuple(names), about=about))
        self.open()

    def start_over(self) -> None:
        def clear() -> None:
            with self._lock:
                self._reading = self.jobs.failure = None
                self.folder.clear()
                self._read_folder()

        self.jobs.wait_for(clear)
        self.open()

    def add_photo(self, name: str, contents: bytes) -> None:
        """It is read at the next `read_photos`."""
        photo = store_photo(self.folder.photos, name, contents)
        with self._lock:
            self.photos = self.photos | {photo.id: photo}

    def read_photos(self) -> None:
        self.jobs.start(READING, self._begin_reading)

    def label(self, labels: Mapping[str, str]) -> str:
        """Give photos, by their ids, these classes. Returns what was done, in words."""
        with self._lock:
            facts, answers = self.work.facts, self.answers.of
            known = {NONE, *facts.classes}
            if not labels or not all(key in answers and label in known for key, label in labels.items()):
                raise InputError("Those photos or classes have changed meanwhile. Choose again.")
            photos, (label, *others) = counted(len(labels), "photo"), set(labels.values())
            said = f"{photos} confirmed" if others else f"{photos} marked as “{facts.name_of(label)}”"
            step = Step(said=said, labels={answers[key].mark: label for key, label in labels.items()})
            self.change(lambda work: work.after(step))
        return said

    def update(self) -> None:
        self.ready()
        if UPDATING not in self.jobs.titles:
            self.jobs.failure = None
            self.jobs.start(UPDATING, self._update)

    def save(self, typed: str) -> Path:
        """What the model has yet to learn, it learns first."""
        self.ready()
        folder = saving.checked_folder(typed)
        if folder.resolve().is_relative_to(self.folder.path.resolve()):
            raise InputError("The workbench keeps its own files in that folder. Choose another.")
        self.jobs.wait_for(self._update)
        teacher, model = self.ready()
        self.jobs.wait_for(lambda: saving.save(model, folder))
        if teacher.can_update:
            self.jobs.prepare(lambda: model.prepare_if_quick(folder))
        return folder

    def write_labels(self, path: Path) -> None:
        """A manifest of the checked photos, as `--images` takes it."""
        facts, answers = self.work.facts, self.answers.of
        labels = {photo.path: facts.labels.get(answers[photo.id].mark, NONE) for photo in self._read(answers)}
        rows = [(file, facts.name_of(label)) for file, label in labels.items() if label != NONE]
        write_csv(path, ["path", "class"], rows)

    def _read(self, answers: Mapping[str, object]) -> list[Photo]:
        """The photos that have an answer, and are still there."""
        return [photo for key, photo in self.photos.items() if key in answers and photo.path.is_file()]

    def _open(self) -> None:
        first, work = self.folder.model(0), self.work
        if self.start:
            self._look_ahead(self.start)
            start = open_model(self.start)
        elif (first / MODEL_FILE).exists():
            start = api.load(first)
        else:
            options = {"about": work.about, "backbone": self._backbone, "export": False, "verbose": self.jobs}
            start = api.fit(names=work.names, out=first, **options)  # type: ignore[arg-type]
        teacher, latest = Teacher(start, self.title), self.folder.model(work.updates)
        if not work.learnt.classes:
            work = self.change(lambda work: work.begun(teacher.origin))
        if not work.updates:
            model = start
        elif (latest / MODEL_FILE).exists():
            model = api.load(latest)
        else:
            model = self._taught(teacher, work.learnt, work.updates)
        # Finding the backbone's place in the cache takes a second, which the first update should not wait for.
        start.predictor()
        self.teacher, self.model = teacher, model
        self.read_photos()

    def _look_ahead(self, file: ModelFile) -> None:
        """At the first opening, a converted model can name photos before TensorFlow has loaded."""
        if self.work.learnt.classes or not self.photos:
            return
        if not (converted := Converted.from_cache(file, file.manifest.provenance.precision)):
            return
        facts, deadline = Facts.of(file.manifest.classes.names), time.monotonic() + _SECONDS_AHEAD
        self.change(lambda work: work.but(facts=facts.but(labels=work.facts.labels)))
        for answers in read(converted.predictor(), facts, list(self.photos.values()), self.answers):
            self.answers = answers
            self.jobs.announce()
            if time.monotonic() > deadline and self._has_unread():
                break
        self.folder.write(self.answers)

    def _has_unread(self) -> bool:
        return bool(self.photos.keys() - self.answers.of.keys() - self.answers.unreadable.keys())

    def _begin_reading(self) -> None:
        if self.model and self._has_unread():
            self._reading = read(
                self.model.predictor(), self.work.learnt, list(self.photos.values()), self.answers
            )
            self._read_some(self._reading, time.monotonic())

    def _read_some(self, reading: Iterator[Answers], written: float) -> None:
        """A batch, so that other jobs get their turn."""
        if reading is not self._reading:
            return
        if (answers := next(reading, None)) is None or time.monotonic() > written + _SECONDS_BETWEEN_WRITES:
            self.folder.write(answers or self.answers)
            written = time.monotonic()
        if answers:
            self.answers = answers
            self.jobs.start(READING, lambda: self._read_some(reading, written))

    def _taught(self, teacher: Teacher, facts: Facts, updates: int) -> Model:
        self.folder.drop_model(updates)
        files = {self.answers.of[photo.id].mark: photo.path for photo in self._read(self.answers.of)}
        return teacher.taught(facts, files, self.folder.model(updates), self.jobs)

    def _update(self) -> None:
        (teacher, _), facts, before = self.ready(), self.work.facts, self.answers
        updates = self.work.updates + 1
        if not self.news:
            return
        model = self._taught(teacher, facts, updates)
        (answers,) = deque(
            read(model.predictor(), facts, self._read(before.of), Answers(updates=updates)), maxlen=1
        )
        answers = answers.but(unreadable=before.unreadable | answers.unreadable)
        is_refitted = teacher.can_update and model is not teacher.start
        gained = improvement(before, answers, facts, model.report if is_refitted else {})
        lessons = dict(teacher.lessons(facts).items() - teacher.origin.labels.items())
        gained = gained.but(missing=len(lessons.keys() - {each.mark for each in answers.of.values()}))
        with self._lock:
            self.change(lambda work: work.but(learnt=facts, updates=updates, improvement=gained))
            self.model, self.answers, self._reading = model, answers, None
        self.folder.write(answers)
        if updates > 1:
            self.folder.drop_model(updates - 1)
        self.read_photos()
