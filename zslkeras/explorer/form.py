"""The form that describes a class, made from the columns of the model's table."""

from collections.abc import Mapping, Sequence

from zslkeras.data.names import match_name
from zslkeras.data.prompts import LONGEST_NAME
from zslkeras.data.sources.labelled import look_up
from zslkeras.data.tables.cells import YES_NO, categories_in, cell_text, is_unknown, readings
from zslkeras.data.tables.encoding import Column, Encoding
from zslkeras.data.tables.reading import encode_rows
from zslkeras.data.task import ClassTable, Row
from zslkeras.explain.attributes import attributes_of
from zslkeras.support.errors import InputError

type Entries = Mapping[str, Sequence[str]]
"""The values of a form's controls, by their names."""

# Beyond this, a control for each column would be too many to fill in.
_MOST_CONTROLS = 16


class FieldError(InputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class ClassForm:
    def __init__(self, classes: ClassTable) -> None:
        self._classes = classes
        self._attributes = attributes_of(classes) if classes.encoding else []
        self.columns = [attribute.column for attribute in self._attributes]
        named = [attribute.column for attribute in self._attributes if attribute.is_named]
        listed = named if len(named) > _MOST_CONTROLS else []
        self.fields = {
            f"field-{index}": attribute.column
            for index, attribute in enumerate(self._attributes)
            if not (listed and attribute.is_named)
        }
        self.traits = {
            label: (column, category)
            for column in listed
            for label, category in zip(column.labels, column.categories or [""], strict=True)
        }

    def cells_of(self, index: int) -> Row:
        """A class of the model: as it was written or, failing that, read back from its vector."""
        written, vector = (
            self._classes.rows[index] if self._classes.rows else {},
            self._classes.vectors[index],
        )
        return {
            a.column.name: written[a.column.name] if a.column.name in written else cell_text(a.cell(vector))
            for a in self._attributes
        }

    def entries(self, cells: Row) -> dict[str, list[str]]:
        """What the controls show for a class with these cells."""
        return {key: _shown(column, cells.get(column.name, "")) for key, column in self.fields.items()}

    def read(self, entries: Entries, start: Row, is_edit: bool) -> Row:
        """The cells that differ from `start`. In an edit, a control that was emptied makes its cell unknown."""
        shown, cells = self.entries(start if is_edit else {}), {}
        for key, column in self.fields.items():
            values = [" ".join(value.split()) for value in entries.get(key, ()) if value.strip()]
            if values != shown[key]:
                cells[column.name] = _checked(key, column, _with_unit(column, cell_text(values)))
        has, lacks = (
            [label for label in entries.get(side, ()) if label in self.traits] for side in ("has", "lacks")
        )
        if both := set(has) & set(lacks):
            raise FieldError("lacks", f"“{both.pop()}” is under both Has and Lacks. Untick one.")
        for label in (*lacks, *has):
            column, category = self.traits[label]
            if category:
                cells[column.name] = cell_text(_categories(column, start.get(column.name, ""), has, lacks))
            elif column.kind == "yes/no":
                cells[column.name] = "yes" if label in has else "no"
            else:
                cells[column.name] = _with_unit(
                    column, cell_text(column.high if label in has else column.low)
                )
        return cells


def checked_name(typed: str, taken: Sequence[str]) -> str:
    name = " ".join(typed.split())
    if not match_name(name):
        raise FieldError("name", "Give the class a name.")
    if len(name) > LONGEST_NAME:
        raise FieldError("name", f"The name “{name[:30]}…” is too long. Use up to {LONGEST_NAME} letters.")
    # As an update would match it, for which "cardinal" is "017.Cardinal".
    if (twin := look_up([name], taken)[name]) is not None:
        raise FieldError("name", f"There is already a class called “{taken[twin]}”. Choose another name.")
    return name


def typed_names(text: str) -> list[str]:
    """One on each line or, on a single line, between commas. A repeat counts once."""
    lines = [line for line in text.splitlines() if line.strip()]
    parts = lines if len(lines) > 1 else text.split(",")
    names = {match_name(part): checked_name(part, ()) for part in reversed(parts) if match_name(part)}
    if len(names) < 2:
        raise FieldError("names", "Type two names or more, each on a line of its own.")
    return sorted(names.values())


def choices(column: Column) -> list[str]:
    return [*column.categories, *column.unlearnt]


def hint(column: Column) -> str:
    return {
        "number": f"a number; the other classes have {column.low or 0:g} to {column.high or 0:g} {column.unit}",
        "embedding": f"{column.size:,} numbers, as in [0.1, 0.2, …]",
        "text": "what it looks like, in the style of the other classes’ descriptions",
    }.get(column.kind, "one of the choices").strip()


def _shown(column: Column, cell: str) -> list[str]:
    if is_unknown(cell):
        return []
    if column.kind == "category":
        named = categories_in(cell, dict.fromkeys(choices(column), 0))
        return [category for category in choices(column) if category in named]
    if column.kind == "yes/no":
        return {1.0: ["yes"], 0.0: ["no"]}.get(YES_NO.get(cell.lower(), -1), [])
    return [" ".join(cell.split())]


def _with_unit(column: Column, cell: str) -> str:
    """A column has its unit in every cell or in none."""
    is_bare = column.kind == "number" and readings(cell)[0] and not readings(cell)[1]
    return f"{cell} {column.unit}".strip() if is_bare else cell


def _checked(key: str, column: Column, cell: str) -> str:
    if column.kind != "text":
        try:
            encode_rows([{"class": "x", column.name: cell}], Encoding(columns=[column], words=True).to_json())
        except InputError as error:
            raise FieldError(
                key, f"“{cell[:40]}” will not do for {column.name}. Write {hint(column)}."
            ) from error
    return cell


def _categories(column: Column, inherited: str, has: Sequence[str], lacks: Sequence[str]) -> list[str]:
    labels = dict(zip(column.categories, column.labels, strict=True))
    allowed = [category for category, label in labels.items() if label not in lacks]
    chosen = [category for category, label in labels.items() if label in has]
    return chosen or [category for category in _shown(column, inherited) if category in allowed] or allowed
