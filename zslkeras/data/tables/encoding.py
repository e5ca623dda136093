"""How a row of a class table becomes a vector. It is fixed at fit and saved with the model."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from zslkeras.support.errors import InputError

Values = NDArray[np.float64]
"""A column's values before scaling: a row for each class, NaN where unknown."""

# A class added later may lie outside a column's range, but not so far that the column decides alone.
SCALED_RANGE = (-1.0, 2.0)


class Column(BaseModel):
    name: str
    kind: Literal["number", "yes/no", "category", "embedding", "text"]
    size: int = 1
    """How many values of the vector it gives."""
    low: float | None = None
    high: float | None = None
    unit: str = ""
    categories: list[str] = []
    unlearnt: list[str] = []
    """Categories that only unseen classes had at the fit. A row may name them, but they give no value."""
    may_count: bool = False
    """Whether a yes/no column was written as 0 and 1, so that a later class may have 2."""
    parts: list[str] = []
    """The table's columns, for an embedding that has one for each value."""
    offset: float = 0.0
    scale: float = 1.0
    mean: list[float] = []
    """What stands in for an unknown cell."""

    @property
    def labels(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}: {category}" for category in self.categories]
        return [""] * self.size if self.kind in ("embedding", "text") else [self.name]

    def scaled(self, values: Values) -> Values:
        scaled = (np.where(np.isnan(values), self.mean, values) - self.offset) / self.scale
        return scaled.clip(*SCALED_RANGE) if self.kind in ("number", "yes/no") else scaled


class Encoding(BaseModel):
    columns: list[Column]
    anchor: float = 0.0
    """A last value that all classes share. It keeps (1, 1) and (2, 2) apart when vectors get unit length."""
    unit_length: bool = False
    words: bool = False
    """Whether the model reads names too, so that rows may be blank or alike, and there may be no column."""
    word_columns: list[Column] = []
    """Those that no seen class filled in. They give no value, but are part of a row's words."""

    @property
    def labels(self) -> tuple[str, ...]:
        return (*(label for column in self.columns for label in column.labels), *[""] * bool(self.anchor))

    def vectors(self, values: Sequence[Values]) -> NDArray[np.float32]:
        blocks = [column.scaled(block) for column, block in zip(self.columns, values, strict=True)]
        if self.anchor:
            blocks.append(np.full((len(blocks[0]), 1), self.anchor))
        vectors = np.hstack(blocks)
        if self.unit_length:
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return vectors.astype(np.float32)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


def stored_encoding(stored: dict[str, Any]) -> Encoding:
    try:
        return Encoding.model_validate(stored)
    except ValidationError as error:
        raise InputError("This model does not record how to read a class table. Fit it again.") from error


def input_columns(encoding: dict[str, Any]) -> list[dict[str, Any]]:
    """Describe what a new class needs: each column's `name` and `kind`, and by kind:

    number: `low`, `high`, `mean`, `unit`; category: `categories`; embedding: `size`; others: no more.
    """
    described = []
    for column in stored_encoding(encoding).columns:
        details: dict[str, dict[str, Any]] = {
            "number": {"low": column.low, "high": column.high, "mean": column.mean[0], "unit": column.unit},
            "category": {"categories": column.categories},
            "embedding": {"size": column.size},
        }
        described.append({"name": column.name, "kind": column.kind, **details.get(column.kind, {})})
    return described
