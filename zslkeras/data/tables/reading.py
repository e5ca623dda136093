"""Read a class table: a row for each class, and columns of any kind."""

import difflib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.limits import check_class_count
from zslkeras.data.names import counted, lines_of, match_name, some_of
from zslkeras.data.sentences import SENTENCE_MODEL, WORDS_READ, embed_sentences
from zslkeras.data.tables.cells import cell_text, readings
from zslkeras.data.tables.encoding import Column, Encoding, Values, stored_encoding
from zslkeras.data.tables.kinds import detect_columns, is_row_number
from zslkeras.data.tables.phrases import row_phrases
from zslkeras.data.tables.scaling import fit_encoding, shared_scale
from zslkeras.data.tables.sheets import Sheet, read_sheet
from zslkeras.data.tables.values import column_values, known_cells, titles_of
from zslkeras.data.task import ClassTable
from zslkeras.support.errors import InputError, suggestion

CLASS_TITLES = ("class", "class name", "classname", "classes", "label", "name", "species")
_MOST_COMPARED = 100
_SUMMARY_ROWS = ("total", "totals", "grand total", "sum", "average", "mean")


@dataclass(frozen=True)
class CheckedTable:
    """A table that has passed its checks. Encoding is a later step, because descriptions load TensorFlow."""

    sheet: Sheet
    names: tuple[str, ...]
    columns: list[Column]
    values: list[Values]
    stored: Encoding | None
    words: bool
    notes: tuple[str, ...]

    def encode(self) -> ClassTable:
        values = [
            self._embedded(column) if column.kind == "text" else block
            for column, block in zip(self.columns, self.values, strict=True)
        ]
        encoding = self.stored or fit_encoding(self.columns, values).model_copy(update={"words": self.words})
        vectors = encoding.vectors(values) if values else np.zeros((len(self.names), 0), "float32")
        if not self.words:
            _refuse_twins(self.sheet, self.names, vectors)
        phrases = row_phrases(self.sheet, self.columns) if self.words else ()
        return ClassTable(self.names, vectors, encoding.labels, encoding.to_json(), phrases)

    def _embedded(self, column: Column) -> Values:
        texts = dict(known_cells(self.sheet.cells(column.name)))
        values = np.full((len(self.names), column.size), np.nan)
        if texts:
            values[list(texts)] = embed_sentences([" ".join(text.split()) for text in texts.values()])
        return values


def read_class_table(path: Path | str, encoding: dict[str, Any] | None = None) -> ClassTable:
    """Read a CSV, TSV or workbook. With a model's `encoding`, match columns by name and encode as it did."""
    return check_table(Path(path), encoding).encode()


def encode_rows(rows: Sequence[Mapping[str, object]], encoding: dict[str, Any] | None) -> ClassTable:
    """Do as `read_class_table` on dicts, each with its name under "class". A key left out is unknown."""
    if not rows:
        raise InputError("No classes were given. Pass a dict for each.")
    stored = None if encoding is None else stored_encoding(encoding)
    titles = {match_name(key): key for row in [{"class": ""}, *rows] for key in row}
    if stored:
        expected = {match_name(column.name): column.name for column in stored.columns}
        if extra := [key for key in titles if key != "class" and key not in expected]:
            raise InputError(
                f"The model has no column {titles[extra[0]]!r}.{suggestion(extra[0], expected.values())}"
            )
        titles |= expected
    cells = [{match_name(key): cell_text(value) for key, value in row.items()} for row in rows]
    columns: list[Sequence[str]] = [[row.get(key, "") for row in cells] for key in titles]
    sheet = Sheet("The list of classes", list(titles.values()), list(range(1, len(rows) + 1)), columns)
    return _check(sheet, stored).encode()


def check_table(path: Path, encoding: dict[str, Any] | None, words: bool = False) -> CheckedTable:
    stored = None if encoding is None else stored_encoding(encoding)
    return _check(read_sheet(path, CLASS_TITLES, of_classes=True), stored, words)


def check_names(names: Sequence[str], origin: str) -> CheckedTable:
    """A table that has nothing but names."""
    return _check(Sheet(origin, ["class"], list(range(1, len(names) + 1)), [names]), None, words=True)


