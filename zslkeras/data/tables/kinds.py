"""Tell what kind each column of a user's table is, and which columns describe no class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import mode

import numpy as np

from zslkeras.data.limits import check_value_count
from zslkeras.data.names import match_name
from zslkeras.data.sentences import SENTENCE_SIZE
from zslkeras.data.tables.cells import TICKS, YES_NO, categories_in, is_unknown, number_list, readings
from zslkeras.data.tables.encoding import Column
from zslkeras.data.tables.sheets import Sheet
from zslkeras.data.tables.values import plain_numbers
from zslkeras.support.errors import InputError

_TEXT_TITLE = re.compile(r"(\w+ )?descriptions?( \w+)?|text|captions?|definition|summary")
_OTHER_NAME_TITLE = re.compile(r"(\w+ )?name|label|species|folder")
_IGNORED_TITLES = {
    "a row number": re.compile(r"((class|label|species|taxon|row) )?(id|index)|#|no\.?|nr\.?|row|unnamed: 0"),
    "remarks": re.compile(r"(notes?|comments?|remarks?)"),
    "unseen classes are chosen by folders and --unseen": re.compile(r"split|(is )?(un)?seen"),
}
_NOT_VALUES = {
    "is a formula or a spreadsheet's error. Write the value.": re.compile(
        r"(#(div/0|ref|value|num|null|name)[!?]|#{3,}|=\S.*)$", re.IGNORECASE
    ),
    "is an array as NumPy prints it, which leaves values or digits out. Write its .tolist().": re.compile(
        r"(?s)[\w.]+\(\[+\s*[-+]?\d|\[+np\.|(\[+\s*|([-+]?\d[-+\de.]*[,; ]+){2})[-+]?\d[-+\de.,;\s]*(\.{3}|…)"
    ),
}
# Amounts and bounds that may not be readable, such as `<5` or `5 ft 3 in`; not dates, lists or `4x4`.
_LIKE_NUMBER = re.compile(
    r"([-+~≈<>≤≥=±$€£ ]|(under|over|below|above|up to|at least|at most|(less|more) than|from|between) )*"
    r"\d++(?![;|]|, |x\d|-[a-z]|([-/.])\w+\4\d| \w+ \d{4})(\S*+ ?){0,5}$"
)
_SAMPLE, _FEWEST_EMBEDDING_COLUMNS, _FEWEST_TO_IGNORE_NAMES = 200, 8, 12


def detect_columns(sheet: Sheet, name_column: int, seen: Sequence[int]) -> tuple[list[Column], list[str]]:
    """Return the columns that describe the classes, and the others with the reason for leaving each out."""
    columns, ignored = [], []
    embeddings = _spread_embeddings(sheet, name_column, seen)
    for index, (title, cells) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        if index == name_column or (
            not title and (not any(cells) or (index == 0 and is_row_number("", cells)))
        ):
            continue
        if not title:
            raise InputError(
                f"{sheet.origin}: column {index + 1} has values but no name. Name it in the header."
            )
        if isinstance(found := embeddings.get(index) or _detect(sheet, index, seen), str):
            ignored.append(f"{title} ({found})")
        elif found.parts[:1] in ([], [title]):
            columns.append(found)
    check_value_count(sheet.origin, sum(column.size for column in columns))
    return columns, ignored


def is_row_number(title: str, cells: Sequence[str]) -> bool:
    is_titled = bool(_IGNORED_TITLES["a row number"].fullmatch(match_name(title)))
    return is_titled if title else all(map(str.isdigit, cells))


def _detect(sheet: Sheet, index: int, seen: Sequence[int]) -> Column | str:
    """A kind goes by most of the cells, so that a slip in one is reported rather than made a category."""
    name, cells = sheet.header[index], sheet.columns[index]
    for reason, titles in _IGNORED_TITLES.items():
        if titles.fullmatch(match_name(name)):
            return reason
    if _OTHER_NAME_TITLE.fullmatch(match_name(name)) and len({cells[row] for row in seen}) == len(seen):
        return "another name for the class"
    if (numbers := plain_numbers(cells)) is not None:
        return "empty" if np.isnan(numbers).all() else Column(name=name, kind="number")
    if not (known := Counter(cell.lower() for cell in cells if not is_unknown(cell))):
        return "empty"
    for problem, pattern in _NOT_VALUES.items():
        for cell in filter(pattern.match, dict.fromkeys(cells)):
            raise sheet.error(cells.index(cell), index, f"{cell[:40]!r} {problem}")
    if _is_yes_no(sheet, index, known):
        return Column(name=name, kind="yes/no")
    sample = sorted(known)[:: max(1, len(known) // _SAMPLE)]
    sizes = Counter(
        len(listed) for cell in sample[:20] if not readings(cell)[0] and (listed := number_list(cell))
    )
    if 2 * sizes.total() >= len(sample[:20]):
        return Column(name=name, kind="embedding", size=sizes.most_common(1)[0][0])
    if _TEXT_TITLE.fullmatch(match_name(name)):
        return Column(name=name, kind="text", size=SENTENCE_SIZE)
    numeric = [cell for cell in sample if readings(cell)[0] or _LIKE_NUMBER.match(cell[:40])]
    if 2 * sum(known[cell] for cell in numeric) >= sum(known[cell] for cell in sample):
        read = (readings(cell) for cell in numeric for _ in range(known[cell]))
        return Column(name=name, kind="number", unit=mode([unit for values, unit in read if values] or [""]))
    return _words(sheet, index, Counter(cells[r].lower() for r in seen if not is_unknown(cells[r])) or known)


def _words(sheet: Sheet, index: int, learnt: Counter[str]) -> Column | str:
    name, cells = sheet.header[index], sheet.columns[index]
    uses = Counter(category for cell in learnt.elements() for category in categories_in(cell))
    if not uses:
        return "empty"
    phrases = {part.strip() for cell in learnt for part in re.split(r"[;,|\n]", match_name(cell))} - {""}
    if (
        sum(len(phrase.split()) for phrase in phrases) >= 4 * len(phrases)
        and 2 * len(learnt) > learnt.total()
    ):
        return Column(name=name, kind="text", size=SENTENCE_SIZE)
    if learnt.total() >= _FEWEST_TO_IGNORE_NAMES and max(uses.values()) == 1:
        return "no two seen classes share a value; call it `description` to have it read as text"
    named = {category for cell in set(cells) if not is_unknown(cell) for category in categories_in(cell)}
    if 2 * sum(len(category) == 2 for category in named) > len(named):
        for row in (row for row, cell in enumerate(cells) if cell.lower() == "na"):
            raise sheet.error(
                row, index, "NA could be a code or mean unknown. Spell it out, or leave it blank."
            )
    unlearnt = sorted(named - uses.keys())
    return Column(name=name, kind="category", size=len(uses), categories=sorted(uses), unlearnt=unlearnt)


def _is_yes_no(sheet: Sheet, index: int, known: Counter[str]) -> bool:
    cells, said = sheet.columns[index], [YES_NO[cell] for cell in known if cell in YES_NO]
    # Two marks of one meaning are two values: beside a tick x is a cross, and beside n, f is not false.
    is_pair = len(known) == len(said) == len("".join(known)) == 2 and said[0] == said[1]
    if is_pair or ("x" in known and said.count(1) > 1) or known.keys() <= {"0", "1"}:
        return False
    if known.keys() <= TICKS and not ("+" in known and "-" in cells) and known.total() < len(cells):
        row = next(row for row, cell in enumerate(cells) if cell.lower() not in TICKS)
        raise sheet.error(row, index, "a cell with no tick would mean unknown. Write `no` where you mean no.")
    # Single letters prove little, and `no` alone may stand beside another language's yes.
    plain = sum(count for cell, count in known.items() if len(cell) > 1 and cell in YES_NO)
    has_both = len(set(said)) == 2 or any(readings(cell)[0] for cell in known.keys() - YES_NO.keys())
    return len(said) == len(known) or (has_both and 2 * plain > known.total())


def _spread_embeddings(sheet: Sheet, name_column: int, seen: Sequence[int]) -> dict[int, Column]:
    """Find numbered columns of signed numbers, such as e0 to e383. Their values share one scale."""
    families = defaultdict(list)
    for index, title in enumerate(sheet.header):
        if index != name_column and (stem := title.rstrip("0123456789")) != title:
            families[match_name(stem).strip(" .-")].append(index)
    embeddings: dict[int, Column] = {}
    for stem, members in families.items():
        columns = (sheet.columns[index] for index in members if len(members) >= _FEWEST_EMBEDDING_COLUMNS)
        signed = (any(c[row].startswith(("-", "−")) and c[row] != "-" for row in seen) for c in columns)
        if 2 * sum(signed) > len(members):
            parts = [sheet.header[index] for index in members]
            name = stem if stem and stem not in sheet.positions else f"{parts[0]} to {parts[-1]}"
            column = Column(name=name, kind="embedding", size=len(parts), parts=parts)
            embeddings |= dict.fromkeys(members, column)
    return embeddings
