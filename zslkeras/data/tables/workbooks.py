"""Read the cells of a workbook."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from zslkeras.data.limits import MAX_TABLE_BYTES, too_large
from zslkeras.data.tables.cells import cell_text
from zslkeras.support.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
# A sheet is held in memory as a full rectangle, however few of its cells are filled.
_MOST_CELLS = 40_000_000
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def workbook_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the name and the rows of each visible sheet. Row 1 of a sheet is its first list."""
    try:
        if zipfile.is_zipfile(path):
            _check_archive(path)
        with CalamineWorkbook.from_path(path) as book:
            for about in book.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                    has_merges = path.suffix.lower() != ".ods"
                    yield about.name, _rows(book.get_sheet_by_name(about.name, load_merged_cells=has_merges))
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or .csv, unlocked."
        ) from error


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        if sum(part.file_size for part in parts) > MAX_TABLE_BYTES:
            raise too_large(f"{path}, once unpacked,")
        for part in parts:
            xml = archive.read(part)
            if (extent := _EXTENT.search(xml[:2000])) and _cell_count(*extent.groups()) > _MOST_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches to cell {b''.join(extent.groups()).decode()}. "
                    "Delete the rows and columns outside the table."
                )
            # A formula that no spreadsheet has worked out yet would read as a blank.
            if b"</f>" in xml and (formula := _UNCALCULATED.search(xml)):
                raise InputError(
                    f"{path}: cell {formula[1].decode()} holds a formula with no result. "
                    "Open the file in a spreadsheet and save it."
                )


def _cell_count(last_column: bytes, last_row: bytes) -> int:
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last_column)))
    return width * int(last_row)


def _rows(sheet: Any) -> list[list[str]]:
    rows = [
        [cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if top >= len(rows) or left >= len(rows[top]):
            continue
        # A merged cell shows its value in every place it covers, but a title across the page stays one cell.
        is_title = sum(map(bool, rows[top])) == 1
        for row in rows[top : bottom + 1] if not is_title else ():
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows
