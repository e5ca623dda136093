"""What the text of one cell can mean: unknown, yes or no, a number, a list of numbers, or categories."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from zslkeras.data.names import match_name

LARGEST_NUMBER = 1e30
"""Sums of squares of anything larger could overflow."""
UNKNOWN = frozenset({"", "?", "-", "–", "—", "--", "na", "n/a", "n.a.", "#n/a", "nan", "null", "unknown"})
TICKS = frozenset({"x", "+", "✓", "✔"})
YES_NO = {
    **dict.fromkeys(
        ("yes", "y", "true", "t", "1", "ja", "wahr", "oui", "vrai", "sí", "verdadero", *TICKS), 1.0
    ),
    **dict.fromkeys(("no", "n", "false", "f", "0", "nein", "falsch", "non", "faux", "falso", "✗", "✘"), 0.0),
}

_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1.234 and 1,234: a fraction in one country and a thousand in another."""
_NOTATIONS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{2,3}})*[{groups} '’]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, groups in ((".", ","), (",", "."))
}
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[$€£¥]?) ?(?P<number>[-+]?[.,]?\d(?:[\d.,'’]| (?=\d))*(?:[eE][-+]?\d+)?)"
    r" ?(?P<after>[%$€£¥]|°?[^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?|°)?"
)
_LIST_SEPARATORS = re.compile(r"[\s,;]+")


def cell_text(value: object) -> str:
    """Write a workbook's or a Python value as the text that reads back as it."""
    if value is None:
        return ""
    if isinstance(value, list | tuple | np.ndarray):
        items = [cell_text(item) for item in value]
        return "; ".join(items) if all(isinstance(item, str) for item in value) else f"[{', '.join(items)}]"
    if isinstance(value, float | np.floating):
        text = repr(float(value)).removesuffix(".0")
        return text + "0" if _EITHER_WAY.fullmatch(text) else text
    return str(value).strip()


def is_unknown(cell: str) -> bool:
    return cell.lower() in UNKNOWN


def readings(cell: str) -> tuple[dict[str, float], str]:
    """The cell's value under each decimal mark that fits it (none, if it is no number), and its unit."""
    found = len(cell) < 100 and _QUANTITY.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-"))
    if not found:
        return {}, ""
    number, unit = found["sign"] + found["number"], found["before"] + (found["after"] or "").lower()
    values = {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", number).replace(",", "."))
        for mark, notation in _NOTATIONS.items()
        if notation.fullmatch(number)
    }
    if not _in_range(values.values()):
        return {}, ""
    return values, unit


def decimal_marks(columns: Sequence[Sequence[str]]) -> set[str]:
    """The decimal marks that some cell uses beyond doubt."""
    marks: set[str] = set()
    for cells in columns:
        text = "".join(cells)
        for mark in {mark for mark in ".," if mark in text} - marks:
            found = (readings(cell)[0] for cell in cells if mark in cell and not _EITHER_WAY.fullmatch(cell))
            marks.update(next((values for values in found if len(values) == 1), ()))
    return marks


def number_list(cell: str) -> list[float] | None:
    """Read `[0.1, 0.2]`, or four or more numbers with no brackets."""
    inside = cell.strip("[]() ")
    if ";" in inside:
        inside = inside.replace(",", ".")
    try:
        numbers = [float(part) for part in _LIST_SEPARATORS.split(inside.strip())]
    except ValueError:
        return None
    is_list = len(numbers) >= (2 if cell[0] in "[(" else 4)
    return numbers if is_list and _in_range(numbers) else None


def _in_range(numbers: Iterable[float]) -> bool:
    return all(abs(number) <= LARGEST_NUMBER for number in numbers)


def categories_in(cell: str) -> set[str]:
    """A cell may name several, as in `black; white`."""
    return {match_name(part).rstrip(".") for part in re.split(r"[;,|\n]", cell)} - {""}
