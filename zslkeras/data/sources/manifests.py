"""Images listed in a table: path and class, and optionally group and split."""

from pathlib import Path

from zslkeras.data.images import require_files
from zslkeras.data.names import match_name, some_of
from zslkeras.data.sources.labelled import LabelledRows, is_test
from zslkeras.data.tables.cells import is_unknown
from zslkeras.data.tables.reading import CLASS_TITLES
from zslkeras.data.tables.sheets import Sheet, read_sheet
from zslkeras.data.writing import as_written
from zslkeras.support.errors import InputError

_PATH_TITLES = ("path", "image path", "file path", "filepath", "file", "filename", "file name", "image")


def manifest_rows(path: Path) -> LabelledRows:
    """Paths are relative to the manifest."""
    return sheet_rows(read_sheet(path, _PATH_TITLES, of_classes=False), path.parent, path.stem)


def sheet_rows(sheet: Sheet, folder: Path, name: str) -> LabelledRows:
    path_column, class_column = _required(sheet, _PATH_TITLES), _required(sheet, CLASS_TITLES)
    group_column, split_column = sheet.find(["group"]), sheet.find(["split"])

    # Paths may have been written on Windows.
    images = [folder / cell.replace("\\", "/") for cell in sheet.columns[path_column]]
    require_files(images, f"Correct the paths in {sheet.origin}, which start from {folder.absolute()}:")
    class_names = [*map(as_written, sheet.columns[class_column])]
    rows = LabelledRows(sheet.origin, name, class_names, images=images, notes=sheet.notes)
    rows.row_numbers = sheet.row_numbers
    if group_column is not None:
        rows.groups = ["" if is_unknown(cell) else match_name(cell) for cell in sheet.columns[group_column]]
    if split_column is not None and any(words := sheet.columns[split_column]):
        rows.is_test = is_test(words, lambda row, problem: sheet.error(row, split_column, problem))
    used = (path_column, class_column, group_column, split_column)
    if unused := [title for index, title in enumerate(sheet.header) if title and index not in used]:
        rows.notes.append(
            f"Columns of {Path(sheet.origin).name} left out: {some_of(unused)}. It may have `group` and `split`."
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
