"""A model's class table with classes renamed, removed, added or described anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from zslkeras.config.settings import InMemory
from zslkeras.data.limits import check_class_count
from zslkeras.data.names import match_name, some_of
from zslkeras.data.sources.labelled import class_indices, look_up
from zslkeras.data.tables.reading import CheckedTable, class_names, class_sheet, encode_rows, written_rows
from zslkeras.data.tables.records import records_sheet
from zslkeras.data.task import ClassTable, Indices, Row
from zslkeras.support.errors import InputError


@dataclass
class Revision:
    known: ClassTable
    places: dict[str, int]
    """Each class by its new name: its index in `known`, or -1 if it is new."""
    former: dict[str, str | None]
    """What each name that is no longer in use stands for: a class, or None if it was removed."""
    table_order: Sequence[str] = ()
    """The names of a table that was given, which labels may count."""
    rows: dict[str, Row] = field(default_factory=dict)
    """The cells that were given."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        known: ClassTable,
        remove: Sequence[str],
        rename: Mapping[str, str],
        former: Mapping[str, str | None],
    ) -> Revision:
        """`remove` and `rename` name classes as the model does. `former` is from its earlier updates."""
        gone = class_indices(remove, known.names, "--remove", "the model").tolist()
        renamed = class_indices(list(rename), known.names, "--rename", "the model").tolist()
        if both := set(gone) & set(renamed):
            raise InputError(f"{known.names[both.pop()]!r} is both removed and renamed. Choose one.")
        new_names = dict(zip(renamed, (" ".join(name.split()) for name in rename.values()), strict=True))
        places, taken = {}, set[str]()
        for index in sorted(set(range(len(known))) - set(gone)):
            name = new_names.get(index, known.names[index])
            if not match_name(name) or match_name(name) in taken:
                raise InputError(
                    f"--rename: the name {name!r} is empty, or is another class's. Choose another."
                )
            places[name] = index
            taken.add(match_name(name))
        now = {known.names[index]: name for name, index in places.items()}
        earlier = {old: now.get(name or "") for old, name in former.items()}
        return cls(
            known, places, earlier | {name: now.get(name) for name in known.names if now.get(name) != name}
        )

    @property
    def names(self) -> list[str]:
        """Sorted, as a fit has them."""
        return sorted(self.places)

    @property
    def new_indices(self) -> Indices:
        """For each class of `known`, its index in `names`, or -1 if it is removed."""
        index_of = {self.places[name]: index for index, name in enumerate(self.names)}
        return np.array([index_of.get(index, -1) for index in range(len(self.known))])

    def admit(self, written: Sequence[str], anew: bool = False) -> list[str | None]:
        """Each name's class, which is added if need be.

        Unless it is asked for `anew`, a former name stands for its class, and a removed one gives None.
        """
        distinct, names, former = (
            list(dict.fromkeys(written)),
            list(self.places),
            [] if anew else list(self.former),
        )
        now, before = look_up(distinct, names), look_up(distinct, former)
        found, added = dict[str, str | None](), dict[str, str]()
        for name in distinct:
            if (index := now[name]) is not None:
                found[name] = names[index]
            elif (index := before[name]) is not None:
                found[name] = self.former[former[index]]
            else:
                found[name] = added.setdefault(match_name(name), name)
        if removed := [name for name in distinct if found[name] is None]:
            self.notes.append(
                f"Left out, as removed: {some_of(removed)}. To have one back, give it in --names."
            )
        self.places |= dict.fromkeys(added.values(), -1)
        check_class_count("The updated model", len(self.places))
        return [found[name] for name in written]

    def describe(self, table: Path | InMemory) -> None:
        """A cell that `table` lacks or leaves blank stays as it was."""
        sheet, name_column = class_sheet(table)
        self.notes += sheet.notes
        self.table_order = class_names(sheet, name_column)
        rows = zip(self.admit(self.table_order), written_rows(sheet, name_column), strict=True)
        filled = ((name, {title: cell for title, cell in row.items() if cell}) for name, row in rows)
        self.rows |= {name: row for name, row in filled if name and row}

    def changes(self) -> dict[str, list[str]]:
        kept = {name: index for name, index in self.places.items() if index >= 0}
        known = self.known.names
        return {
            "added": sorted(self.places.keys() - kept.keys()),
            "removed": [known[index] for index in np.flatnonzero(self.new_indices < 0)],
            "renamed": [f"{known[index]} to {name}" for name, index in kept.items() if name != known[index]],
            "described": [name for name in kept if self._cells(name, self.rows) != self._cells(name, {})],
        }

    def table(self, seen: np.ndarray, was_seen: np.ndarray, words: bool) -> ClassTable:
        """With no word vectors. `seen` is a mask over `names`, and `was_seen` one over `known`."""
        names, known, changes = self.names, self.known, self.changes()
        places = np.array([self.places[name] for name in names])
        if not words and (bare := [name for name in changes["added"] if name not in self.rows]):
            raise InputError(
                f"This model reads no names, so {some_of(bare)} must have a row: give --classes TABLE."
            )
        table = replace(known.take(places), names=tuple(names), words=None)
        changed = [*changes["added"], *changes["described"]]
        if known.rows is None:
            return self._in_old_scales(table, changed) if changed else table
        if not changed and set(places[seen]) == set(np.flatnonzero(was_seen)):
            return table
        # The seen classes set the scales, so all is read again, as a new fit would read it.
        sheet = records_sheet(
            [{"class": name} | self._cells(name, self.rows) for name in names], "The updated table"
        )
        return CheckedTable(sheet, 0, None, words).learnt_from(np.flatnonzero(seen).tolist()).encode()

    def _cells(self, name: str, given: Mapping[str, Row]) -> Row:
        """The class's row with any cells that are `given`, under the titles that the model has."""
        rows, place = self.known.rows, self.places[name]
        old = rows[place] if rows and place >= 0 else {}
        titles = {match_name(title): title for title in (rows[0] if rows else ())} | {"class": "its class"}
        return old | {
            titles.get(match_name(title), title): cell for title, cell in given.get(name, {}).items()
        }

    def _in_old_scales(self, table: ClassTable, changed: Sequence[str]) -> ClassTable:
        """For a model that kept no rows."""
        if not table.encoding:
            raise InputError("This model's table was given as vectors, so it takes no new rows. Fit again.")
        new = encode_rows([self.rows.get(name, {}) | {"class": name} for name in changed], table.encoding)
        at, phrases = (
            [table.names.index(name) for name in changed],
            np.array(table.phrases or [""] * len(table), object),
        )
        table.vectors[at], phrases[at] = new.vectors, new.phrases or ""
        return replace(table, phrases=tuple(phrases) if any(phrases) else ())
