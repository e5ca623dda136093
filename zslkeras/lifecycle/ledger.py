"""What a sort must look up of its photos, in a temporary database, so that memory does not grow with them."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from zslkeras.data.sources.sort_record import UNKNOWN, Placement

_TABLES = """
CREATE TABLE placed (photo, digest, folder, file, is_unknown, lead, fields);
CREATE INDEX by_digest ON placed (digest, photo);
CREATE INDEX by_copy ON placed (folder, file);
CREATE TABLE given (photo UNIQUE, digest, is_waiting);
CREATE TABLE numbers (folder, file, number, PRIMARY KEY (folder, file));
"""


class Ledger:
    """Paths are kept as bytes, for they need not be valid text."""

    def __init__(self, placements: Iterable[Placement]) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        for placement in placements:
            self.add(placement)

    def close(self) -> None:
        self._database.close()

    def add(self, each: Placement) -> None:
        row = (os.fsencode(each.photo), each.digest, each.folder, _folded(each.file), each.folder == UNKNOWN)
        self._run("INSERT INTO placed VALUES (?, ?, ?, ?, ?, ?, ?)", *row, each.lead, json.dumps(vars(each)))

    def give(self, file: Path, digest: str) -> None:
        """It waits to be placed, unless it was placed or given before."""
        is_new = "NOT EXISTS (SELECT 1 FROM placed WHERE photo = ?1 AND digest = ?2)"
        self._run(f"INSERT OR IGNORE INTO given VALUES (?1, ?2, {is_new})", os.fsencode(file), digest)

    def count(self, waiting: bool) -> int:
        return self._run("SELECT count(*) FROM given WHERE is_waiting = ?", waiting).fetchone()[0]

    def waiting(self) -> Iterator[tuple[Path, str]]:
        for photo, digest in self._run("SELECT photo, digest FROM given WHERE is_waiting ORDER BY rowid"):
            yield Path(os.fsdecode(photo)), digest

    def is_taken(self, folder: str, file: str) -> bool:
        return bool(
            self._run("SELECT 1 FROM placed WHERE folder = ? AND file = ?", folder, _folded(file)).fetchone()
        )

    def next_number(self, folder: str, file: str) -> int:
        """Counts from 1 for each name, so that thousands of files with one name do not each try every number."""
        counting = "INSERT INTO numbers VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET number = number + 1"
        return self._run(f"{counting} RETURNING number", folder, _folded(file)).fetchone()[0]

    def by_doubt(self) -> Iterator[Placement]:
        """The closest calls first, and unknown pictures last."""
        return self._placements("ORDER BY is_unknown, lead, rowid")

    def known_by_digest(self) -> Iterator[Placement]:
        return self._placements("WHERE NOT is_unknown ORDER BY digest, photo")

    def photos_by_folder(self) -> dict[str, int]:
        return dict(
            self._run("SELECT folder, count(*) FROM placed GROUP BY folder ORDER BY 2 DESC, min(rowid)")
        )

    def _placements(self, clauses: str) -> Iterator[Placement]:
        return (Placement(**json.loads(row[0])) for row in self._run(f"SELECT fields FROM placed {clauses}"))

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(statement, values)


def _folded(file: str) -> bytes:
    return os.fsencode(file.casefold())
