"""Read the cells of a column whose kind is known."""

from collections.abc import Iterator, Sequence

import numpy as np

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


def column_values(sheet: Sheet, column: Column) -> Values:
    """For text, the values only tell which cells are equal: embedding comes once the table is known good."""
    if column.parts and match_name(column.name) not in sheet.positions:
        parts = [_numbers(sheet, sheet.positions[match_name(part)], column) for part in column.parts]
        return np.hstack(parts)
    read = {
        "number": _numbers,
        "yes/no": _yes_or_no,
        "category": _categories,
        "embedding": _embeddings,
        "text": _text_codes,
    }[column.kind]
    return read(sheet, sheet.positions[match_name(column.name)], column)


def known_cells(cells: Sequence[str]) -> Iterator[tuple[int, str]]:
    return ((row, cell) for row, cell in enumerate(cells) if not is_unknown(cell))


def plain_numbers(cells: Sequence[str]) -> Values | None:
    """The fast path: cells that are blank, or numbers as Python writes them."""
    try:
        values = np.array([cell or "nan" for cell in cells] if "" in cells else cells, np.float64)
    except ValueError:
        return None
    return None if (np.abs(values) > LARGEST_NUMBER).any() or "_" in "".join(cells) else values[:, None]


def _numbers(sheet: Sheet, index: int, column: Column) -> Values:
    cells = sheet.columns[index]
    if _point_is_decimal(sheet) and (values := plain_numbers(cells)) is not None:
        return values
    # A column may leave the unit out altogether, but not here and there.
    unit = column.unit if column.unit and any(readings(cell)[1] for cell in set(cells)) else ""
    parsed: dict[str, float] = {}
    for row, cell in enumerate(cells):
        if cell not in parsed:
            parsed[cell] = _number(sheet, row, index, column, unit)
    return np.array([parsed[cell] for cell in cells])[:, None]


def _yes_or_no(sheet: Sheet, index: int, column: Column) -> Values:
    values = _numbers(sheet, index, column)
    for row in np.flatnonzero((values < 0) | (values > 1)).tolist():
        raise _misfit(sheet, row, index, column)
    return values


def _misfit(sheet: Sheet, row: int, index: int, column: Column) -> InputError:
    wanted = "yes, no or a number between 0 and 1" if column.kind == "yes/no" else "a number"
    cell = sheet.columns[index][row][:40]
    return sheet.error(row, index, f"{cell!r} does not fit the column. Write {wanted}, {_OR_BLANK}")


def _point_is_decimal(sheet: Sheet) -> bool:
    # Semicolons are the separator where 1.234 is a thousand, so there it takes some evidence.
    return sheet.decimal_mark == "." or (sheet.decimal_mark is None and sheet.separator != ";")


def _number(sheet: Sheet, row: int, index: int, column: Column, column_unit: str) -> float:
    cell = sheet.columns[index][row]
    if cell == "-" and column.kind == "yes/no" and "+" in sheet.columns[index]:
        return 0.0
    if is_unknown(cell):
        return np.nan
    if column.kind == "yes/no" and cell.lower() in YES_NO:
        return YES_NO[cell.lower()]
    values, unit = readings(cell)
    if not values:
        raise _misfit(sheet, row, index, column)
    if unit != column_unit and any(values.values()):
        others = f"is in {column_unit!r}" if column_unit else "has no unit"
        raise sheet.error(
            row, index, f"{cell!r} does not fit, as the column {others}. Use one unit throughout."
        )
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    mark = "." if "." in cell and _point_is_decimal(sheet) else sheet.decimal_mark
    if mark is None:
        small, large = sorted(values.values())
        raise sheet.error(
            row, index, f"{cell!r} could be {small:g} or {large:g}. Write {small:.4f} or {large:g}."
        )
    return values[mark]


def _categories(sheet: Sheet, index: int, column: Column) -> Values:
    position = {category: place for place, category in enumerate(column.categories)}
    values = np.full((len(sheet.row_numbers), column.size), np.nan)
    for row, cell in known_cells(sheet.columns[index]):
        named = categories_in(cell)
        if new := sorted(named - position.keys()):
            problem = f"the model knows no {new[0]!r}.{suggestion(new[0], position)}"
            raise sheet.error(row, index, f"{problem} Choose from {some_of(position, 12)}, {_OR_BLANK}")
        if named:
            values[row] = 0
            values[row, [position[category] for category in named]] = len(named) ** -0.5
    return values


def _embeddings(sheet: Sheet, index: int, column: Column) -> Values:
    values = np.full((len(sheet.row_numbers), column.size), np.nan)
    for row, cell in known_cells(sheet.columns[index]):
        numbers = number_list(cell)
        if numbers is None or len(numbers) != column.size:
            found = "not a list of numbers" if numbers is None else f"{len(numbers):,} numbers"
            raise sheet.error(
                row, index, f"{found}. Write all {column.size:,}, as in [0.1, 0.2], {_OR_BLANK}"
            )
        values[row] = numbers
    return values


def _text_codes(sheet: Sheet, index: int, column: Column) -> Values:
    codes: dict[str, int] = {}
    values = np.full((len(sheet.row_numbers), 1), np.nan)
    for row, cell in known_cells(sheet.columns[index]):
        values[row] = codes.setdefault(match_name(cell), len(codes))
    return values
