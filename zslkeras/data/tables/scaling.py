"""Choose each column's scale, so that none wins by its units or by its number of values."""

from collections.abc import Sequence

import numpy as np

from zslkeras.data.tables.encoding import Column, Encoding, Values
from zslkeras.support.errors import InputError

_ANCHOR = 1.0
_EMBEDDING_WORTH = 8
"""Beside other columns, an embedding counts for this many evenly split yes/no columns."""
_DEVIATION_POWER = 1.5
"""The models even values out, so that each counts by this power of its deviation, not by its square."""
_FEWEST_RATINGS = 8
_FAINTEST_RATING = 0.02


def shared_scale(columns: Sequence[Column], values: Sequence[Values]) -> tuple[float, set[str]]:
    """Find ratings on one scale, such as percentages: return its top, and their names.

    They are number columns that start at zero, a crowd of which peak near one top. A column that peaks lower
    is then a rare attribute rather than a smaller unit, and stretching it would only stretch its noise.
    """
    peaks = {
        column.name: float(np.nanmax(block))
        for column, block in zip(columns, values, strict=True)
        if column.kind == "number" and np.nanmin(block) == 0
    }
    tops = np.sort(list(peaks.values()))
    crowd = np.searchsorted(tops, tops, "right") - np.searchsorted(tops, tops / 2)
    top = float(tops[crowd >= max(_FEWEST_RATINGS, len(tops) / 5)].max(initial=0))
    return top, {name for name, peak in peaks.items() if _FAINTEST_RATING * top < peak <= top}


def fit_encoding(columns: Sequence[Column], values: Sequence[Values]) -> Encoding:
    """Scale a user's table: numbers to 0..1, and embeddings to a fixed weight."""
    top, ratings = shared_scale(columns, values)
    for column, block in zip(columns, values, strict=True):
        known = _describe(column, block)
        if column.name in ratings:
            column.scale = top
        elif column.low is not None and column.high is not None:
            column.offset = column.low
            column.scale = (column.high - column.low) or abs(column.high) or 1.0
        elif column.kind in ("embedding", "text"):
            column.scale = (_usual_length(known) if len(columns) == 1 else _weighted_scale(known)) or 1.0
    same_length = all(column.kind in ("category", "text") for column in columns)
    return Encoding(columns=list(columns), anchor=0.0 if same_length else _ANCHOR)


def attribute_encoding(names: Sequence[str], attributes: Values) -> Encoding:
    """Encode as the benchmarks do: attributes as they are, at unit length."""
    columns = [Column(name=name, kind="number", scale=float(np.abs(attributes).max())) for name in names]
    for index, column in enumerate(columns):
        _describe(column, attributes[:, [index]])
    return Encoding(columns=columns, unit_length=True)


def embedding_encoding(name: str, vectors: Values) -> Encoding:
    column = Column(name=name, kind="embedding", size=vectors.shape[1])
    _describe(column, vectors)
    return Encoding(columns=[column], unit_length=True)


def _usual_length(vectors: Values) -> float:
    return float(np.sqrt(np.square(vectors).sum() / len(vectors)))


def _weighted_scale(vectors: Values) -> float:
    wanted = min(_EMBEDDING_WORTH, vectors.shape[1]) * 0.5**_DEVIATION_POWER
    return float((np.sum(vectors.std(axis=0) ** _DEVIATION_POWER) / wanted) ** (1 / _DEVIATION_POWER))


def _describe(column: Column, values: Values) -> Values:
    """Record the column's mean and range. Return its known values, sorted so that row order moves no sum."""
    known = np.sort(values[~np.isnan(values).any(axis=1)], axis=0)
    if not len(known):
        raise InputError(
            f"No class has all the values of {column.name!r}. Fill its columns in, or remove them."
        )
    column.mean = known.mean(axis=0).tolist()
    if column.kind == "number":
        column.low, column.high = float(known.min()), float(known.max())
    return known
