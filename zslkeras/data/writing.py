"""Write files for users. An output replaces only an earlier output of its kind."""

import codecs
import csv
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from zslkeras.support.errors import InputError
from zslkeras.support.files import written_whole

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path, command: str, wrote: Callable[[Path], bool]) -> None:
    """Call before the work. `wrote` tells whether an existing file is an output of `command`."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written. Name a file in a folder that you may write to.")
    if not path.exists():
        return
    with suppress(OSError):
        # An empty file, as `mktemp` makes, holds nothing to lose.
        if path.is_file() and (not path.stat().st_size or wrote(path)):
            return
    raise InputError(
        f"{path} exists and is not an earlier output of `{command}`, so it is not replaced. "
        "Choose another name, or remove it."
    )


def check_csv_path(path: Path, command: str, is_its_header: Callable[[list[str]], bool]) -> None:
    def wrote(file: Path) -> bool:
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            return is_its_header(text.readline(1 << 20).rstrip().split(","))

    check_output(path, command, wrote)


def check_archive_path(path: Path, command: str) -> None:
    """For a zip archive, whose comment names the command that wrote it."""

    def wrote(file: Path) -> bool:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            return archive.comment == command.encode()
        return False

    check_output(path, command, wrote)


def write_arrays(path: Path, command: str, arrays: Mapping[str, Any]) -> None:
    """Write an .npz. A user's own may hold the same arrays, so the archive's comment names the command."""
    check_archive_path(path, command)
    with replacing(path) as file:
        np.savez(file, **arrays)
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = command.encode()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete."""
    try:
        with written_whole(path) as partial, partial.open("w+b") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def write_csv(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV that a spreadsheet opens with its accents intact, and with no text run as a formula."""
    with replacing(Path(path)) as file:
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file, "backslashreplace"))
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str | Path) and str(cell).startswith(_FORMULA_STARTS) else cell


def as_written(cell: str) -> str:
    """A cell of `write_csv`, less the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
