"""What `sort` keeps in its folder: which class each folder stands for, and where it put each photo."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.images import content_digests, is_hidden
from zslkeras.data.names import match_name

RECORD_FILE = ".sorted.jsonl"
UNSURE, UNKNOWN = ASIDE = ("_unsure", "_unknown")
ANSWERS_FILE = "answers.csv"

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MOST_BYTES = 200


@dataclass(frozen=True)
class Placement:
    photo: str
    """The original's absolute path."""
    digest: str
    folder: str
    file: str
    answer: str
    probability: float
    runner_up: str
    lead: float
    """The answer's probability less the runner-up's."""


@dataclass
class SortRecord:
    """A line of JSON for each fact, only ever appended, so that a kill costs at most the last."""

    path: Path
    classes: dict[str, str] = field(default_factory=dict)
    """By their folders."""

    @classmethod
    def read(cls, root: Path) -> Self | None:
        if not (path := root / RECORD_FILE).is_file():
            return None
        record = cls(path)
        for fact in record._facts():
            record.classes |= fact.get("classes", {})
        return record

    def placements(self) -> Iterator[Placement]:
        return (Placement(**fact) for fact in self._facts() if "classes" not in fact)

    def class_in(self, folder: str) -> str:
        """A folder that the user made stands for its name."""
        return self.classes.get(_composed(folder), folder)

    def left_in_place(self, images: Sequence[Path], folders: Sequence[str]) -> NDArray[np.bool_]:
        placed = {(each.digest, match_name(self.class_in(each.folder))) for each in self.placements()}
        pairs = zip(content_digests(images), folders, strict=True)
        return np.array(
            [(digest.hex(), match_name(self.class_in(folder))) in placed for digest, folder in pairs], bool
        )

    def folders_for(self, names: Iterable[str]) -> dict[str, str]:
        """Each class's folder. No two differ only in letter case, and all are valid on any system."""
        folder_of, new = {name: folder for folder, name in self.classes.items()}, {}
        taken = {name.casefold() for name in (*self.classes, *ASIDE, ANSWERS_FILE)}
        # A name that is fine as it is has the first claim to it.
        for name in sorted(set(names) - folder_of.keys(), key=lambda name: (_safe(name) != name, name)):
            options = (_safe(name) + (f" ({number})" if number > 1 else "") for number in count(1))
            folder_of[name] = folder = next(option for option in options if option.casefold() not in taken)
            taken.add(folder.casefold())
            new[folder] = name
        self._append({"classes": new})
        self.classes |= new
        return folder_of

    def add(self, placement: Placement) -> None:
        self._append(vars(placement))

    def _facts(self) -> Iterator[dict[str, Any]]:
        if self.path.exists():
            with self.path.open("rb") as file:
                for line in file:
                    with suppress(ValueError):
                        yield json.loads(line)

    def _append(self, fact: dict[str, object]) -> None:
        # The line break comes first, in case the last line was cut short.
        with self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(fact))


def _composed(name: str) -> str:
    """macOS may give a name back with its accents apart."""
    return unicodedata.normalize("NFC", name)


def _safe(name: str) -> str:
    safe = _UNSAFE.sub("-", _composed(name)).encode()[:_MOST_BYTES].decode(errors="ignore").strip(". ")
    return f"class {safe}".strip() if not safe or is_hidden(safe) or _WINDOWS_DEVICE.fullmatch(safe) else safe
