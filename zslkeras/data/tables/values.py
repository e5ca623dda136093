"""Read the cells of a column whose kind is known."""

import re
from collections.abc import Callable, Sequence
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
from zslkeras.support.errors import InputError, suggestion

_OR_BLANK = "or leave it blank if it is unknown."
_PLURAL = re.compile(r"(?<=\w\w)s$")


def titles_of(sheet: Sheet, column: Column) -> list[str]:
    """An embedding that was fitted with a column for each value may also come in one."""
    return column.parts if column.parts and match_name(column.name) not in sheet.positions else [column.name]


def table_values(sheet: Sheet, columns: Sequence[Column]) -> list[Values]:
    """For text, the values only tell which cells are equal: embedding comes once the table is known good."""
    numeric = {c.name: titles_of(sheet, c) for c in columns if c.kind in ("number", "yes/no") or c.parts}
    mark = _decimal_mark([sheet.cells(title) for titles in numeric.values() for title in titles])
    return [
        np.hstack([_numbers(sheet, title, column, mark) for title in numeric[column.name]])
        if column.kind in ("number", "yes/no") or numeric.get(column.name) == column.parts
        else _words_or_lists(sheet, column)
        for column in columns
    ]


def plain_numbers(cells: Sequence[str]) -> Values | None:
    """The fast path: cells that are blank, or numbers as Python writes them."""
    try:
        values = np.array([cell or "nan" for cell in cells] if "" in cells else cells, np.float64)
    except ValueError:
        return None
    return None if (np.abs(values) > LARGEST_NUMBER).any() or "_" in "".join(cells) else values[:, None]


def _decimal_mark(columns: Sequence[Sequence[str]]) -> str | None:
    """How to read 1.234 and 1,234, if other numbers leave no doubt."""
    marks: set[str] = set()
    for sign in ".,":
        found = (
            readings(cell)[0] for cells in columns if sign in "".join(cells) for cell in cells if sign in cell
        )
        marks.update(next((values for values in found if len(values) == 1), ()))
    return marks.pop() if len(marks) == 1 else None


def _read_cells(sheet: Sheet, title: str, read: Callable[[str], ArrayLike], size: int = 1) -> Values:
    """Cells repeat, so each distinct one is read once. `read` says what is wrong, and this adds where."""
    cells = sheet.cells(title)
    distinct = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    values = np.empty((len(distinct), size))
    for cell, place in distinct.items():
        try:
            values[place] = np.nan if is_unknown(cell) else read(cell)
        except InputError as problem:
            raise sheet.error(cells.index(cell), sheet.positions[match_name(title)], str(problem)) from None
    return values[[distinct[cell] for cell in cells]]


def _numbers(sheet: Sheet, title: str, column: Column, mark: str | None) -> Values:
    cells, is_yes_no = sheet.cells(title), column.kind == "yes/no"
    # Semicolons are the separator where 1.234 is a thousand, so there a point takes some evidence.
    if mark is None and sheet.separator != ";" and "," not in "".join(cells):
        mark = "."
    values = plain_numbers(cells) if mark == "." else None
    # A column may leave the unit out altogether, but not here and there.
    unit = column.unit if column.unit and any(readings(cell)[1] for cell in set(cells)) else ""
    if values is None or (is_yes_no and ((values < 0) | (values > 1)).any()):
        values = _read_cells(sheet, title, partial(_number, column, unit, mark))
    if is_yes_no and "+" in cells:
        values[[cell == "-" for cell in cells]] = 0
    top = np.nan_to_num(values).max()
    if column.unit == "%" and not unit and sheet.is_file and 0 < top <= 1 < (column.high or 0):
        problem = f"{top:g} could be {top:g}% or {100 * top:g}%. Write the % sign, in a .csv or .xlsx file."
        raise sheet.error(int(np.nanargmax(values)), sheet.positions[match_name(title)], problem)
    return values


def _number(column: Column, column_unit: str, mark: str | None, cell: str) -> float:
    if column.kind == "yes/no" and cell.lower() in YES_NO:
        return YES_NO[cell.lower()]
    values, unit = readings(cell)
    if unit == "%" and not column.unit and (column.kind == "yes/no" or 0 < (column.high or 0) <= 1):
        values, unit = {key: value / 100 for key, value in values.items()}, ""
    is_share = column.kind == "yes/no" and not column.may_count
    if not values or (is_share and not any(0 <= value <= 1 for value in values.values())):
        wanted = "yes, no or a number between 0 and 1" if is_share else "a number or a range such as 10-15"
        raise InputError(f"{cell[:40]!r} does not fit the column. Write {wanted}, {_OR_BLANK}")
    if _PLURAL.sub("", unit) != _PLURAL.sub("", column_unit) and any(values.values()):
        others = f"is in {column_unit!r}" if column_unit else "has no unit"
        raise InputError(
            f"{cell!r} does not fit, as the column {others}. Use one unit throughout, or start categories "
            "with a letter."
        )
    small, large = min(values.values()), max(values.values())
    if small != large and mark is None:
        raise InputError(f"{cell!r} could be {small:g} or {large:g}. Write {small:.4f} or {large:g}.")
    return values.get(mark or "", small)


def _words_or_lists(sheet: Sheet, column: Column) -> Values:
    if column.kind == "text":
        codes: dict[str, int] = {}
        return _read_cells(sheet, column.name, lambda cell: codes.setdefault(match_name(cell), len(codes)))
    places = {category: place for place, category in enumerate([*column.categories, *column.unlearnt])}
    read = partial(_categories, places) if column.kind == "category" else partial(_embedding, column.size)
    return _read_cells(sheet, column.name, lambda cell: read(cell)[: column.size], column.size)


def _categories(places: dict[str, int], cell: str) -> Values:
    named = categories_in(cell, places)
    if new := sorted(named - places.keys()):
        problem = f"the model knows no {new[0]!r}.{suggestion(new[0], places)}"
        raise InputError(f"{problem} Choose from {some_of(places, 12)}, {_OR_BLANK}")
    values = np.full(len(places), 0.0 if named else np.nan)
    values[[places[category] for category in named]] = max(len(named), 1) ** -0.5
    return values


def _embedding(size: int, cell: str) -> Values:
    numbers = number_list(cell)
    if numbers is None or len(numbers) != size:
        found = "not a list of numbers" if numbers is None else f"{len(numbers):,} numbers"
        raise InputError(f"{found}. Write all {size:,}, as in [0.1, 0.2], {_OR_BLANK}")
    return np.array(numbers)
