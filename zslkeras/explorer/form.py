"""The form that describes a new class, made from the columns of the model's table."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from zslkeras.data.tables.encoding import Column
from zslkeras.explorer.workbench import Row, Workbench
from zslkeras.support.errors import InputError

UNNAMED = "new class"

# Beyond this, a control for each column would be too many to fill in, and slow to draw.
_MOST_CONTROLS = 16


class ClassForm:
    """Create it inside a `gr.Blocks`."""

    def __init__(self, workbench: Workbench) -> None:
        self._classes, self._attributes = workbench.classifier.classes, workbench.attributes
        self._name_is_enough = workbench.reads_names
        columns = [attribute.column for attribute in self._attributes]
        named = [attribute.column for attribute in self._attributes if attribute.is_named]
        listed = named if len(named) > _MOST_CONTROLS else []
        self._name = gr.Textbox(label="Name", placeholder=UNNAMED, max_lines=1)
        self._like = gr.Dropdown(
            [("(nothing)", ""), *self._classes.names],
            value="",
            label="Start from",
            info="What you leave blank is as in this class, or else unknown.",
            # A model keeps no description's words to start from.
            visible=any(column.kind != "text" for column in columns),
        )
        self._own = {
            c.name: _control(c) for c in columns if not (listed and c.kind not in ("embedding", "text"))
        }
        self._traits = {
            label: (column, category)
            for column in listed
            for label, category in zip(column.labels, column.categories or [""], strict=True)
        }
        self._has, self._lacks = (
            gr.Dropdown(
                list(self._traits), value=[], multiselect=True, label=label, info=info, visible=bool(listed)
            )
            for label, info in (
                ("Has", "Type to search. A number takes the table's highest value."),
                ("Lacks", "A number takes the table's lowest value."),
            )
        )
        self.controls = [self._name, self._like, *self._own.values(), self._has, self._lacks]

    def blank(self) -> dict[Any, Any]:
        return {control: control.value for control in self.controls}

    def row(self, values: Mapping[Any, Any]) -> Row | None:
        """The class that the controls' `values` describe, if they describe any."""
        row: Row = {}
        if like := values[self._like]:
            vector = self._classes.vectors[self._classes.names.index(like)]
            row = {attribute.column.name: attribute.cell(vector) for attribute in self._attributes}
        given = {
            name: values[control]
            for name, control in self._own.items()
            if values[control] not in (None, "", [])
        }
        has, lacks, name = values[self._has], values[self._lacks], (values[self._name] or "").strip()
        is_named = bool(name) and self._name_is_enough
        if like and not (given or has or lacks or is_named):
            raise InputError(f"Now say how the new class differs from {like}.")
        row |= given
        for label in (*lacks, *has):
            column, category = self._traits[label]
            if not category:
                low, high = (0, 1) if column.kind == "yes/no" else (column.low, column.high)
                row[column.name] = high if label in has else low
            else:
                row[column.name] = _categories(column, row.get(column.name), has, lacks)
        return {**row, "class": name or UNNAMED} if row or is_named else None


def _categories(column: Column, inherited: list[str] | None, has: list[str], lacks: list[str]) -> list[str]:
    labels = dict(zip(column.categories, column.labels, strict=True))
    allowed = [category for category, label in labels.items() if label not in lacks]
    chosen = [category for category, label in labels.items() if label in has]
    return chosen or [category for category in inherited or [] if category in allowed] or allowed


def _control(column: Column) -> Any:
    if column.kind == "category":
        return gr.Dropdown(column.categories, value=[], multiselect=True, label=column.name)
    if column.kind == "yes/no":
        return gr.Radio(["yes", "no", ("not said", "")], value="", label=column.name)
    # Numbers are typed as text, which can be blank and is read just as a table's cell is.
    hints = {
        "number": f"{column.low or 0:g} to {column.high or 0:g} {column.unit}",
        "embedding": f"{column.size:,} numbers, as in [0.1, 0.2, …]",
        "text": "What it looks like, in the style of the table's descriptions",
    }
    lines = 1 if column.kind == "number" else 3
    return gr.Textbox(
        value="", label=column.name, placeholder=hints[column.kind], lines=lines, max_lines=lines
    )
