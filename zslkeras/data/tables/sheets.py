"""Find the header and the rows in a CSV, TSV or workbook, as people save them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path
from statistics import median_low

from zslkeras.data.limits import MAX_TABLE_BYTES, check_class_count, check_value_count, too_large
from zslkeras.data.names import match_name
from zslkeras.data.reading import csv_reader, read_text
from zslkeras.data.tables.cells import decimal_marks
from zslkeras.data.tables.workbooks import WORKBOOK_SUFFIXES, workbook_sheets
from zslkeras.support.errors import InputError

# Commas come last: a file that another separator fits as well has them as decimal marks.
_SEPARATORS = "\t;|,"
_HEAD = 60
"""The header is looked for in this many rows."""

Record = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""


@dataclass
class Sheet:
    origin: str
    header: list[str]
    row_numbers: list[int]
    columns: list[Sequence[str]]
    separator: str = ""
    notes: list[str] = field(default_factory=list)

    def cells(self, title: str) -> Sequence[str]:
        return self.columns[self.positions[match_name(title)]]

    def find(self, titles: Sequence[str]) -> int | None:
        """The column that has the earliest of these titles."""
        return next((self.positions[title] for title in titles if title in self.positions), None)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {match_name(title): index for index, title in enumerate(self.header) if title}

    @cached_property
    def decimal_mark(self) -> str | None:
        """How to read 1.234 and 1,234, if the other cells tell."""
        marks = decimal_marks(self.columns)
        return marks.pop() if len(marks) == 1 else None

    @property
    def point_is_decimal(self) -> bool:
        # Semicolons are the separator where 1.234 is a thousand, so there it takes some evidence.
        return self.decimal_mark == "." or (self.decimal_mark is None and self.separator != ";")

    def error(self, row: int, column: int, problem: str) -> InputError:
        return InputError(
            f"{self.origin}, row {self.row_numbers[row]}, column {self.header[column]!r}: {problem}"
        )


def read_sheet(path: Path, key_titles: Collection[str], *, of_classes: bool) -> Sheet:
    """Read a table whose header probably has one of `key_titles`. A vast one `of_classes` is not parsed."""
    if not path.is_file():
        raise InputError(
            f"{path} is {'a folder, not a table' if path.is_dir() else 'not found'}. Check the path."
        )
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise too_large(path)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, key_titles)
    return _read_delimited(path, key_titles, of_classes)


def _read_workbook(path: Path, key_titles: Collection[str]) -> Sheet:
    sheets = {name: list(_filled(enumerate(rows, 1))) for name, rows in workbook_sheets(path)}
    fitness = {name: _fitness(records[:_HEAD], key_titles) for name, records in sheets.items() if records}
    if not fitness:
        raise InputError(f"{path} is empty.")
    name = next(
        (name for name, (titled, _) in fitness.items() if titled), max(fitness, key=fitness.__getitem__)
    )
    start = _header_index(path, sheets[name][:_HEAD], key_titles)
    sheet = _sheet(path, iter(sheets[name][start:]))
    if len(fitness) > 1:
        sheet.notes.append(f"Read the sheet {name!r} of {path.name}, and no other.")
    return sheet


def _read_delimited(path: Path, key_titles: Collection[str], of_classes: bool) -> Sheet:
    text, encoding = read_text(path)
    # str.splitlines would also break at characters that are no line ends to a spreadsheet.
    lines = [f"{line}\n" for line in (re.sub("\r\n?", "\n", text) if "\r" in text else text).split("\n")]
    # Excel's hint is not needed, and would pass for a header.
    if re.fullmatch(r'"?sep=."?\s*', lines[0]):
        lines[0] = "\n"
    heads = {mark: list(islice(_records(path, lines, mark, strict=False), _HEAD)) for mark in _SEPARATORS}
    fitness = {
        mark: (_fitness(head, key_titles), _lone_titles(head, key_titles)) for mark, head in heads.items()
    }
    separator = max(heads, key=fitness.__getitem__)
    start = _header_index(path, heads[separator], key_titles)
    if of_classes:
        check_class_count(path, _count_records(lines, separator) - start - 1)
        check_value_count(path, sum(map(bool, heads[separator][start][1])) - 1)
    sheet = _sheet(path, islice(_records(path, lines, separator, strict=True), start, None), separator)
    if encoding == "cp1252":
        sheet.notes.append(
            f"{path.name} is not UTF-8, and was read as Windows-1252. Check its accented letters."
        )
    return sheet


def _records(path: Path, lines: list[str], separator: str, *, strict: bool) -> Iterator[Record]:
    # A row takes in the line after the last only from inside a quoted cell.
    reader = csv_reader(chain(lines, ["\n"]), separator)
    for number, cells in _filled(enumerate(reader, 1)):
        if strict and reader.line_num > len(lines):
            raise InputError(
                f'{path}, row {number}: a quote (") is opened and never closed. Close or remove it.'
            )
        yield number, cells


def _filled(records: Iterator[Record]) -> Iterator[Record]:
    """Trim the cells, and skip empty rows."""
    for number, cells in records:
        cells = list(map(str.strip, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _count_records(lines: list[str], separator: str) -> int:
    """Count rows without splitting them, so that a table with too many is refused at once."""
    count, quoted = 0, False
    for line in lines:
        quoted ^= line.count('"') % 2 == 1
        count += not quoted and bool(line.lstrip(f'{separator}" \t\n'))
    return count


def _has_key(cells: list[str], key_titles: Collection[str]) -> bool:
    return len(cells) > 1 and any(match_name(cell[:40]) in key_titles for cell in cells[:_HEAD] + cells[-1:])


def _lone_titles(head: list[Record], key_titles: Collection[str]) -> list[int]:
    """Where the header of a table of one column may be."""
    return [
        i for i, (_, cells) in enumerate(head) if len(cells) == 1 and match_name(cells[0][:40]) in key_titles
    ]


def _fitness(head: list[Record], key_titles: Collection[str]) -> tuple[bool, int]:
    """Whether a known title shows, and the longest run of rows with several cells."""
    runs = groupby(len(cells) > 1 for _, cells in head)
    longest = max((sum(run) for _, run in runs), default=0)
    return any(_has_key(cells, key_titles) for _, cells in head), longest


def _header_index(path: Path, head: list[Record], key_titles: Collection[str]) -> int:
    """Titles and remarks above the header are narrower than the rows below it."""
    wide = {index: cells for index, (_, cells) in enumerate(head) if len(cells) > 1}
    is_titled = any(_has_key(cells, key_titles) for cells in wide.values())
    if not is_titled and 2 * len(wide) < len(head) and (alone := _lone_titles(head, key_titles)):
        return alone[0]
    if not wide:
        raise InputError(
            f"{path} {'has only one column, and no header' if head else 'is empty'}. Start it with a row that "
            "names the columns, separated by commas, semicolons or tabs. A plain list of names goes to --names."
        )
    filled = {index: sum(map(bool, cells)) for index, cells in wide.items()}
    usual = median_low(filled.values())
    titled = [index for index in wide if 2 * filled[index] > usual and _has_key(wide[index], key_titles)]
    # The column of names may have no title.
    full = (index for index in wide if filled[index] + (not wide[index][0]) >= usual)
    return max(titled, key=filled.__getitem__) if titled else next(full)


def _sheet(path: Path, records: Iterator[Record], separator: str = "") -> Sheet:
    """The first record is the header."""
    header = [" ".join(title.split()) for title in next(records)[1]]
    numbers, rows = [], []
    for number, cells in records:
        if cells == header:
            continue
        if len(cells) > len(header):
            remedy = f"Put a cell that holds {separator!r} in quotes, or give" if separator else "Give"
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells, but the header names {len(header)}. "
                f"{remedy} every column a name."
            )
        numbers.append(number)
        rows.append(cells + [""] * (len(header) - len(cells)))
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    first_with: dict[str, int] = {}
    for index, title in enumerate(header):
        if title and (first := first_with.setdefault(match_name(title), index)) != index:
            raise InputError(
                f"{path}: columns {first + 1} and {index + 1} are both named {title!r}. Rename one."
            )
    return Sheet(str(path), header, numbers, list(zip(*rows, strict=True)), separator)
