"""Class names with no table: typed, or in a file."""

import os
from collections.abc import Sequence
from pathlib import Path

from zslkeras.data.limits import MAX_TABLE_BYTES, check_class_count, too_large
from zslkeras.data.names import match_name
from zslkeras.data.reading import csv_reader, read_text
from zslkeras.data.tables.reading import CLASS_TITLES
from zslkeras.support.errors import InputError


def listed_names(given: str | Path | Sequence[str], option: str = "--names") -> list[str]:
    """Read `--names`: a sequence of names, names joined by commas, or a file with a name on each line."""
    if not isinstance(given, str | Path):
        names = list(map(str, given))
    elif os.path.isfile(file := os.path.expanduser(given)):  # noqa: PTH111, PTH113 (Path raises on a long list)
        if Path(file).stat().st_size > MAX_TABLE_BYTES:
            raise too_large(file)
        names = [line for line in read_text(Path(file))[0].splitlines() if line.strip()]
        names = names[1:] if names and match_name(names[0]) in CLASS_TITLES else names
    elif isinstance(given, Path) or ("," not in given and given.lower().endswith((".txt", ".csv"))):
        raise InputError(f"{option}: {given} is not found. Give a file with a class on each line, or names.")
    else:
        names = next(csv_reader([" ".join(given.split())]), [""])
    check_class_count(option, len(names))
    names, first_with = [" ".join(name.split()) for name in names], dict[str, str]()
    for number, name in enumerate(names or [""], start=1):
        if not match_name(name):
            raise InputError(f"{option}: name {number} is empty. Remove it, or the comma before it.")
        if match_name(name) in first_with:
            raise InputError(
                f"{option}: {name!r} repeats {first_with[match_name(name)]!r}. Give each class once."
            )
        first_with[match_name(name)] = name
    return names
