"""Images listed in a table: path and class, and optionally group and split."""

from pathlib import Path

import numpy as np

from zslkeras.data.images import require_files
from zslkeras.data.names import match_name, some_of
from zslkeras.data.sources.labelled import IS_TEST, LabelledRows
from zslkeras.data.tables.cells import is_unknown
from zslkeras.data.tables.reading import CLASS_TITLES
from zslkeras.data.tables.sheets import Sheet, read_sheet
from zslkeras.support.errors import InputError

_PATH_TITLES = ("path", "image path", "file path", "filepath", "file", "filename", "file name", "image")


def manifest_rows(path: Path) -> LabelledRows:
    sheet = read_sheet(path, _PATH_TITLES, of_classes=False)
    path_column, class_column = _required(sheet, _PATH_TITLES), _required(sheet, CLASS_TITLES)
    group_column, split_column = sheet.find(["group"]), sheet.find(["split"])

    # Paths are relative to the manifest, and may have been written on Windows.
    images = [path.parent / cell.replace("\\", "/") for cell in sheet.columns[path_column]]
    require_files(images, f"Correct the paths in {path}, which start from its own folder:")
    rows = LabelledRows(str(path), path.stem, sheet.columns[class_column], images=images, notes=sheet.notes)
    for number, name in zip(sheet.row_numbers, rows.class_names, strict=True):
        rows.places.setdefault(name, f" (row {number})")
    if group_column is not None:
        rows.groups = ["" if is_unknown(cell) else match_name(cell) for cell in sheet.columns[group_column]]
    if split_column is not None and any(sheet.columns[split_column]):
        rows.is_test = np.array([_is_test(sheet, row, split_column) for row in range(len(images))])
    used = (path_column, class_column, group_column, split_column)
    if unused := [title for index, title in enumerate(sheet.header) if title and index not in used]:
        rows.notes.append(
            f"Columns of {path.name} left out: {some_of(unused)}. It may have `group` and `split`."
        )
    return rows


def _required(sheet: Sheet, titles: tuple[str, ...]) -> int:
    column = sheet.find(titles)
    if column is None:
        raise InputError(
            f"{sheet.origin} has no column {titles[0]!r}; its header is {some_of(sheet.header)}. "
            "A manifest has the columns path and class, and optionally group and split."
        )
    if "" in sheet.columns[column]:
        raise sheet.error(
            sheet.columns[column].index(""), column, "the cell is blank. Fill it, or remove the row."
        )
    return column


def _is_test(sheet: Sheet, row: int, column: int) -> bool:
    word = sheet.columns[column][row]
    if match_name(word) not in IS_TEST:
        raise sheet.error(row, column, f"{word!r} is no split. Write train or test in every row.")
    return IS_TEST[match_name(word)]
