"""From the starting model and the user's facts to a new model.

Each update starts afresh from the same model, so whatever was undone is also unlearnt.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zslkeras.data.limits import SURE
from zslkeras.data.tables.cells import number_list
from zslkeras.data.tables.encoding import stored_encoding
from zslkeras.data.task import Row
from zslkeras.explorer.answers import Answers
from zslkeras.explorer.form import ClassForm
from zslkeras.explorer.work import NONE, Entry, Facts, Improvement
from zslkeras.support.progress import Progress
from zslkeras.support.sampling import evenly_spaced

if TYPE_CHECKING:
    from zslkeras.model import Model

_MOST_UNLABELLED = 2000
_GAINS_NAMED = 3


class Teacher:
    """Attributes:
    origin: the facts that the starting model stands for. Its labels are of the photos that it remembers.
    """

    def __init__(self, start: Model, title: str) -> None:
        self.start, self.form, self._title = start, ClassForm(start.classes), title
        self.can_update = start.info()["can_update"]
        self.reads_names = start.provenance.prompts is not None
        self.takes_classes = self.reads_names or bool(self.form.columns)
        memory = start.memory if self.can_update else None
        remembered = zip(memory.marks, memory.labels, memory.is_guess, strict=True) if memory else ()
        self.origin = Facts.of(start.classes.names).but(
            labels={mark.tobytes().hex(): str(label) for mark, label, is_guess in remembered if not is_guess},
        )

    def cells(self, key: str, entry: Entry) -> Row:
        return (self.form.cells_of(int(key)) if key in self.origin.classes else {}) | entry.cells

    def lessons(self, facts: Facts) -> dict[str, str]:
        """The labels that it can learn from. A model that cannot be updated takes photos of new classes only."""
        return {
            mark: label
            for mark, label in facts.labels.items()
            if label != NONE and (self.can_update or label not in self.origin.classes)
        }

    def news(self, old: Facts, new: Facts) -> int:
        """How many classes and labels differ."""
        labels = self.lessons(old).items() ^ self.lessons(new).items()
        classes = (old.classes.get(key) != new.classes.get(key) for key in old.classes | new.classes)
        return len(dict(labels)) + sum(classes)

    def taught(self, facts: Facts, files: Mapping[str, Path], out: Path, progress: Progress) -> Model:
        """`files` are the pile's photos, by their marks."""
        from zslkeras.explorer.patching import patched

        lessons = {mark: label for mark, label in self.lessons(facts).items() if mark in files}
        if not self.can_update:
            photos = {files[mark]: facts.name_of(label) for mark, label in lessons.items()}
            return patched(self.start, self.origin, facts, self.row, photos)
        lessons = dict(sorted(lessons.items() - self.origin.labels.items()))
        changes = self._class_changes(facts)
        # A model cannot be told that a photo is of no class, only made to forget it.
        forgotten = {mark for mark in self.origin.labels if facts.labels.get(mark) == NONE}
        unlabelled = np.array(
            [path for mark, path in sorted(files.items()) if mark not in facts.labels], object
        )
        has_pile = self.reads_names and len(unlabelled)
        if not (lessons or changes or (forgotten and has_pile)):
            return self.start
        if has_pile:
            changes["unlabelled"] = evenly_spaced(unlabelled, _MOST_UNLABELLED).tolist()
        if lessons:
            changes |= {
                "images": [*map(files.get, lessons)],
                "labels": [*map(facts.name_of, lessons.values())],
            }
        return self._pupil(forgotten).update(**changes, out=out, export=False, verbose=progress)

    def row(self, model: Model, key: str, entry: Entry) -> Row:
        """As `model.add_classes` takes it. An update may have left some columns out."""
        encoding = stored_encoding(model.classes.encoding)
        known = {column.name for column in (*encoding.columns, *encoding.word_columns)}
        cells = {title: cell for title, cell in self.cells(key, entry).items() if title in known}
        return cells | {"class": entry.name}

    def _class_changes(self, facts: Facts) -> dict[str, Any]:
        """As arguments of `update`."""
        old, new = self.origin.classes, facts.classes
        changes = {
            "remove": [entry.name for key, entry in old.items() if key not in new],
            "rename": {
                old[key].name: new[key].name for key in old if key in new and old[key].name != new[key].name
            },
            "names": [entry.name for key, entry in new.items() if key not in old],
            "classes": [self._written(entry) for entry in new.values() if entry.cells],
        }
        return {name: change for name, change in changes.items() if change}

    def _written(self, entry: Entry) -> dict[str, object]:
        """As a row of the table that the model was fitted on, where an embedding may take many columns."""
        cells: dict[str, object] = {title: cell or "?" for title, cell in entry.cells.items()}
        for column in self.form.columns:
            if column.parts and column.name in cells:
                values: Sequence[object] = number_list(str(cells.pop(column.name))) or ["?"] * column.size
                cells |= zip(column.parts, values, strict=True)
        return cells | {"class": entry.name}

    def _pupil(self, forgotten: set[str]) -> Model:
        start, made, memory = self.start, self.start.provenance, self.start.memory
        assert memory is not None
        # Were a second backbone to join in, the whole pile would have to be read again.
        settings = made.settings | {"fusion": made.settings["fusion"] | {"partner": ""}}
        report = made.report | {"dataset": made.report["dataset"] | {"name": self._title}}
        kept = np.array([mark.tobytes().hex() not in forgotten for mark in memory.marks], bool)
        provenance = made.model_copy(update={"settings": settings, "report": report})
        return type(start)(start.network, start.classes, provenance, memory.take(kept))


def improvement(before: Answers, after: Answers, facts: Facts, report: Mapping[str, Any]) -> Improvement:
    """`report` is the new model's, if it was fitted anew."""
    keys = [key for key in after.of if key in before.of]
    labels = [facts.labels.get(after.of[key].mark) for key in keys]
    then, now = ([answers.of[key].among(facts.classes) for key in keys] for answers in (before, after))

    def agreed(guesses: Sequence[tuple[str, float | None]]) -> Counter[str]:
        return Counter(guess for (guess, _), label in zip(guesses, labels, strict=True) if guess == label)

    def unsure(guesses: Sequence[tuple[str, float | None]]) -> int:
        return sum(
            not label and p is not None and p < SURE for (_, p), label in zip(guesses, labels, strict=True)
        )

    gains = (agreed(now) - agreed(then)).most_common(_GAINS_NAMED)
    result = Improvement(
        checked=sum(map(bool, labels)),
        agreed=(agreed(then).total(), agreed(now).total()),
        unsure=(unsure(then), unsure(now)),
        moved=sum(not label and a[0] != b[0] for a, b, label in zip(then, now, labels, strict=True)),
        gains={facts.name_of(label): gain for label, gain in gains},
    )
    update, evidence = report.get("update", {}), report.get("evidence", {})
    if update.get("test_photos"):
        result = result.but(test_photos=update["test_photos"], accuracy=(update["before"], update["after"]))
    if evidence.get("names") is not None and (h := evidence["unlabelled"] or evidence["photos"]) is not None:
        result = result.but(estimate=(evidence["names"], h))
    return result
