"""Pictures in whatever form a caller holds them."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import PIL.Image

from zslkeras.data.images import encode_picture, find_images
from zslkeras.data.task import Image
from zslkeras.support.errors import InputError


class Array(Protocol):
    """An array or tensor of any library."""

    def __array__(self) -> np.ndarray: ...


type Picture = str | os.PathLike[str] | bytes | IO[bytes] | Array | PIL.Image.Image
"""A file or folder, a file's contents, an open file, or pixels: uint8 `[height, width, 3]`, or a Pillow image."""


def as_images(pictures: Picture | Iterable[Picture]) -> list[Image]:
    """Expand folders, and encode pixels without loss, so that all go through the same decoder."""
    given: Any = pictures
    if isinstance(given, str | os.PathLike):
        return [*find_images([Path(given).expanduser()])]
    if isinstance(given, bytes | bytearray | memoryview):
        return [bytes(given)]
    if isinstance(given, PIL.Image.Image):
        return [encode_picture(given)]
    if hasattr(given, "__array__"):
        return _from_array(np.asarray(given))
    if hasattr(given, "read"):
        return [_whole_file(given)]
    if not isinstance(given, Iterable):
        raise InputError(
            f"A picture is a path, bytes, an open file, pixels or a Pillow image. Received: {type(given).__name__}."
        )
    return [image for picture in given for image in as_images(picture)]


def _whole_file(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise InputError(f"{getattr(file, 'name', 'The file')} is open as text. Open it with mode 'rb'.")
    try:
        # One that was just written, or looked at, is not at its start.
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        return file.read()
    except (OSError, ValueError) as error:
        raise InputError(f"The open file cannot be read ({error}). Open it with mode 'rb'.") from error


def _from_array(values: np.ndarray) -> list[Image]:
    if values.dtype.kind in "OSU":  # Paths, or the contents of files.
        return as_images(values.tolist())
    if values.ndim == 4:
        return as_images(list(values))
    if (
        values.dtype != np.uint8
        or values.shape[2:] not in ((), (1,), (3,), (4,))
        or values.ndim < 2
        or not values.size
    ):
        raise InputError(f"Pixels must be uint8 [height, width, 3]. Received: {values.dtype} {values.shape}.")
    return [encode_picture(PIL.Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values))]
