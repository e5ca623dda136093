"""A table's rows in words, for a text encoder."""

from collections.abc import Sequence

from zslkeras.data.tables.cells import YES_NO, is_unknown
from zslkeras.data.tables.encoding import Column
from zslkeras.data.tables.sheets import Sheet

# A text encoder reads a few dozen words, and makes little of a long list.
_MOST_COLUMNS = 12


def row_phrases(sheet: Sheet, columns: Sequence[Column]) -> tuple[str, ...]:
    """Such as "shape circle, rim red, struck through", with any descriptions last."""
    texts = [column for column in columns if column.kind == "text"]
    traits = [column for column in columns if column.kind in ("category", "yes/no", "number")]
    read = [*traits, *texts] if len(traits) <= _MOST_COLUMNS else texts
    rows = zip(*([_words(column, cell) for cell in sheet.cells(column.name)] for column in read), strict=True)
    return tuple(", ".join(filter(None, row)) for row in rows)


def _words(column: Column, cell: str) -> str:
    if is_unknown(cell) or cell.lower() == "none":
        return ""
    if column.kind == "yes/no" and not (column.may_count and cell.isdecimal() and float(cell) > 1):
        return column.name if YES_NO.get(cell.lower()) else ""
    return " ".join(cell.split()) if column.kind == "text" else f"{column.name} {cell}"
