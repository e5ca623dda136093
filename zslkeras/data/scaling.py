"""Choose each column's scale, so that none wins by its units or by its number of values."""

from collections.abc import Sequence

import numpy as np

from zslkeras.data.encoding import Column, Encoding, Values

_ANCHOR = 1.0
_LEAST_EMBEDDING_SPREAD = 2.0
"""An embedding counts for at least this much deviation, about that of five plain columns."""


def fit_encoding(columns: Sequence[Column], values: Sequence[Values]) -> Encoding:
    """Scale a user's table: numbers to 0..1, and each embedding to count like the plain columns together."""
    plain_spread = 0.0
    embeddings = []
    for column, block in zip(columns, values, strict=True):
        known = _describe(column, block)
        if column.kind in ("embedding", "text"):
            embeddings.append((column, known))
            continue
        if column.low is not None and column.high is not None:
            column.offset = column.low
            column.scale = (column.high - column.low) or abs(column.high) or 1.0
        plain_spread += float(known.std(axis=0).sum()) / column.scale
    for column, known in embeddings:
        if len(columns) == 1:
            column.scale = float(np.sqrt(np.square(known).sum() / len(known))) or 1.0
        else:
            # The models divide each value by the root of its deviation, so deviations are what add up.
            column.scale = float(known.std(axis=0).sum()) / max(plain_spread, _LEAST_EMBEDDING_SPREAD) or 1.0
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


def _describe(column: Column, values: Values) -> Values:
    """Record the column's mean and range. Return its known values, sorted so that row order moves no sum."""
    known = np.sort(values[~np.isnan(values).any(axis=1)], axis=0)
    column.mean = known.mean(axis=0).tolist()
    if column.kind == "number":
        column.low, column.high = float(known.min()), float(known.max())
    return known
