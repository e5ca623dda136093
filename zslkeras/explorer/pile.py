"""The photos that the workbench may show: those of the given folder, and those dropped on the page."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from zslkeras.data.fingerprints import image_marks
from zslkeras.data.images import check_images, images_and_others, read_upright, skipped_notes
from zslkeras.data.names import counted, some_of
from zslkeras.data.writing import replacing
from zslkeras.support.errors import InputError

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]')
_LONGEST_NAME = 200
"""In bytes."""


@dataclass(frozen=True)
class Photo:
    id: str
    """It changes with the file, so a browser may keep the picture for good."""
    path: Path
    root: Path

    @classmethod
    def of(cls, path: Path, root: Path) -> Self:
        state = path.stat()
        key = os.fsencode(f"{path}:{state.st_size}:{state.st_mtime_ns}")
        return cls(hashlib.sha256(key).hexdigest()[:16], path, root)

    @cached_property
    def name(self) -> str:
        return printable(self.path.name)

    @property
    def is_inside(self) -> bool:
        """A link may lead out of the folder."""
        return os.path.realpath(self.path).startswith(os.path.join(self.root, ""))  # noqa: PTH118 (quicker)

    def jpeg(self, side: int) -> bytes:
        picture, encoded = read_upright(self.path, side), io.BytesIO()
        picture.thumbnail((side, side))
        picture.save(encoded, "JPEG", quality=88, subsampling=0)
        return encoded.getvalue()


def printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()


def photos_in(folder: Path, work: Path) -> tuple[list[Photo], list[str]]:
    """Also returns notes on what was passed over. The `work` folder may lie inside."""
    (images, others), own = images_and_others(folder), f"{work}{os.sep}"
    found = list(_existing((path for path in images if not str(path).startswith(own)), folder))
    inside = [photo for photo in found if photo.is_inside]
    notes = skipped_notes([path for path in others if not str(path).startswith(own)], folder)
    if len(inside) < len(found):
        outside = [photo.name for photo in found if not photo.is_inside]
        notes.append(
            f"Left out {counted(len(outside), 'link')} to photos outside {folder}: {some_of(outside)}."
        )
    return inside, [*map(printable, notes)]


def stored_photos(folder: Path) -> list[Photo]:
    return list(_existing(folder.glob("*/*", case_sensitive=True), folder))


def _existing(paths: Iterator[Path], root: Path) -> Iterator[Photo]:
    return (Photo.of(path, root) for path in paths if path.is_file())


def store_photo(folder: Path, name: str, contents: bytes) -> Photo:
    """Keep a dropped file under its name. The same picture is kept once."""
    try:
        check_images([contents])
    except InputError as error:
        reason = str(error).rpartition(" bytes: ")[2]
        if reason.startswith("not an image"):
            raise InputError(f"“{name}” is not a picture. Try a JPEG or PNG file.") from error
        raise InputError(f"“{name}” cannot be read: {reason}") from error
    own = folder / image_marks([contents])[0].hex()
    if (path := next(own.glob("*"), None)) is None:
        safe = _UNSAFE.sub("_", printable(name)).encode()[-_LONGEST_NAME:].decode(errors="ignore")
        with replacing(path := own / (safe.strip(". ") or "photo")) as file:
            file.write(contents)
    return Photo.of(path, folder)