def _check(sheet: Sheet, stored: Encoding | None, words: bool = False) -> CheckedTable:
    words = stored.words if stored else words
    check_class_count(sheet.origin, len(sheet.row_numbers))
    name_column = _name_column(sheet)
    _drop_footer(sheet, name_column)
    names = _names(sheet, name_column)
    if stored:
        if words and len(sheet.header) == 1:
            blanks = [[""] * len(names)] * len(stored.columns)
            header = [*sheet.header, *(column.name for column in stored.columns)]
            sheet = replace(sheet, header=header, columns=[*sheet.columns, *blanks])
        columns, ignored = stored.columns, _match_columns(sheet, name_column, stored)
    else:
        columns, ignored = detect_columns(sheet, name_column)
    values = [column_values(sheet, column) for column in columns]
    if not words:
        if not columns:
            raise InputError(
                f"{sheet.origin} has no column that describes the classes. Add some, or let the fit read the "
                f"names: see --words.{f' Left out: {", ".join(ignored)}.' if ignored else ''}"
            )
        together = np.hstack(values)
        for row in np.flatnonzero(np.isnan(together).all(axis=1)).tolist():
            problem = f"{names[row][:60]!r} has no values. Fill the row in, or remove it."
            raise sheet.error(row, name_column, problem)
        _refuse_twins(sheet, names, together)
    notes = [*(_summary(sheet, columns, values) if columns else ()), *sheet.notes]
    if not stored and (ratings := shared_scale(columns, values))[1]:
        notes.append(f"{len(ratings[1])} columns are read as ratings on one scale, from 0 to {ratings[0]:g}.")
    if ignored:
        notes.append(f"Columns left out: {some_of(ignored, 12)}.")
    return CheckedTable(sheet, names, columns, values, stored, words, tuple(notes))


def _name_column(sheet: Sheet) -> int:
    titled = [sheet.positions[title] for title in CLASS_TITLES if title in sheet.positions]
    if titled:
        # In a table of animals, `class` may be the taxon, with the names under `species`.
        distinct = (index for index in titled if 2 * len(set(sheet.columns[index])) > len(sheet.row_numbers))
        return next(distinct, titled[0])
    filled = [index for index, cells in enumerate(sheet.columns) if any(cells)]
    is_numbered = len(filled) > 2 and is_row_number(sheet.header[filled[0]], sheet.columns[filled[0]])
    has_names = is_numbered and not readings(sheet.columns[filled[1]][0])[0]
    name_column = filled[1] if has_names else filled[0]
    _refuse_missing_header(sheet, [index for index in filled if index != name_column])
    return name_column


def _refuse_missing_header(sheet: Sheet, described: list[int]) -> None:
    titles = [sheet.header[index] for index in described]
    is_numbered = any(titles == [str(first + n) for n in range(len(titles))] for first in (0, 1))
    like_cells = sum(
        bool(readings(title)[0]) or title in sheet.columns[index]
        for title, index in zip(titles, described, strict=True)
    )
    if 2 * like_cells > len(titles) and not (is_numbered and len(titles) > 2):
        raise InputError(
            f"{sheet.origin} seems to have no header: it starts with {some_of(sheet.header, 4)}. "
            "Add a first row that names the columns, with `class` over the names."
        )


def _drop_footer(sheet: Sheet, name_column: int) -> None:
    """Leave out totals, and remarks set apart from the table by an empty row or a #."""
    numbers = sheet.row_numbers
    end = len(numbers)
    for row in range(len(numbers) - 1, 0, -1):
        filled = [cells[row] for cells in sheet.columns if cells[row]]
        if match_name(sheet.columns[name_column][row]).rstrip(":") in _SUMMARY_ROWS:
            end = row
        elif len(filled) != 1:
            break
        elif filled[0].startswith("#") or (
            numbers[row] - numbers[row - 1] > 1 and len(filled[0].split()) > 3
        ):
            end = row
    if end < len(numbers):
        sheet.notes.append(f"Rows from {numbers[end]} on were left out, as totals or remarks.")
        sheet.row_numbers = numbers[:end]
        sheet.columns = [cells[:end] for cells in sheet.columns]


