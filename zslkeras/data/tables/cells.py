"""What the text of one cell can mean: unknown, yes or no, a number, a list of numbers, or categories."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np

from zslkeras.data.names import match_name

LARGEST_NUMBER = 1e30
"""Sums of squares of anything larger could overflow."""
UNKNOWN = frozenset({"", "?", "-", "–", "—", "--", "na", "n/a", "n.a.", "#n/a", "nan", "null", "unknown"})
TICKS = frozenset({"x", "+", "✓", "✔"})
_YES = ("yes", "y", "true", "t", "1", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "verdadero", *TICKS)
_NO = ("no", "n", "false", "f", "0", "nein", "falsch", "non", "faux", "falso", "✗", "✘")
YES_NO = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)

_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1.234 and 1,234: a fraction in one country and a thousand in another."""
_NOTATIONS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{2,3}})*[{groups} '’]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?"
    )
    for mark, groups in ((".", ","), (",", "."))
}
_AMOUNT = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[$€£¥]?) ?(?P<number>[-+]?[.,]?\d(?:[\d.,'’]| (?=\d))*+(?:e[-+]?\d+)?)"
    r" ?(?P<after>[%$€£¥°]|°?[^\W\d_]+[23]?(?:[ /][^\W\d_]+[23]?){0,2}\.?)?"
)
_ROUGHLY = re.compile(
    r"^(?:[~∼≈]|(?:about|around|roughly|approx\w*|circa|ca)\b\.?|c\.) ?| ?(?:±|\+/-) ?[\d.,]+"
)
_TO = re.compile(r"(?<=\S)(?: ?[-–—~] ?| to )")
_AND = re.compile(r"(?:^| )(?:and|or|&|\+) |(?<!\d)/(?!\d)")


def cell_text(value: object) -> str:
    """Write a workbook's or a Python value as the text that reads back as it."""
    if isinstance(value, list | tuple | np.ndarray):
        items = [cell_text(item) for item in value]
        return "; ".join(items) if all(isinstance(item, str) for item in value) else f"[{', '.join(items)}]"
    if isinstance(value, float | np.floating):
        text = repr(float(value)).removesuffix(".0")
        return text + "0" if _EITHER_WAY.fullmatch(text) else text
    return "" if value is None else str(value).strip()


def is_unknown(cell: str) -> bool:
    return cell.lower() in UNKNOWN


def readings(cell: str) -> tuple[dict[str, float], str]:
    """The cell's value, or a range's middle, under each decimal mark that fits it, and its unit."""
    text = _ROUGHLY.sub("", unicodedata.normalize("NFKC", cell[:100]).replace("−", "-").lower())
    parts = [text] if _AMOUNT.fullmatch(text) else _TO.split(text, maxsplit=1)
    ends = [found for part in parts if (found := _AMOUNT.fullmatch(part))]
    units = {end["before"] + (end["after"] or "") for end in ends} - {""}
    if len(ends) < len(parts) or len(units) > 1 or len(cell) >= 100:
        return {}, ""
    numbers, values = [end["sign"] + end["number"] for end in ends], {}
    for mark, notation in _NOTATIONS.items():
        if all(map(notation.fullmatch, numbers)):
            span = [float(re.sub(rf"[^\d{mark}e+-]", "", number).replace(",", ".")) for number in numbers]
            if -LARGEST_NUMBER <= span[0] <= span[-1] <= LARGEST_NUMBER:
                values[mark] = (span[0] + span[-1]) / 2
    return values, "".join(units) if values else ""


def number_list(cell: str) -> list[float] | None:
    """Read `[0.1, 0.2]`, or four or more numbers with no brackets."""
    inside = (cell.replace(",", ".") if ";" in cell else cell).strip("[]() ")
    try:
        numbers = [float(part) for part in re.split(r"[\s,;]+", inside.strip())]
    except ValueError:
        return None
    is_list = len(numbers) >= (2 if cell[0] in "[(" else 4)
    return numbers if is_list and all(abs(number) <= LARGEST_NUMBER for number in numbers) else None


def categories_in(cell: str, whole: Collection[str] = ()) -> set[str]:
    """A cell may name several: `black; white`, `black/white`. A model's own categories stay `whole`."""
    listed = (match_name(part).rstrip(".") for part in re.split(r"[;,|\n]", cell))
    return {word.strip() for part in listed for word in ([part] if part in whole else _AND.split(part))} - {
        ""
    }
