"""Reading class vectors back as the columns and cells of the user's table."""

from dataclasses import dataclass

import numpy as np

from zslkeras.data.tables.encoding import Column, stored_encoding
from zslkeras.data.task import ClassTable

Cell = float | list[str] | list[float] | None
"""A value as `add_classes` takes it; None is unknown."""


@dataclass(frozen=True)
class Attribute:
    """One column of the class table."""

    column: Column
    values: slice
    """Where it lies in a class vector."""
    lost_length: float | None = None
    """The usual length of a vector, if each was given unit length. Cells are then right in proportion."""

    @property
    def is_named(self) -> bool:
        """Whether its values mean something to a reader, as an embedding's do not."""
        return self.column.kind not in ("embedding", "text")

    def cell(self, vector: np.ndarray) -> Cell:
        column = self.column
        values = vector[self.values].astype(float) * (self.lost_length or 1) * column.scale + column.offset
        if column.kind == "category":
            # A known cell has unit length; the mean that fills a blank is shorter.
            is_known = abs(np.linalg.norm(values) - 1) < 1e-4
            return [column.categories[i] for i in np.flatnonzero(values > 1e-6)] if is_known else None
        if column.kind == "text":
            return None
        return values.tolist() if column.kind == "embedding" else float(values[0])

    def contrast(self, first: np.ndarray, second: np.ndarray) -> tuple[str, str]:
        """In words, what each of two class vectors says of this attribute."""
        if not self.is_named:
            return "", ""
        if self.lost_length:
            return ("more", "less") if first[self.values] > second[self.values] else ("less", "more")
        return self._words(self.cell(first)), self._words(self.cell(second))

    def _words(self, cell: Cell) -> str:
        if not isinstance(cell, float):
            return "unknown" if cell is None else " and ".join(map(str, cell))
        if self.column.kind == "yes/no" and 0 <= cell <= 1:
            return {0.0: "no", 1.0: "yes"}.get(round(cell, 4), "maybe")
        return f"{float(f'{cell:.4g}'):,.10g} {self.column.unit}".strip()


def attributes_of(table: ClassTable) -> list[Attribute]:
    if not table.vectors.size:
        return []
    if not table.encoding:
        return _plain_attributes(table)
    encoding, length = stored_encoding(table.encoding), None
    if encoding.unit_length:
        means = np.hstack([column.scaled(np.array(column.mean)) for column in encoding.columns])
        length = float(np.linalg.norm(means) / (np.linalg.norm(table.vectors.mean(axis=0)) + 1e-12))
    ends = np.cumsum([column.size for column in encoding.columns]).tolist()
    return [
        Attribute(column, slice(end - column.size, end), length)
        for column, end in zip(encoding.columns, ends, strict=True)
    ]


def _plain_attributes(table: ClassTable) -> list[Attribute]:
    """For a table built in Python, which has only names for its values."""
    width = table.vectors.shape[1]
    if not any(table.columns):
        return [Attribute(Column(name="embedding", kind="embedding", size=width), slice(0, width))]
    return [
        Attribute(Column(name=name or f"value {i + 1}", kind="number"), slice(i, i + 1))
        for i, name in enumerate(table.columns)
    ]


def phrase(attribute: str, first: str, second: str) -> str:
    """An attribute with its `contrast`, as one label."""
    if not first:
        return attribute
    is_relative = {first, second} == {"more", "less"}
    return f"{attribute}: {first}" if is_relative else f"{attribute}: {first} vs {second}"
