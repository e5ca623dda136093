"""The list of classes, and adding, editing and removing one."""

import uuid
from collections import Counter
from typing import TYPE_CHECKING, Any

from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.names import match_name
from zslkeras.explorer.form import Entries, FieldError, checked_name
from zslkeras.explorer.work import Entry, Facts, Step
from zslkeras.explorer.workbench import Workbench
from zslkeras.support.errors import InputError

if TYPE_CHECKING:
    from zslkeras.model import Model

DRAFT, _UNNAMED = "draft", "new class"


def listing(bench: Workbench) -> list[dict[str, Any]]:
    """By name: what the model knows each class by, how well it names it, and what it has yet to learn."""
    (teacher, model), work = bench.ready(), bench.work
    known = {each["name"]: each for each in model.info()["classes"]}
    lessons = teacher.lessons(work.facts).items() - teacher.lessons(work.learnt).items()
    waiting, rows = Counter(label for _, label in lessons), []
    for key, entry in work.facts.classes.items():
        learnt = work.learnt.classes.get(key)
        fresh = {"seen": False, "row": bool(entry.cells), "photos": 0, "test_photos": 0, "accuracy": None}
        own = {"id": key, "name": entry.name, "is_changed": entry != learnt, "waiting": waiting[key]}
        rows.append(known.get(learnt.name if learnt else "", fresh) | own)
    return sorted(rows, key=lambda row: row["name"].casefold())


def is_describable(bench: Workbench, key: str) -> bool:
    """A class that photos taught to a model which cannot be updated can only be renamed."""
    teacher, _ = bench.ready()
    return teacher.can_update or key not in teacher.origin.classes or not teacher.start.seen[int(key)]


def entry_of(bench: Workbench, key: str) -> Entry:
    if key not in bench.work.facts.classes:
        raise InputError("That class has been removed meanwhile.")
    return bench.work.facts.classes[key]


def draft(bench: Workbench, entries: Entries) -> Entry | None:
    """The class that a form describes so far, if any."""
    name = "".join(entries.get("name", ())).strip()
    others = (value.strip() for field, values in entries.items() if field != "name" for value in values)
    if not (any(others) or (name and bench.ready()[0].reads_names)):
        return None
    return _described(bench, {**entries, "name": [name or _UNNAMED]}, None)


def keep(bench: Workbench, entries: Entries, key: str | None) -> tuple[str, str]:
    """Add a class, or change the one with this id. Returns its id, and what was done in words."""
    entry, old = _described(bench, entries, key), entry_of(bench, key) if key else None
    key = key or uuid.uuid4().hex
    if entry == old:
        return key, "Nothing was changed"
    did = "Added" if not old else "Changed" if entry.name == old.name else f"Renamed “{old.name}” to"
    step = Step(said=f"{did} “{entry.name}”", classes={key: entry})
    # Whatever the model would refuse is refused now, while the form is still open.
    bench.jobs.wait_for(lambda: preview(bench, step.applied(bench.work.facts)[0]))
    bench.change(lambda work: work.after(step))
    return key, step.said


def remove(bench: Workbench, key: str) -> str:
    (teacher, _), entry, facts = bench.ready(), entry_of(bench, key), bench.work.facts
    if len(facts.classes) <= 2:
        raise InputError("A model needs two classes or more. Add another before you remove this one.")
    seen = [row["id"] for row in listing(bench) if row["seen"] or row["waiting"]]
    if key in seen and len(seen) <= FEWEST_SEEN_CLASSES and not teacher.reads_names:
        raise InputError(f"This model needs photos of {FEWEST_SEEN_CLASSES} classes or more.")

    said = f"Removed “{entry.name}”"
    bench.change(
        lambda work: work.after(
            Step(
                said=said,
                classes={key: None},
                labels={mark: None for mark, label in work.facts.labels.items() if label == key},
            )
        )
    )
    return said


def preview(bench: Workbench, facts: Facts) -> Model:
    """The model with the classes of `facts`, ahead of an update. Call it on the thread of the jobs."""
    from zslkeras.explorer.patching import patched

    teacher, model = bench.ready()
    return patched(model, bench.work.learnt, facts, teacher.row, {})


def _described(bench: Workbench, entries: Entries, key: str | None) -> Entry:
    (teacher, _), classes = bench.ready(), bench.work.facts.classes
    taken = [entry.name for other, entry in classes.items() if other != key]
    name = checked_name("".join(entries.get("name", ())), taken)
    if key:
        old = entry_of(bench, key)
        edits = (
            teacher.form.read(entries, teacher.cells(key, old), True) if is_describable(bench, key) else {}
        )
        entry = Entry(name=name, cells=old.cells | edits)
        cells = teacher.cells(key, entry)
    else:
        like, start = "".join(entries.get("like", ())).strip(), {}
        if like:
            found = [other for other, each in classes.items() if match_name(each.name) == match_name(like)]
            if not found:
                raise FieldError("like", f"There is no class “{like}” to start from. Pick one from the list.")
            start = teacher.cells(found[0], classes[found[0]])
        edits = teacher.form.read(entries, start, False)
        if like and not (edits or teacher.reads_names):
            raise InputError(f"Now say how the new class differs from {like}.")
        cells = {title: cell for title, cell in (start | edits).items() if cell}
        entry = Entry(name=name, cells=cells)
    if not (teacher.reads_names or any(cells.values())) and (teacher.form.columns or not key):
        raise InputError("This model cannot go by a name alone. Say something of what the class looks like.")
    return entry
