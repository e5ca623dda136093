"""The numbered folders under a base path. A polling server sees all of a version or none of it."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from zslkeras.support.errors import InputError

_PARTIAL = ".partial-export-"
_ABANDONED_AFTER_SECONDS = 3600


def check_base_path(base_path: Path) -> None:
    if base_path.is_file():
        raise InputError(f"{base_path} is a file. Export to a folder.")
    if (base_path / "saved_model.pb").exists():
        raise InputError(f"{base_path} is itself a version. Export to the folder above it.")


def next_version(base_path: Path, write: Callable[[Path], None]) -> Path:
    """Have `write` make a folder, and rename that to one above the highest version."""
    check_base_path(base_path)
    try:
        base_path.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=base_path)
    except OSError as error:
        raise InputError(f"Cannot write to {base_path}: {error.strerror}. Choose another folder.") from error
    with scratch:
        _remove_abandoned(base_path)
        # The temporary folder is private to its owner, and a server may run as someone else.
        written = Path(scratch.name, "version")
        write(written)
        return _publish(written, base_path)


def _publish(written: Path, base_path: Path) -> Path:
    while True:
        numbers = [int(entry.name) for entry in base_path.iterdir() if entry.name.isdecimal()]
        version = base_path / str(max(numbers, default=0) + 1)
        try:
            return written.rename(version)
        except OSError:
            if not version.exists():  # If it does, another export has just taken the number.
                raise


def _remove_abandoned(base_path: Path) -> None:
    """Clear what killed exports left behind."""
    for partial in base_path.glob(f"{_PARTIAL}*"):
        with contextlib.suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(partial)
