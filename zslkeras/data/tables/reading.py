"""Read a class table: a row for each class, and columns of any kind."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zslkeras.config.settings import InMemory
from zslkeras.data.limits import FEWEST_SEEN_CLASSES, check_class_count
from zslkeras.data.names import counted, lines_of, match_name, some_of
from zslkeras.data.sentences import UNREAD_TEXT, embed_sentences
from zslkeras.data.tables.cells import is_unknown, readings
from zslkeras.data.tables.encoding import Column, Encoding, Values, stored_encoding
from zslkeras.data.tables.footers import drop_footer
from zslkeras.data.tables.headers import refuse_missing_header
from zslkeras.data.tables.kinds import detect_columns, is_row_number
from zslkeras.data.tables.phrases import row_phrases
from zslkeras.data.tables.records import records_sheet
from zslkeras.data.tables.scaling import fit_encoding, shared_scale
from zslkeras.data.tables.sheets import Sheet, read_sheet
from zslkeras.data.tables.summary import summary
from zslkeras.data.tables.values import table_values, titles_of
from zslkeras.data.task import ClassTable, Row
from zslkeras.support.errors import InputError, suggestion

CLASS_TITLES = ("class", "class name", "classname", "classes", "label", "name", "species")
# A model keeps its rows as written, and reads them each time it is opened.
_MOST_KEPT_CELLS, _MOST_KEPT_LETTERS = 500_000, 16_000_000


class CheckedTable:
    """A table that has passed its checks. Encoding is a later step, because descriptions load TensorFlow."""

    def __init__(
        self, sheet: Sheet, name_column: int, stored: Encoding | None, words: bool, seen: Sequence[int] = ()
    ) -> None:
        check_class_count(sheet.origin, len(sheet.row_numbers))
        self.sheet, self.stored, self.words = sheet, stored, stored.words if stored else words
        self.names, self._name_column = class_names(sheet, name_column), name_column
        self._seen = list(seen or range(len(self.names)))
        if stored:
            ignored = _match_columns(sheet, name_column, stored)
            self.columns, self.values = stored.columns, table_values(sheet, stored.columns)
            self._word_columns = [c for c in stored.word_columns if match_name(c.name) in sheet.positions]
        else:
            ignored = self._detect()
        if not (self.words or self.columns):
            raise InputError(
                f"{sheet.origin} has no column that describes the classes. Add some, or let the fit read the "
                f"names: see --words.{f' Left out: {", ".join(ignored)}.' if ignored else ''}"
            )
        if not (self.words or seen):
            together = np.hstack(self.values)
            for row in np.flatnonzero(np.isnan(together).all(axis=1)).tolist():
                problem = f"{self.names[row][:60]!r} has no values. Fill the row in, or remove it."
                raise sheet.error(row, name_column, problem)
            self._refuse_twins(together)
        notes = [*(summary(sheet, self.columns, self.values) if self.columns else ()), *sheet.notes]
        if not stored and (ratings := shared_scale(self.columns, [b[self._seen] for b in self.values]))[1]:
            notes.append(
                f"{len(ratings[1])} columns are read as ratings on one scale, from 0 to {ratings[0]:g}."
            )
        self.notes = (*notes, *[f"Columns left out: {some_of(ignored, 12)}."] * bool(ignored))

    def learnt_from(self, seen: Sequence[int]) -> Self:
        """Take scales, means and categories from these rows alone, unless they are too few to train on."""
        if self.stored or len(seen) < FEWEST_SEEN_CLASSES:
            return self
        return type(self)(self.sheet, self._name_column, None, self.words, seen)

    def encode(self) -> ClassTable:
        values = [
            self._embedded(column) if column.kind == "text" else block
            for column, block in zip(self.columns, self.values, strict=True)
        ]
        encoding = self.stored or fit_encoding(self.columns, [block[self._seen] for block in values])
        if not self.stored:
            encoding.words, encoding.word_columns = self.words, self._word_columns
        vectors = encoding.vectors(values) if values else np.zeros((len(self.names), 0), "float32")
        if not self.words:
            self._refuse_twins(vectors)
        phrases = row_phrases(self.sheet, [*self.columns, *self._word_columns]) if self.words else ()
        return ClassTable(
            self.names, vectors, encoding.labels, encoding.to_json(), phrases, rows=self._rows()
        )

    def _rows(self) -> tuple[Row, ...] | None:
        sheet = self.sheet
        if (
            len(sheet.header) * len(self.names) > _MOST_KEPT_CELLS
            or sum(len(cell) for cells in sheet.columns for cell in cells) > _MOST_KEPT_LETTERS
        ):
            return None
        return written_rows(sheet, self._name_column)

    def _detect(self) -> list[str]:
        """Find the columns and their values. Return those that are left out."""
        found, ignored = detect_columns(self.sheet, self._name_column, self._seen)
        self.columns, self.values, self._word_columns = [], [], []
        for column, block in zip(found, table_values(self.sheet, found), strict=True):
            if (is_blank := np.isnan(learnt := block[self._seen])).all():
                self._word_columns.append(column)
                ignored.append(
                    f"{column.name} (no seen class has a value{'; read as words only' * self.words})"
                )
                continue
            if column.kind == "number" and not column.unit and np.isin(learnt[~is_blank], (0, 1)).all():
                column.kind, column.may_count = "yes/no", True
            self.columns.append(column)
            self.values.append(block)
        return ignored

    def _embedded(self, column: Column) -> Values:
        values = np.full((len(self.names), column.size), np.nan)
        cells = self.sheet.cells(column.name)
        # A vector's last digits depend on its batch, which unseen classes must not share with seen ones.
        for part in (self._seen, sorted(set(range(len(cells))) - set(self._seen))):
            if rows := [row for row in part if not is_unknown(cells[row])]:
                values[rows] = embed_sentences([" ".join(cells[row].split()) for row in rows])
        return values

    def _refuse_twins(self, vectors: NDArray[np.floating[Any]]) -> None:
        rows_with = defaultdict(list)
        for row, vector in enumerate(vectors):
            # Adding zero makes -0.0 and 0.0 the same bytes.
            rows_with[(vector + 0).tobytes()].append(row)
        if not (twins := [rows for rows in rows_with.values() if len(rows) > 1]):
            return
        pairs = zip(self.columns, self.values, strict=True)
        differing = {column.kind for column, block in pairs if np.ptp(block[twins[0]], axis=0).max() > 0}
        cause = "describes some classes identically. Add a column that tells them apart"
        if "text" in differing:
            cause = f"has classes that differ {UNREAD_TEXT}"
        elif differing or len(self._seen) < len(self.names):
            # They differ in what no seen class teaches. The fit names them, and serves the other classes.
            return
        named = (
            [f"{self.names[row]!r} (row {self.sheet.row_numbers[row]})" for row in rows] for rows in twins
        )
        raise InputError(f"{self.sheet.origin} {cause}:{lines_of((some_of(n, 5, ' = ') for n in named), 10)}")


def written_rows(sheet: Sheet, name_column: int) -> tuple[Row, ...]:
    kept = [index for index, title in enumerate(sheet.header) if title and index != name_column]
    return tuple({sheet.header[i]: cells[i] for i in kept} for cells in zip(*sheet.columns, strict=True))


def read_class_table(path: Path | str, encoding: dict[str, Any] | None = None) -> ClassTable:
    """Read a CSV, TSV or workbook. With a model's `encoding`, match columns by name and encode as it did."""
    return check_table(Path(path), encoding).encode()


