"""Tables that a Python caller holds: a data frame of any library, or a dict for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

from zslkeras.data.names import match_name
from zslkeras.data.tables.cells import cell_text
from zslkeras.data.tables.sheets import Sheet
from zslkeras.support.errors import InputError

type Records = Sequence[Mapping[str, Any]]


def records_in(table: Any) -> Records | None:
    """None if `table` is no table."""
    if isinstance(table, list | tuple):
        return table if all(isinstance(row, Mapping) for row in table) else None
    import narwhals  # Commands should not wait for this import.

    if narwhals.dependencies.is_pandas_like_dataframe(table):
        # Names are often the index. A filtered frame's row numbers are not.
        has_names = table.index.name is not None or table.index.dtype.kind not in "iu"
        title = table.index.name or "class"
        table = table.reset_index(drop=not has_names or title in table.columns, names=title)
        table = table.astype(object).where(table.notna(), None)
    frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    return frame.rows(named=True) if isinstance(frame, narwhals.DataFrame) else None


def records_sheet(table: Any, origin: str, first: Sequence[str] = ()) -> Sheet:
    """A key that a row lacks is a blank cell. The columns titled `first` are there even if no row has them."""
    if not (records := records_in(table)):
        raise InputError(
            f"{origin} must be a file, or a data frame or a list of dicts with a row or more. "
            f"Received: {type(table).__name__}."
        )
    titles = {match_name(str(key)): str(key) for key in [*first, *(key for row in records for key in row)]}
    cells = [{match_name(str(key)): cell_text(value) for key, value in row.items()} for row in records]
    columns: list[Sequence[str]] = [[row.get(key, "") for row in cells] for key in titles]
    return Sheet(origin, list(titles.values()), range(1, len(records) + 1), columns)