def _names(sheet: Sheet, name_column: int) -> tuple[str, ...]:
    names = tuple(" ".join(name.split()) for name in sheet.columns[name_column])
    first_with: dict[str, int] = {}
    for row, name in enumerate(names):
        if not match_name(name):
            raise sheet.error(row, name_column, "the class has no name. Name it, or remove the row.")
        if (first := first_with.setdefault(match_name(name), row)) != row:
            problem = f"{name!r} repeats {names[first]!r} of row {sheet.row_numbers[first]}."
            raise sheet.error(row, name_column, f"{problem} Keep one row for each class.")
    return names


def _match_columns(sheet: Sheet, name_column: int, stored: Encoding) -> list[str]:
    """Refuse a table that lacks one of the model's columns. Return those that the model does not use."""
    needed = {match_name(title): title for column in stored.columns for title in titles_of(sheet, column)}
    extra = [sheet.header[i] for key, i in sheet.positions.items() if key not in needed and i != name_column]
    if missing := [title for key, title in needed.items() if key not in sheet.positions]:
        nearest = suggestion(missing[0], extra).replace("Did you mean", "Is it")
        raise InputError(
            f"{sheet.origin} lacks {counted(len(missing), 'column')} of the model: {some_of(missing)}."
            f"{nearest} Add each, with blank cells where you do not know."
        )
    return [f"{title} (not in the model)" for title in extra]


def _refuse_twins(sheet: Sheet, names: Sequence[str], vectors: NDArray[np.floating[Any]]) -> None:
    rows_with = defaultdict(list)
    for row, vector in enumerate(vectors):
        # Adding zero makes -0.0 and 0.0 the same bytes.
        rows_with[(vector + 0).tobytes()].append(row)
    twins = [
        some_of((f"{names[row]!r} (row {sheet.row_numbers[row]})" for row in rows), separator=" = ")
        for rows in rows_with.values()
        if len(rows) > 1
    ]
    if twins:
        raise InputError(
            f"{sheet.origin} describes some classes identically. Add a column that tells them apart:"
            f"{lines_of(twins, 10)}"
        )


def _summary(sheet: Sheet, columns: list[Column], values: list[Values]) -> list[str]:
    by_kind = defaultdict(list)
    constant = []
    for column, block in zip(columns, values, strict=True):
        known = block[~np.isnan(block).any(axis=1)]
        by_kind[column.kind].append(f"{column.name}{_details(column, known)}")
        if len(block) > 1 and (known == known[:1]).all():
            constant.append(column.name)
    size = f"{counted(len(sheet.row_numbers), 'class')}, {counted(len(columns), 'column')}"
    lines = [f"{Path(sheet.origin).name}: {size}."]
    lines += [f"  {kind}: {some_of(described, 8)}" for kind, described in by_kind.items()]
    if blanks := sum(int(np.isnan(block).any(axis=1).sum()) for block in values):
        lines.append(f"  unknown: {counted(blanks, 'cell')}, each taken as its column's mean")
    if constant:
        lines.append(f"The same wherever known, so of no use (a blank is not a no): {some_of(constant)}.")
    lines += [slip for column in columns for slip in _likely_slips(column)]
    texts = (sheet.cells(column.name) for column in columns if column.kind == "text")
    if long := sum(len(cell.split()) > WORDS_READ for cells in texts for cell in cells):
        lines.append(
            f"Only about the first {WORDS_READ} words are read, which cuts {counted(long, 'text')} short."
        )
    return lines


def _likely_slips(column: Column) -> list[str]:
    """Categories spelt almost alike may be two, so they are pointed out rather than merged or refused."""
    words = [word for word in column.categories[:_MOST_COMPARED] if not any(map(str.isdigit, word))]
    return [
        f"Column {column.name!r} has both {word!r} and {alike[0]!r}. If one is a slip, correct it."
        for place, word in enumerate(words)
        if (alike := difflib.get_close_matches(word, words[place + 1 :], n=1, cutoff=0.85))
    ][:3]


def _details(column: Column, known: Values) -> str:
    if column.kind == "number" and known.size:
        return f" ({known.min():g} to {known.max():g}{' ' * bool(column.unit)}{column.unit})"
    details = {
        "category": some_of(column.categories, 8),
        "embedding": counted(column.size, "value"),
        "text": f"embedded by {SENTENCE_MODEL}",
    }
    return f" ({details[column.kind]})" if column.kind in details else ""