def encode_rows(rows: Any, encoding: dict[str, Any] | None) -> ClassTable:
    """Do as `read_class_table` on a data frame, or on dicts that have a "class". A key left out is unknown."""
    if isinstance(rows, list | tuple) and not rows:
        raise InputError("No classes were given. Pass a dict for each.")
    stored = None if encoding is None else stored_encoding(encoding)
    expected = [column.name for column in (*stored.columns, *stored.word_columns)] if stored else []
    sheet = records_sheet(rows, "The list of classes", expected)
    known = {*map(match_name, expected), match_name(sheet.header[name_column := _given_name_column(sheet)])}
    if stored and (extra := [title for title in sheet.header if match_name(title) not in known]):
        raise InputError(f"The model has no column {extra[0]!r}.{suggestion(extra[0], expected)}")
    return CheckedTable(sheet, name_column, stored, words=False).encode()


def class_sheet(table: Path | InMemory) -> tuple[Sheet, int]:
    """A table's rows that are classes, and the column of their names."""
    if isinstance(table, InMemory):
        sheet = records_sheet(table.value, "The class table")
        return sheet, _given_name_column(sheet)
    sheet = read_sheet(table.expanduser(), CLASS_TITLES, of_classes=True)
    name_column = _name_column(sheet)
    refuse_missing_header(sheet.origin, sheet.header, sheet.columns, name_column, CLASS_TITLES)
    drop_footer(sheet, name_column)
    return sheet, name_column


def check_table(table: Path | InMemory, encoding: dict[str, Any] | None, words: bool = False) -> CheckedTable:
    stored, (sheet, name_column) = None if encoding is None else stored_encoding(encoding), class_sheet(table)
    if stored and stored.words and len(sheet.header) == 1:
        blanks = [[""] * len(sheet.row_numbers)] * len(stored.columns)
        header = [*sheet.header, *(column.name for column in stored.columns)]
        sheet = replace(sheet, header=header, columns=[*sheet.columns, *blanks])
    return CheckedTable(sheet, name_column, stored, words)


def check_names(names: Sequence[str], origin: str) -> CheckedTable:
    """A table that has nothing but names."""
    return CheckedTable(Sheet(origin, ["class"], range(1, len(names) + 1), [names]), 0, None, words=True)


def _given_name_column(sheet: Sheet) -> int:
    if sheet.find(CLASS_TITLES) is None:
        raise InputError(f"{sheet.origin} has no name for its classes. Put each under the key 'class'.")
    return _name_column(sheet)


def _name_column(sheet: Sheet) -> int:
    if titled := [sheet.positions[title] for title in CLASS_TITLES if title in sheet.positions]:
        # In a table of animals, `class` may be the taxon, with the names under `species`.
        distinct = (index for index in titled if 2 * len(set(sheet.columns[index])) > len(sheet.row_numbers))
        return next(distinct, titled[0])
    filled = [index for index, cells in enumerate(sheet.columns) if any(cells)]
    is_numbered = len(filled) > 2 and is_row_number(sheet.header[filled[0]], sheet.columns[filled[0]])
    return filled[is_numbered and not all(readings(cell)[0] for cell in sheet.columns[filled[1]] if cell)]


def class_names(sheet: Sheet, name_column: int) -> tuple[str, ...]:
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
    used = {
        *needed,
        match_name(sheet.header[name_column]),
        *(match_name(c.name) for c in stored.word_columns),
    }
    extra = [sheet.header[index] for key, index in sheet.positions.items() if key not in used]
    if missing := [title for key, title in needed.items() if key not in sheet.positions]:
        nearest = suggestion(missing[0], extra).replace("Did you mean", "Is it")
        raise InputError(
            f"{sheet.origin} lacks {counted(len(missing), 'column')} of the model: {some_of(missing)}."
            f"{nearest} Add each, with blank cells where you do not know."
        )
    return [f"{title} (not in the model)" for title in extra]
