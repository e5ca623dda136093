"""Read the cells of a workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from zslkeras.data.limits import MAX_TABLE_BYTES, too_large
from zslkeras.data.tables.cells import cell_text
from zslkeras.support.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
# A sheet is held in memory as a full rectangle, however few of its cells are filled.
_MOST_CELLS = 40_000_000
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_STYLES = "xl/styles.xml"
_XLSX_NUMBER = re.compile(
    rb'(?P<start><c (?![^>]*\bt="[^n])[^>]*\bs="(?P<style>\d+)"[^>/]*)>(<f[^<]*(</f>)?)?<v>(?P<value>[-+.\dEe]+)</v>'
)
_ODS_PERCENTAGE = re.compile(
    rb'(?P<start>office:value-type=)"percentage" office:value="(?P<value>[-+.\dEe]+)"'
)
_XLSX_TEXT, _ODS_TEXT = b'%b t="str"><v>%b</v>', b'%b"string" office:string-value="%b"'


def workbook_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the name and the rows of each visible sheet. Row 1 of a sheet is its first list."""
    try:
        with CalamineWorkbook.from_object(
            _checked_archive(path) if zipfile.is_zipfile(path) else path
        ) as book:
            for about in book.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                    has_merges = path.suffix.lower() != ".ods"
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
                    yield about.name, _rows(sheet, sheet.merged_cell_ranges if has_merges else [])
    except (CalamineError, zipfile.BadZipFile, OSError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or .csv, unlocked."
        ) from error


def _checked_archive(path: Path) -> io.BytesIO:
    """A copy in which 45% is that text, as in a CSV. A workbook holds 0.45, and calamine gives no formats."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copied := io.BytesIO(), "w") as copy:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels", "mimetype"))]
        if sum(part.file_size for part in parts) > MAX_TABLE_BYTES:
            raise too_large(f"{path}, once unpacked,")
        styles = _percent_styles(archive.read(_STYLES)) if _STYLES in archive.namelist() else set()
        for part in parts:
            xml = archive.read(part)
            if (extent := _EXTENT.search(xml[:2000])) and _cell_count(*extent.groups()) > _MOST_CELLS:
                corner = b"".join(extent.groups()).decode()
                raise InputError(f"{path}: a sheet reaches to {corner}. Delete the cells outside the table.")
            # A formula that no spreadsheet has worked out yet would read as a blank.
            if b"</f>" in xml and (formula := _UNCALCULATED.search(xml)):
                raise InputError(
                    f"{path}: cell {formula[1].decode()} holds a formula with no result. "
                    "Open the file in a spreadsheet and save it."
                )
            if styles:
                xml = _XLSX_NUMBER.sub(
                    lambda cell: _as_shown(cell, _XLSX_TEXT) if cell["style"] in styles else cell[0], xml
                )
            copy.writestr(part.filename, _ODS_PERCENTAGE.sub(lambda cell: _as_shown(cell, _ODS_TEXT), xml))
    copied.seek(0)
    return copied


def _percent_styles(xml: bytes) -> set[bytes]:
    """Formats 9 and 10 are built in. A % that is quoted or escaped does not multiply the value."""
    root = ElementTree.fromstring(xml)
    codes = {"9": "%", "10": "%"} | {
        f.get("numFmtId"): f.get("formatCode", "") for f in root.findall("*/{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId"), "") for style in root.findall("{*}cellXfs/*"))
    return {b"%d" % style for style, code in enumerate(used) if "%" in re.sub(r'"[^"]*"|\\.', "", code)}


def _as_shown(cell: re.Match[bytes], template: bytes) -> bytes:
    percentage = cell_text(round(100 * float(cell["value"]), 10)) + "%"
    return template % (cell["start"].replace(b' t="n"', b""), percentage.encode())


def _cell_count(last_column: bytes, last_row: bytes) -> int:
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last_column)))
    return width * int(last_row)


def _rows(sheet: Any, merged: list[Any]) -> list[list[str]]:
    rows = [
        [cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, left), (bottom, right) in merged:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        # A merged cell shows its value in every place it covers, but a title across the page stays one cell.
        is_title = sum(map(bool, rows[top])) == 1
        for row in rows[top : bottom + 1] if not is_title else ():
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows
