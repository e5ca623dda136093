"""Read users' files as bytes, as text and as cells."""

import _csv
import importlib.util
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from zslkeras.data.limits import MAX_TABLE_BYTES
from zslkeras.support.errors import InputError

# Any further code page is now and then chosen for a Western European table with a few accents.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        refuse_unreadable(error, path)


def refuse_unreadable(error: OSError, path: Path | None = None) -> NoReturn:
    raise InputError(f"{path or error.filename}: {error.strerror}.") from error


def read_text(path: Path) -> tuple[str, str]:
    """Return a file's text, and the encoding it was in."""
    import charset_normalizer

    # Names and numbers are not prose, so the look of the text must not count: it would turn down valid UTF-8.
    best = charset_normalizer.from_bytes(
        read_bytes(path),
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if best is None or "\0" in str(best):
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV UTF-8 or as .xlsx.")
    return str(best), best.encoding


def csv_reader(lines: Iterable[str], separator: str = ",") -> Any:
    """A `csv.reader` that takes cells as long as an embedding."""
    return _own_csv().reader(lines, delimiter=separator, skipinitialspace=True)


@cache
def _own_csv() -> Any:
    """The limit on a cell belongs to the parser's module. Raising it on a second instance affects no one."""
    module = importlib.util.module_from_spec(_csv.__spec__)
    _csv.__spec__.loader.exec_module(module)  # type: ignore[union-attr]
    module.field_size_limit(MAX_TABLE_BYTES)
    return module
