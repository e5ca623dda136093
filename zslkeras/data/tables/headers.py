"""Tell a table's header from the titles above it and from the rows below."""

from collections.abc import Collection, Sequence
from statistics import median_low

from zslkeras.data.names import match_name, some_of
from zslkeras.data.tables.cells import YES_NO, categories_in, is_unknown, number_list, readings
from zslkeras.support.errors import InputError

HEAD = 60
"""The header is looked for in this many rows."""
Record = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""
_NUMBER = frozenset({"a number"})


def has_key(cells: list[str], key_titles: Collection[str]) -> bool:
    return any(match_name(cell[:40]) in key_titles for cell in cells[:HEAD] + cells[-1:])


def header_index(origin: object, head: list[Record], key_titles: Collection[str]) -> int:
    """Titles above the header are narrower than it. A class may itself be called `label` or `name`."""
    rows = {index: cells for index, (_, cells) in enumerate(head) if len(cells) > 1}
    keyed = [index for index, (_, cells) in enumerate(head) if has_key(cells, key_titles)]
    if keyed and 2 * len(rows) < len(head) and not rows.keys() & keyed:
        rows = {index: cells for index, (_, cells) in enumerate(head) if len(cells) == 1}
    if not rows:
        raise InputError(
            f"{origin} {'has only one column, and no header' if head else 'is empty'}. Start it with a row that "
            "names the columns, separated by commas, semicolons or tabs. A plain list of names goes to --names."
        )
    # The column of names may have no title.
    widths = {index: sum(map(bool, cells[1:])) + 1 for index, cells in rows.items()}
    usual = median_low(widths.values())
    if not (titled := [index for index in keyed if 2 * widths.get(index, 0) > usual]):
        return next(index for index in rows if widths[index] >= usual)
    best = max(titled, key=lambda index: len(rows[index]))
    below = [cells for index, cells in rows.items() if index > best and cells != rows[best]]
    own = [_looks([cell]) for cell in rows[best][:HEAD]]
    looks = [_looks([cells[at] for cells in below if at < len(cells)]) for at in range(len(own))]
    # Merged cells repeat a group's name over its columns.
    above = {index: len(set(cells[1:]) - {""}) + 1 for index, cells in rows.items() if index < best}
    least = widths[best] // 2 + 1 if _NUMBER in own else widths[best]
    if not (rivals := [index for index, width in above.items() if width >= least]):
        return best
    if _NUMBER in own or not all(own[1:]) or any(map(set.intersection, own[1:], looks[1:], strict=True)):
        return rivals[0]
    is_apart = head[best][0] - head[best - 1][0] > (head[best + 1][0] - head[best][0] if below else 1)
    if is_apart or _NUMBER in looks or (len(rivals) == 1 and own[0] == {"class"}):
        return best
    raise InputError(
        f"{origin}: row {head[rivals[0]][0]} or row {head[best][0]} could be the header. Remove the rows above "
        "the header, and title the column of names `class`."
    )


def refuse_missing_header(
    origin: str, header: list[str], columns: Sequence[Sequence[str]], names: int, key_titles: Collection[str]
) -> None:
    if match_name(header[names]) == "class":
        return
    looks = [_looks([title]) & _looks(cells[:HEAD]) for title, cells in zip(header, columns, strict=True)]
    alike = [at for at, shared in enumerate(looks) if shared]
    titles = [header[at] for at in alike]
    is_numbered = len(alike) > 2 and any(titles == [str(n + i) for i in range(len(alike))] for n in (0, 1))
    is_plainly_a_row = len(alike) >= max(2, len(header) / 2) and any(looks[at] != _NUMBER for at in alike)
    if is_plainly_a_row or (alike and not is_numbered and not has_key(header, key_titles)):
        raise InputError(
            f"{origin} seems to have no header: it starts with {some_of(header, 4)}, and {titles[0][:40]!r} is "
            "like the cells below it. Give it a first row that names the columns, with `class` over the names."
        )


def _looks(cells: Sequence[str]) -> set[str]:
    """What cells have in common with others of their column, and a title has not."""
    looks: set[str] = set()
    for cell in (cell for cell in set(cells) if not is_unknown(cell)):
        if readings(cell)[0] or number_list(cell):
            looks |= _NUMBER
        elif len(cell) > 1 and cell.lower() in YES_NO:
            looks.add("yes or no")
        else:
            looks |= {"a sentence"} if len(cell.split()) > 5 else categories_in(cell)
    return looks
