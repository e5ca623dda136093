"""Read the cells of a column whose kind is known."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from zslkeras.data.names import match_name, some_of
from zslkeras.data.tables.cells import (
    LARGEST_NUMBER,
    YES_NO,
    categories_in,
    is_unknown,
    number_list,
    readings,
)
from zslkeras.data.tables.encoding import Column, Values
from zslkeras.data.tables.sheets import Sheet
from zslkeras.support.errors import suggestion

_OR_BLANK = "or leave it blank if it is unknown."
_MISFIT = "{!r} does not fit the column. Write {}, " + _OR_BLANK


class _MisfitError(Exception):
    """What is wrong with a cell. `_read_cells` adds where it is."""


def titles_of(sheet: Sheet, column: Column) -> list[str]:
    """An embedding that was fitted with a column for each value may also come in one."""
    return column.parts if column.parts and match_name(column.name) not in sheet.positions else [column.name]


def column_values(sheet: Sheet, column: Column) -> Values:
    """For text, the values only tell which cells are equal: embedding comes once the table is known good."""
    titles = titles_of(sheet, column)
    if column.kind in ("number", "yes/no") or titles == column.parts:
        return np.hstack([_numbers(sheet, title, column) for title in titles])
    if column.kind == "text":
        codes: dict[str, int] = {}
        return _read_cells(sheet, column.name, lambda cell: codes.setdefault(match_name(cell), len(codes)))
    places = {category: place for place, category in enumerate(column.categories)}
    read = partial(_categories, places) if column.kind == "category" else partial(_embedding, column.size)
    return _read_cells(sheet, column.name, read, column.size)


def known_cells(cells: Iterable[str]) -> Iterator[tuple[int, str]]:
    return ((row, cell) for row, cell in enumerate(cells) if not is_unknown(cell))


def plain_numbers(cells: Sequence[str]) -> Values | None:
    """The fast path: cells that are blank, or numbers as Python writes them."""
    try:
        values = np.array([cell or "nan" for cell in cells] if "" in cells else cells, np.float64)
    except ValueError:
        return None
    return None if (np.abs(values) > LARGEST_NUMBER).any() or "_" in "".join(cells) else values[:, None]


def _read_cells(sheet: Sheet, title: str, read: Callable[[str], ArrayLike], size: int = 1) -> Values:
    """Cells repeat, so each distinct one is read once."""
    cells = sheet.cells(title)
    distinct = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    values = np.full((len(distinct), size), np.nan)
    for place, cell in known_cells(distinct):
        try:
            values[place] = read(cell)
        except _MisfitError as problem:
            raise sheet.error(cells.index(cell), sheet.positions[match_name(title)], str(problem)) from None
    return values[[distinct[cell] for cell in cells]]


def _numbers(sheet: Sheet, title: str, column: Column) -> Values:
    cells, is_yes_no = sheet.cells(title), column.kind == "yes/no"
    values = plain_numbers(cells) if sheet.point_is_decimal else None
    if values is None or (is_yes_no and ((values < 0) | (values > 1)).any()):
        # A column may leave the unit out altogether, but not here and there.
        unit = column.unit if column.unit and any(readings(cell)[1] for cell in set(cells)) else ""
        values = _read_cells(sheet, title, partial(_yes_or_no if is_yes_no else _number, sheet, unit))
    if is_yes_no and "+" in cells:
        values[[cell == "-" for cell in cells]] = 0
    return values


def _yes_or_no(sheet: Sheet, unit: str, cell: str) -> float:
    if cell.lower() in YES_NO:
        return YES_NO[cell.lower()]
    if readings(cell)[0] and 0 <= (value := _number(sheet, unit, cell)) <= 1:
        return value
    raise _MisfitError(_MISFIT.format(cell[:40], "yes, no or a number between 0 and 1"))


def _number(sheet: Sheet, column_unit: str, cell: str) -> float:
    values, unit = readings(cell)
    if not values:
        raise _MisfitError(_MISFIT.format(cell[:40], "a number"))
    if unit != column_unit and any(values.values()):
        others = f"is in {column_unit!r}" if column_unit else "has no unit"
        raise _MisfitError(f"{cell!r} does not fit, as the column {others}. Use one unit throughout.")
    small, large = min(values.values()), max(values.values())
    if small == large:
        return small
    mark = "." if "." in cell and sheet.point_is_decimal else sheet.decimal_mark
    if mark is None:
        raise _MisfitError(f"{cell!r} could be {small:g} or {large:g}. Write {small:.4f} or {large:g}.")
    return values[mark]


def _categories(places: dict[str, int], cell: str) -> ArrayLike:
    named = categories_in(cell)
    if new := sorted(named - places.keys()):
        problem = f"the model knows no {new[0]!r}.{suggestion(new[0], places)}"
        raise _MisfitError(f"{problem} Choose from {some_of(places, 12)}, {_OR_BLANK}")
    if not named:
        return np.nan
    return np.bincount([places[category] for category in named], minlength=len(places)) * len(named) ** -0.5


def _embedding(size: int, cell: str) -> ArrayLike:
    numbers = number_list(cell)
    if numbers is None or len(numbers) != size:
        found = "not a list of numbers" if numbers is None else f"{len(numbers):,} numbers"
        raise _MisfitError(f"{found}. Write all {size:,}, as in [0.1, 0.2], {_OR_BLANK}")
    return numbers
