"""Read a CSV, TSV or workbook, as people save them, into a header and columns."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path

from zslkeras.data.limits import MAX_CLASSES, MAX_TABLE_BYTES, check_class_count, check_value_count, too_large
from zslkeras.data.names import match_name
from zslkeras.data.reading import csv_reader, read_text
from zslkeras.data.tables.headers import HEAD, Record, has_key, header_index
from zslkeras.data.tables.workbooks import WORKBOOK_SUFFIXES, workbook_sheets
from zslkeras.support.errors import InputError

# Commas come last: a file that another separator fits as well has them as decimal marks.
_SEPARATORS = "\t;|,"


@dataclass
class Sheet:
    origin: str
    header: list[str]
    row_numbers: Sequence[int]
    columns: list[Sequence[str]]
    separator: str = ""
    is_file: bool = False
    notes: list[str] = field(default_factory=list)

    def cells(self, title: str) -> Sequence[str]:
        return self.columns[self.positions[match_name(title)]]

    def find(self, titles: Sequence[str]) -> int | None:
        """The column that has the earliest of these titles."""
        return next((self.positions[title] for title in titles if title in self.positions), None)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {match_name(title): index for index, title in enumerate(self.header) if title}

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
    fitness = {name: _fitness(records[:HEAD], key_titles) for name, records in sheets.items() if records}
    if not fitness:
        raise InputError(f"{path} is empty.")
    name = next((name for name in fitness if fitness[name][0]), max(fitness, key=fitness.__getitem__))
    sheet = _sheet(path, iter(sheets[name]), header_index(path, sheets[name][:HEAD], key_titles))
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
    heads = {mark: list(islice(_records(path, lines, mark, strict=False), HEAD)) for mark in _SEPARATORS}
    separator = max(heads, key=lambda mark: _fitness(heads[mark], key_titles))
    start = header_index(path, heads[separator], key_titles)
    if of_classes:
        check_value_count(path, sum(map(bool, heads[separator][start][1])) - 1)
    if of_classes and len(lines) > MAX_CLASSES:
        check_class_count(path, sum(map(any, csv_reader(lines, separator))) - start - 1)
    sheet = _sheet(path, _records(path, lines, separator, strict=True), start, separator)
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


def _fitness(head: list[Record], key_titles: Collection[str]) -> tuple[bool, int, bool]:
    """Whether a known title shows among others, the longest run of rows with several cells, and a lone title."""
    keyed = [len(cells) for _, cells in head if has_key(cells, key_titles)]
    runs = groupby(len(cells) > 1 for _, cells in head)
    return max(keyed, default=0) > 1, max((sum(run) for _, run in runs), default=0), bool(keyed)


def _sheet(path: Path, records: Iterator[Record], start: int, separator: str = "") -> Sheet:
    skipped = [str(number) for number, cells in islice(records, start) if len(cells) > 1]
    header = [" ".join(title.split()) for title in next(records)[1]]
    numbers, rows = [], []
    for number, cells in records:
        if cells == header and len(header) > 1:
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
    notes = [f"Rows above the header were left out, as titles: {', '.join(skipped)}."] * bool(skipped)
    return Sheet(str(path), header, numbers, list(zip(*rows, strict=True)), separator, True, notes)
