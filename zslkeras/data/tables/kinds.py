"""Tell what kind each column of a user's table is, and which columns describe no class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from zslkeras.data.limits import check_value_count
from zslkeras.data.names import match_name
from zslkeras.data.sentences import SENTENCE_SIZE
from zslkeras.data.tables.cells import TICKS, YES_NO, categories_in, number_list, readings
from zslkeras.data.tables.encoding import Column
from zslkeras.data.tables.sheets import Sheet
from zslkeras.data.tables.values import known_cells, plain_numbers
from zslkeras.support.errors import InputError

_TEXT_TITLE = re.compile(r"(\w+ )?descriptions?( \w+)?|text|captions?|definition|summary")
_OTHER_NAME_TITLE = re.compile(r"(\w+ )?name|label|species|folder")
_IGNORED_TITLES = {
    "a row number": re.compile(r"((class|label|species|taxon|row) )?(id|index)|#|no\.?|nr\.?|row|unnamed: 0"),
    "remarks": re.compile(r"(notes?|comments?|remarks?)"),
    "unseen classes are chosen by folders and --unseen": re.compile(r"split|(is )?(un)?seen"),
}
_FORMULA_OR_ERROR = re.compile(r"#(div/0|ref|value|num|null|name)[!?]|#{3,}|=\S.*", re.IGNORECASE)
_SAMPLE = 200
_FEWEST_EMBEDDING_COLUMNS = 8
_FEWEST_TO_IGNORE_NAMES = 12


def detect_columns(sheet: Sheet, name_column: int) -> tuple[list[Column], list[str]]:
    """Return the columns that describe the classes, and the others with the reason for leaving each out."""
    columns, ignored = [], []
    embeddings = _spread_embeddings(sheet, name_column)
    for index, (title, cells) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        if index == name_column:
            continue
        if index in embeddings:
            if embeddings[index].parts[0] == title:
                columns.append(embeddings[index])
        elif not title:
            if any(cells) and not (index == 0 and is_row_number("", cells)):
                raise InputError(
                    f"{sheet.origin}: column {index + 1} has values but no name. Name it in the header."
                )
        elif isinstance(found := _detect(sheet, index), Column):
            columns.append(found)
        else:
            ignored.append(f"{title} ({found})")
    check_value_count(sheet.origin, sum(column.size for column in columns))
    return columns, ignored


def is_row_number(title: str, cells: Sequence[str]) -> bool:
    if title:
        return bool(_IGNORED_TITLES["a row number"].fullmatch(match_name(title)))
    return all(map(str.isdigit, cells))


def _detect(sheet: Sheet, index: int) -> Column | str:
    """A kind goes by most of the cells, so that a slip in one is reported rather than made a category."""
    name, cells = sheet.header[index], sheet.columns[index]
    for reason, titles in _IGNORED_TITLES.items():
        if titles.fullmatch(match_name(name)):
            return reason
    if _OTHER_NAME_TITLE.fullmatch(match_name(name)) and len(set(cells)) == len(cells):
        return "another name for the class"
    if (numbers := plain_numbers(cells)) is not None:
        numbers = numbers[~np.isnan(numbers)]
        is_binary = ((numbers == 0) | (numbers == 1)).all()
        return Column(name=name, kind="yes/no" if is_binary else "number") if numbers.size else "empty"
    known = Counter(cell.lower() for _, cell in known_cells(cells))
    if not known:
        return "empty"
    for cell in filter(_FORMULA_OR_ERROR.fullmatch, dict.fromkeys(cells)):
        problem = f"{cell[:40]!r} is a formula or a spreadsheet's error. Write the value."
        raise sheet.error(cells.index(cell), index, problem)
    if _is_yes_no(sheet, index, known):
        return Column(name=name, kind="yes/no")
    if _TEXT_TITLE.fullmatch(match_name(name)) and not number_list(next(iter(known))):
        return Column(name=name, kind="text", size=SENTENCE_SIZE)

    sample = sorted(known)[:: max(1, len(known) // _SAMPLE)]
    half = sum(known[cell] for cell in sample) / 2
    units: Counter[str] = Counter()
    for cell in sample:
        values, unit = readings(cell)
        units[unit] += known[cell] * bool(values)
    if units.total() >= half:
        return Column(name=name, kind="number", unit=units.most_common(1)[0][0])
    sizes = Counter(len(listed) for cell in sample[:20] if (listed := number_list(cell)))
    if 2 * sizes.total() >= len(sample[:20]):
        return Column(name=name, kind="embedding", size=sizes.most_common(1)[0][0])
    return _words(name, known)


def _words(name: str, known: Counter[str]) -> Column | str:
    uses: Counter[str] = Counter()
    for cell, count in known.items():
        uses.update(dict.fromkeys(categories_in(cell), count))
    if not uses:
        return "empty"
    is_long = sum(len(category.split()) for category in uses) >= 4 * len(uses)
    if is_long and 2 * len(known) > known.total():
        return Column(name=name, kind="text", size=SENTENCE_SIZE)
    if known.total() >= _FEWEST_TO_IGNORE_NAMES and max(uses.values()) == 1:
        return "no two classes share a value; call it `description` to have it read as text"
    return Column(name=name, kind="category", size=len(uses), categories=sorted(uses))


def _is_yes_no(sheet: Sheet, index: int, known: Counter[str]) -> bool:
    cells = sheet.columns[index]
    if known.keys() <= TICKS and not ("+" in known and "-" in cells) and known.total() < len(cells):
        row = next(row for row, cell in enumerate(cells) if cell.lower() not in TICKS)
        raise sheet.error(row, index, "a cell with no tick would mean unknown. Write `no` where you mean no.")
    # Single letters prove little: n may be north, and f female.
    plain = sum(count for cell, count in known.items() if cell.isalpha() and len(cell) > 1 and cell in YES_NO)
    return known.keys() <= YES_NO.keys() or 2 * plain > known.total()


def _spread_embeddings(sheet: Sheet, name_column: int) -> dict[int, Column]:
    """Find numbered columns of signed numbers, such as e0 to e383. Their values share one scale."""
    families = defaultdict(list)
    for index, title in enumerate(sheet.header):
        if index != name_column and (stem := title.rstrip("0123456789")) != title:
            families[match_name(stem).strip(" .-")].append(index)
    embeddings: dict[int, Column] = {}
    for stem, members in families.items():
        if len(members) < _FEWEST_EMBEDDING_COLUMNS:
            continue
        signed = sum(
            any(cell[:1] in ("-", "−") and cell != "-" for cell in sheet.columns[i]) for i in members
        )
        if 2 * signed > len(members):
            parts = [sheet.header[index] for index in members]
            name = stem if stem and stem not in sheet.positions else f"{parts[0]} to {parts[-1]}"
            embeddings |= dict.fromkeys(
                members, Column(name=name, kind="embedding", size=len(parts), parts=parts)
            )
    return embeddings
