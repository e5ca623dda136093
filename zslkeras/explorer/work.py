"""What the user has told the workbench, and the steps by which it can be taken back."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict

from zslkeras.data.task import Row
from zslkeras.support.errors import InputError

NONE = "none"
"""The label of a photo that is of no class."""

_MOST_STEPS = 200


class Record(BaseModel):
    """It never changes, so any thread may read it."""

    model_config = ConfigDict(frozen=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Entry(Record):
    name: str
    cells: Row = {}
    """Those that the starting model lacks, or has otherwise. An empty one is unknown."""


class Facts(Record):
    classes: dict[str, Entry] = {}
    """By an id that outlasts renaming. The starting model's classes have their positions."""
    labels: dict[str, str] = {}
    """A class's id, or NONE, by the mark of the photo's contents. So a file may be moved or renamed."""

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        return cls(classes={str(index): Entry(name=name) for index, name in enumerate(names)})

    def name_of(self, label: str) -> str:
        return "None of these" if label == NONE else self.classes[label].name


class Step(Record):
    """None takes a class or a label away."""

    said: str
    classes: dict[str, Entry | None] = {}
    labels: dict[str, str | None] = {}

    def applied(self, facts: Facts) -> tuple[Facts, Step]:
        """Also returns the step that leads back."""
        back = self.but(
            classes={key: facts.classes.get(key) for key in self.classes},
            labels={key: facts.labels.get(key) for key in self.labels},
        )
        return facts.but(
            classes=_merged(facts.classes, self.classes), labels=_merged(facts.labels, self.labels)
        ), back


def _merged[Value](old: Mapping[str, Value], new: Mapping[str, Value | None]) -> dict[str, Value]:
    return {key: value for key, value in {**old, **new}.items() if value is not None}


class Improvement(Record):
    """What an update did. Each pair is the figure before it and after."""

    test_photos: int = 0
    accuracy: tuple[float, float] | None = None
    """Of the starting model and the new one, on checked photos that neither learnt from."""
    estimate: tuple[float, float] | None = None
    """Validation H by name alone, and with the photos."""
    checked: int
    agreed: tuple[int, int]
    unsure: tuple[int, int]
    moved: int
    gains: dict[str, int]
    """The classes that won most of their checked photos back."""
    missing: int = 0
    """Checked photos that were not at hand to be learnt from."""


class Work(Record):
    names: tuple[str, ...] = ()
    """Those that were typed, if there was no model to start from."""
    about: str = ""
    facts: Facts = Facts()
    undoable: tuple[Step, ...] = ()
    redoable: tuple[Step, ...] = ()
    learnt: Facts = Facts()
    """The facts that the model was last updated with."""
    updates: int = 0
    improvement: Improvement | None = None

    def begun(self, origin: Facts) -> Self:
        """With the starting model's facts. Photos may have been checked while it was being opened."""
        return self.but(facts=origin.but(labels=origin.labels | self.facts.labels), learnt=origin)

    def after(self, step: Step) -> Self:
        facts, back = step.applied(self.facts)
        return self.but(facts=facts, undoable=(*self.undoable, back)[-_MOST_STEPS:], redoable=())

    def undone(self) -> Self:
        if not self.undoable:
            raise InputError("There is nothing to undo.")
        facts, back = self.undoable[-1].applied(self.facts)
        return self.but(facts=facts, undoable=self.undoable[:-1], redoable=(*self.redoable, back))

    def redone(self) -> Self:
        if not self.redoable:
            raise InputError("There is nothing to redo.")
        return self.after(self.redoable[-1]).but(redoable=self.redoable[:-1])
