"""Leave out the totals and remarks below a class table."""

import math
import re
from collections import Counter

from zslkeras.data.names import match_name, some_of
from zslkeras.data.tables.cells import YES_NO, is_unknown, readings
from zslkeras.data.tables.kinds import is_row_number
from zslkeras.data.tables.sheets import Sheet

_SUMMARY_NAME = re.compile(r"((grand )?totals?|sum|average|mean)?:?")
_ENOUGH_DIGITS = 3
"""Fewer may agree by chance, unless the row's name agrees too."""


def drop_footer(sheet: Sheet, name_column: int) -> None:
    numbers, names = sheet.row_numbers, sheet.columns[name_column]
    end, last = len(numbers), len(numbers) - 1
    while last and len(filled := [cells[last] for cells in sheet.columns if cells[last]]) == 1:
        is_apart = numbers[last] - numbers[last - 1] > 1 and len(filled[0].split()) > 3
        if is_apart or filled[0].startswith("#" if len(sheet.header) > 1 else "# "):
            end = last
        last -= 1
    for first in range(max(2, last - 2), last + 1):
        digits = min(_agreeing_digits(sheet, name_column, row, first) for row in range(first, last + 1))
        if digits >= _ENOUGH_DIGITS:
            end = first
            break
        if first == last and (digits or _SUMMARY_NAME.fullmatch(match_name(names[last]))):
            sheet.notes.append(
                f"Row {numbers[last]}, {names[last]!r}, is a class. If it holds totals, remove it."
            )
    if end < len(numbers):
        left_out = some_of(repr(name[:30]) for name in names[end:])
        sheet.notes.append(f"Rows from {numbers[end]} on were left out, as totals or remarks: {left_out}.")
        sheet.row_numbers, sheet.columns = numbers[:end], [cells[:end] for cells in sheet.columns]


def _agreeing_digits(sheet: Sheet, name_column: int, row: int, classes: int) -> float:
    """How sure it is that `row` holds the sums or means of the first rows. One cell that is neither gives 0."""
    is_named, digits = bool(_SUMMARY_NAME.fullmatch(match_name(sheet.columns[name_column][row]))), 0.0
    for index, cells in enumerate(sheet.columns):
        if (
            index == name_column
            or is_unknown(cell := cells[row])
            or is_row_number(sheet.header[index], cells)
        ):
            continue
        length, worths = len(re.sub(r"\D", "", cell).strip("0")), []
        known = Counter(above for above in cells[:classes] if not is_unknown(above))
        for mark, value in readings(cell)[0].items():
            # A word counts as one, as it does in a count of the column.
            values = [readings(above)[0].get(mark, YES_NO.get(above.lower(), 1)) for above in known]
            total = math.sumprod(values, known.values())
            rounding = 0.501 * 0.1 ** len(re.sub(r"\D.*", "", cell.partition(mark)[2])) + 1e-9 * abs(value)
            if abs(total - value) < rounding:
                worths.append((length + 0.5) * (is_named or total not in values))
            elif known and abs(total / known.total() - value) < rounding:
                worths.append((length - 1) * (len(known) > 1))
        if not worths:
            return 0
        digits += max(0, *worths)
    return _ENOUGH_DIGITS if is_named and digits else digits * (classes > 2)
