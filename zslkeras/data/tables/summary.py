"""Tell the user how a class table was read, and what in it may be a slip."""

import difflib
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from zslkeras.data.names import counted, some_of
from zslkeras.data.sentences import SENTENCE_MODEL, WORDS_READ
from zslkeras.data.tables.encoding import Column, Values
from zslkeras.data.tables.sheets import Sheet

_MOST_COMPARED = 100
_GRADE = re.compile(
    r"((very|extra|quite) )?(tiny|small|medium|mid|large|big|huge|low|moderate|high|short|long|tall|slow|fast"
    r"|light|heavy|few|some|many|never|rarely|sometimes|often|always|poor|fair|good|excellent|x*[sl]|m)"
)


def summary(sheet: Sheet, columns: list[Column], values: list[Values]) -> list[str]:
    by_kind, constant, blanks = defaultdict(list), [], 0
    for column, block in zip(columns, values, strict=True):
        known = block[~np.isnan(block).any(axis=1)]
        by_kind[column.kind].append(column.name + _details(column, known))
        blanks += len(block) - len(known)
        if len(block) > 1 and (known == known[:1]).all():
            constant.append(column.name)
    size = f"{counted(len(sheet.row_numbers), 'class')}, {counted(len(columns), 'column')}"
    lines = [f"{Path(sheet.origin).name}: {size}."]
    lines += [f"  {kind}: {some_of(described, 8)}" for kind, described in by_kind.items()]
    if blanks:
        lines.append(f"  unknown: {counted(blanks, 'cell')}, each taken as its column's mean")
    if constant:
        lines.append(f"The same wherever known, so of no use (a blank is not a no): {some_of(constant)}.")
    texts = (sheet.cells(column.name) for column in columns if column.kind == "text")
    if long := sum(len(cell.split()) > WORDS_READ for cells in texts for cell in cells):
        lines.append(
            f"Only about the first {WORDS_READ} words are read, which cuts {counted(long, 'text')} short."
        )
    return lines + [f"Column {column.name!r} {remark}" for column in columns for remark in _remarks(column)]


def _remarks(column: Column) -> list[str]:
    """Categories spelt almost alike may be two, so they are pointed out rather than merged or refused."""
    words = [w for w in [*column.categories, *column.unlearnt][:_MOST_COMPARED] if not re.search(r"\d", w)]
    remarks = [
        f"has both {word!r} and {alike[0]!r}. If one is a slip, correct it."
        for place, word in enumerate(words)
        if (alike := difflib.get_close_matches(word, words[place + 1 :], n=1, cutoff=0.85))
    ][:3]
    if len(words) > 2 and 2 * len(list(filter(_GRADE.fullmatch, words))) > len(words):
        remarks.append("is read as categories, which have no order. Numbers would keep the order.")
    if column.unlearnt:
        remarks.append(f"has values that no seen class has, which teach nothing: {some_of(column.unlearnt)}.")
    return remarks


def _details(column: Column, known: Values) -> str:
    if column.kind == "number" and known.size:
        return f" ({known.min():g} to {known.max():g}{' ' * bool(column.unit)}{column.unit})"
    details = {"embedding": counted(column.size, "value"), "text": f"embedded by {SENTENCE_MODEL}"}
    return f" ({found})" if (found := details.get(column.kind, some_of(column.categories, 8))) else ""
